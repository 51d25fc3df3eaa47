#include "hub/alerts/targets.h"

#include <curl/curl.h>

#include "util/child.h"
#include "util/error.h"
#include "util/json.h"

static size_t discard(const char *bytes G_GNUC_UNUSED, size_t size, size_t count,
                      void *data G_GNUC_UNUSED)
{
    return size * count;
}

/* A webhook's address is often its secret, so no message repeats it. */
static bool post(const char *url, const char *body, GError **error)
{
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    headers = curl_slist_append(headers, "Expect:");
    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)DELIVERY_SECONDS);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "jobgauge/" JOBGAUGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    if (code != CURLE_OK)
        return fail_with(error, "%s", curl_easy_strerror(code));
    return status / 100 == 2 || fail_with(error, "it answered with status %ld", status);
}

/* What the alert says reaches the command only as variables and input, never as shell text. */
static bool run_command(const char *command, const char *body, GError **error)
{
    static const char *const fields[] = { "id", "kind", "text", "job", "user" };
    g_autoptr(json_t) alert = json_loads(body, 0, NULL);
    g_autoptr(GPtrArray) variables = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autofree char *name = g_ascii_strup(fields[i], -1);
        g_ptr_array_add(variables, g_strdup_printf("JOBGAUGE_ALERT_%s=%s", name,
                                                   json_get_text(alert, fields[i]) ?: ""));
    }
    g_ptr_array_add(variables, g_strconcat("JOBGAUGE_ALERT_JSON=", body, NULL));
    g_ptr_array_add(variables, NULL);
    const char *const argv[] = {
        "/bin/sh", "-c",    "printf '%s\\n' \"$JOBGAUGE_ALERT_TEXT\" | /bin/sh -c \"$1\"",
        "sh",      command, NULL
    };
    const struct child_command child = { .argv = argv,
                                         .variables = (const char **)variables->pdata,
                                         .deadline = DELIVERY_SECONDS };
    g_autoptr(GString) output = child_run(&child, error);
    return output != NULL;
}

const struct target targets[TARGET_COUNT] = {
    { "webhook", offsetof(struct alert_options, webhook), post },
    { "command", offsetof(struct alert_options, command), run_command },
};
