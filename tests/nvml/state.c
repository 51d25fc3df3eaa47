#include "state.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct device devices[CARD_LIMIT][SLOT_LIMIT + 1];

__attribute__((constructor)) static void number_devices(void)
{
    json_object_seed(1);
    for (unsigned card = 0; card < CARD_LIMIT; card++)
        for (int slot = -1; slot < SLOT_LIMIT; slot++)
            devices[card][slot + 1] = (struct device){ card, slot };
}

struct device *device_at(unsigned card, int slot)
{
    return &devices[card][slot + 1];
}

static bool names(const struct call *call, const char *key, const char *name)
{
    return g_strcmp0(json_string_value(json_object_get(call->state, key)), name) == 0 ||
           g_strcmp0(json_string_value(json_object_get(call->card, key)), name) == 0;
}

static struct call load(const struct device *device)
{
    const char *path = getenv("FAKE_NVML_STATE");
    g_autofree char *text = NULL;
    struct call call = { 0 };
    if (path && g_file_get_contents(path, &text, NULL, NULL))
        call.state = json_loads(text, 0, NULL);
    if (device) {
        call.card = json_array_get(json_object_get(call.state, "cards"), device->card);
        call.self = device->slot < 0
                        ? call.card
                        : json_array_get(json_object_get(call.card, "mig_devices"), device->slot);
    }
    return call;
}

struct call call_begin(const char *name, const struct device *device)
{
    struct call call = load(device);
    while (names(&call, "hang", name)) {
        call_end(&call);
        g_usleep(50000);
        call = load(device);
    }
    if (names(&call, "crash", name))
        raise(SIGKILL);
    if (!has(call.state, "loaded"))
        call.code = DRIVER_NOT_LOADED;
    else if (device && !call.self)
        call.code = INVALID_ARGUMENT;
    else if (has(call.card, "lost"))
        call.code = GPU_IS_LOST;
    else
        call.code = (int)number(json_object_get(device ? call.card : call.state, "errors"), name);
    return call;
}

void call_end(struct call *call)
{
    json_decref(call->state);
}

int nvmlInit_v2(void)
{
    g_autofree char *path = g_strconcat(getenv("FAKE_NVML_STATE"), ".starts", NULL);
    FILE *starts = path ? fopen(path, "ae") : NULL;
    if (starts) {
        fprintf(starts, "%d\n", getpid());
        fclose(starts);
    }
    BEGIN(NULL);
    return SUCCESS;
}

int nvmlShutdown(void)
{
    return SUCCESS;
}

const char *nvmlErrorString(int code)
{
    switch (code) {
    case DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case GPU_IS_LOST:
        return "GPU is lost";
    default:
        return "Unknown Error";
    }
}
