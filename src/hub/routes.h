/* The hub's routes. */
#pragma once

#include "hub/call.h"

struct route {
    const char *path; /* a * stands for one segment */
    unsigned methods; /* a bit for each enum http_method */
    /* One of these: on the loop, or on a worker with the store. */
    void (*handle)(struct hub *hub, struct http_request *request);
    call_function *read;
};

http_handler routes_handle;

void route_ingest(struct hub *hub, struct http_request *request);
void route_web(struct hub *hub, struct http_request *request);
void route_runs(struct hub *hub, struct http_request *request);

call_function route_jobs, route_job, route_usage, route_nodes, route_node, route_cluster,
    route_job_series, route_node_series, route_cluster_series, route_metrics, route_mesos;

/* The run or array that the call's subject names, or ERROR_NOT_FOUND. */
bool call_find_job(const struct call *call, struct job_match *match, GError **error);

/* A record as the caller is shown it: with its array, price and advice. Takes the record. arrays,
 * a table from present_arrays_new, spares several records from one array the work. */
json_t *present_record(const struct call *call, struct record *record, bool detail,
                       GHashTable *arrays);
GHashTable *present_arrays_new(void);
