/* What is wrong in the cluster now, by the nodes' last samples. */
#pragma once

#include "store/store.h"
#include "util/json.h"

enum trouble_kind {
    TROUBLE_GPU_IDLE,
    TROUBLE_GPU_LOST,
    TROUBLE_RAIL_DOWN,
    TROUBLE_NODE_SILENT,
    TROUBLE_KIND_COUNT
};
extern const char *const trouble_kind_names[TROUBLE_KIND_COUNT + 1];

struct trouble {
    enum trouble_kind kind;
    char *node;
    double quiet_for; /* in units of the time until the node is silent */
    json_t *alert;    /* its own fields; NULL for a silent node */
};

struct troubles {
    GHashTable *by_name; /* of struct trouble; a name starts with its kind's */
    /* The names of reported troubles whose device or node is seen to work. One that is unknown, or
     * that a sample leaves out, has not recovered. */
    GPtrArray *recovered;
    double quietest; /* the highest quiet_for of the nodes that are not yet marked silent */
};

struct troubles *troubles_find(store_t *store);
void troubles_free(struct troubles *troubles);

/* One alert for all of these silent nodes, an array of their names. */
json_t *troubles_silence_alert(GPtrArray *nodes);
