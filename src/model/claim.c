#include "model/claim.h"

#include <string.h>

#include "util/number.h"
#include "util/text.h"

struct gpu_claim claim_by_name(const char *name)
{
    struct gpu_claim claim = { .naming = CLAIM_BY_NAME, .instance = -1, .fraction = UNKNOWN };
    g_autofree char *clean = text_clean(name, sizeof claim.name - 1);
    g_strlcpy(claim.name, clean, sizeof claim.name);
    claim.kind = g_str_has_prefix(name, "MIG-") ? GPU_KIND_MIG : GPU_KIND_PHYSICAL;
    return claim;
}

struct gpu_claim claim_by_number(enum claim_naming naming, int number)
{
    struct gpu_claim claim = {
        .naming = naming, .number = number, .instance = -1, .fraction = UNKNOWN
    };
    g_snprintf(claim.name, sizeof claim.name, "%d", number);
    return claim;
}

bool claim_is_name(const char *text)
{
    return g_str_has_prefix(text, "GPU-") || g_str_has_prefix(text, "MIG-");
}

GArray *claims_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct gpu_claim));
}

void claims_add(GArray *claims, const struct gpu_claim *claim)
{
    for (unsigned i = 0; i < claims->len; i++)
        if (strcmp(g_array_index(claims, struct gpu_claim, i).name, claim->name) == 0)
            return;
    if (claims->len < CLAIM_LIMIT)
        g_array_append_vals(claims, claim, 1);
}
