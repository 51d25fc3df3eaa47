#include "store/series/tsdb_link.h"

#include <curl/curl.h>
#include <snappy-c.h>
#include <string.h>

#include "net/address.h"
#include "util/error.h"
#include "util/text.h"

#define WRITE_PATH "/api/v1/write"
#define REPLY_LIMIT (64 << 20)
#define QUOTED_LIMIT 300
#define CONNECT_SECONDS 5L

struct tsdb_link {
    CURL *curl;
    char *name;
    GString *reply;
    char cause[CURL_ERROR_SIZE];
};

static size_t collect(char *bytes, size_t one G_GNUC_UNUSED, size_t size, void *data)
{
    GString *reply = data;
    if (reply->len + size > REPLY_LIMIT)
        return 0;
    g_string_append_len(reply, bytes, (gssize)size);
    return size;
}

static CURL *curl_new(tsdb_link *link, const char *login, const char *trusted)
{
    static gsize ready;
    if (g_once_init_enter(&ready)) {
        curl_global_init(CURL_GLOBAL_DEFAULT);
        g_once_init_leave(&ready, 1);
    }
    CURL *curl = curl_easy_init();
    if (!curl)
        g_error("out of memory for libcurl");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "jobgauge/" JOBGAUGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, link->cause);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, link->reply);
    curl_easy_setopt(curl, CURLOPT_USERPWD, login);
    if (trusted) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, trusted);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    return curl;
}

tsdb_link *tsdb_link_new(const char *url, const char *trusted, GError **error)
{
    const char *scheme = strstr(url, "://"), *rest = scheme ? scheme + strlen("://") : url;
    const char *at = strrchr(rest, '@');
    g_autofree char *login = at ? g_uri_unescape_segment(rest, at, NULL) : NULL;
    g_autofree char *bare = g_strdup_printf("%.*s%s", (int)(rest - url), url, at ? at + 1 : rest);
    struct address address;
    if (at && !login) {
        fail_as(error, ERROR_USAGE, "write a %% in the password for %s as %%25", bare);
        return NULL;
    }
    if (!address_parse(&address, bare, 80, error))
        return NULL;
    tsdb_link *link = g_new0(tsdb_link, 1);
    link->name =
        g_strconcat(address.tls ? "https://" : "http://", address.authority, address.prefix, NULL);
    address_clear(&address);
    /* Accept the full write URL too, as it appears in other programs' settings. */
    if (g_str_has_suffix(link->name, WRITE_PATH))
        link->name[strlen(link->name) - strlen(WRITE_PATH)] = '\0';
    link->reply = g_string_new(NULL);
    link->curl = curl_new(link, login, trusted);
    return link;
}

void tsdb_link_free(tsdb_link *link)
{
    if (!link)
        return;
    curl_easy_cleanup(link->curl);
    g_string_free(link->reply, TRUE);
    g_free(link->name);
    g_free(link);
}

const char *tsdb_link_name(const tsdb_link *link)
{
    return link->name;
}

static struct tsdb_answer post(tsdb_link *link, const char *path, const char *const *headers,
                               const char *body, size_t size, double seconds)
{
    g_autofree char *url = g_strconcat(link->name, path, NULL);
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    for (; *headers; headers++)
        list = curl_slist_append(list, *headers);
    curl_easy_setopt(link->curl, CURLOPT_URL, url);
    curl_easy_setopt(link->curl, CURLOPT_HTTPHEADER, list);
    curl_easy_setopt(link->curl, CURLOPT_POSTFIELDSIZE, (long)size);
    curl_easy_setopt(link->curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(link->curl, CURLOPT_TIMEOUT_MS, (long)MAX(seconds * 1000, 1));
    g_string_truncate(link->reply, 0);
    CURLcode code = curl_easy_perform(link->curl);
    curl_slist_free_all(list);
    if (code != CURLE_OK)
        return (struct tsdb_answer){ 0, *link->cause ? link->cause : curl_easy_strerror(code) };
    struct tsdb_answer answer = { .text = link->reply->str };
    curl_easy_getinfo(link->curl, CURLINFO_RESPONSE_CODE, &answer.status);
    return answer;
}

struct tsdb_answer tsdb_link_write(tsdb_link *link, const char *packed, size_t size, double seconds)
{
    static const char *const headers[] = { "Content-Encoding: snappy",
                                           "Content-Type: application/x-protobuf",
                                           "X-Prometheus-Remote-Write-Version: 0.1.0", NULL };
    size_t length = snappy_max_compressed_length(size);
    g_autofree char *body = g_malloc(length);
    snappy_compress(packed, size, body, &length);
    return post(link, WRITE_PATH, headers, body, length, seconds);
}

struct tsdb_answer tsdb_link_query(tsdb_link *link, const char *form, double seconds)
{
    return post(link, "/api/v1/query_range", (const char *[]){ NULL }, form, strlen(form), seconds);
}

char *tsdb_link_complaint(const tsdb_link *link, struct tsdb_answer answer)
{
    g_autofree char *text = g_strstrip(text_clean(answer.text, QUOTED_LIMIT));
    return answer.status ? g_strdup_printf("%s: status %ld: %s", link->name, answer.status, text)
                         : g_strdup_printf("%s: %s", link->name, text);
}
