#include "node/sources/gpu/nvidia/nvml/api.h"

#include <dlfcn.h>
#include <stddef.h>

struct nv_library nv_library;

bool nv_load(void)
{
    void *library = dlopen(NV_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return false;
#define NV_BIND(name, ...) nv_library.name = dlsym(library, #name);
    NV_CALLS(NV_BIND)
    NV_BIND(nvmlErrorString, int)
    return true;
}

const char *nv_describe(int code)
{
    const char *text = nv_library.nvmlErrorString ? nv_library.nvmlErrorString(code) : NULL;
    return text ? text : "unknown error";
}
