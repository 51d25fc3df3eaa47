/* Declares the hub's HTTP routes, and who may call them. */
#pragma once

#include "hub/api/call.h"

enum audience {
    FOR_ADMINS,
    FOR_USERS,   /* each within their scope */
    FOR_WRITERS, /* users known by their socket, MUNGE or a token, and agents */
    FOR_ANYBODY,
    FOR_AGENTS, /* anybody, with any Host header; the route checks a token if it needs one */
};

struct route {
    const char *path; /* a * stands for one segment */
    unsigned methods; /* a bit for each enum http_method */
    enum audience audience;
    /* handle runs on the loop, with no store and no viewer. read and write run on a worker, with
     * both. */
    void (*handle)(struct hub *hub, struct http_request *request);
    call_function *read, *write;
};

http_handler routes_handle;

void route_ingest(struct hub *hub, struct http_request *request);
void route_web(struct hub *hub, struct http_request *request);
/* Answers with what route_web has at this path. */
void reply_file(struct http_request *request, int status, const char *path);

call_function route_jobs, route_job, route_usage, route_nodes, route_node, route_cluster,
    route_job_series, route_node_series, route_cluster_series, route_metrics, route_mesos,
    route_runs, route_me, route_login, route_check_link, route_link, route_logout, route_reconcile,
    route_comparison;

/* The run or array that the call's subject names, or ERROR_NOT_FOUND. */
bool call_find_job(const struct call *call, struct job_match *match, GHashTable *homes,
                   GError **error);

/* A record as the caller is shown it: with its array, price and advice. Frees the record. arrays,
 * from present_arrays_new, is a cache, so that records of one array load it only once. */
json_t *present_record(const struct call *call, struct record *record, bool detail,
                       GHashTable *arrays);
GHashTable *present_arrays_new(void);
