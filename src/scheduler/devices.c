#include "scheduler/devices.h"

#include <string.h>

#include "util/number.h"

#define NVIDIA_MAJOR "195"
/* The higher minors are the driver's control devices. */
#define GPU_MINORS 248

/* A line is "c 195:0 rwm". Returns false for one that opens every GPU. */
static bool read_line(const char *line, GArray *claims)
{
    g_auto(GStrv) fields = g_strsplit_set(line, " :", 4);
    if (g_strv_length(fields) < 4 || strcmp(fields[0], "b") == 0 || !strpbrk(fields[3], "rw"))
        return true;
    if (strcmp(fields[1], NVIDIA_MAJOR) != 0 && strcmp(fields[1], "*") != 0)
        return true;
    double minor = parse_count(fields[2]);
    if (minor < GPU_MINORS) {
        struct gpu_claim claim = claim_by_number(CLAIM_BY_MINOR, (int)minor);
        claims_add(claims, &claim);
    }
    return strcmp(fields[2], "*") != 0;
}

bool devices_describe(const char *list, struct job_description *out)
{
    if (!list)
        return false;
    g_autoptr(GArray) claims = claims_new();
    g_autofree char *text = g_strdup(list);
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        if (!read_line(line, claims))
            return false;
    g_array_append_vals(g_array_set_size(out->claims, 0), claims->data, claims->len);
    out->evidence = EVIDENCE_DEVICE_ALLOWLIST;
    return true;
}
