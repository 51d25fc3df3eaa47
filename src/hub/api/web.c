/* Serves the files of the web pages. They hold no data: the scripts ask the API for that. */
#include "hub/api/routes.h"

#include "format/catalogue_script.h"
#include "hub/embedded.h"
#include "util/text.h"

static const char *const headers[][2] = {
    { "Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'" },
    { "X-Frame-Options", "DENY" },
    { "Referrer-Policy", "same-origin" },
    { "Cross-Origin-Resource-Policy", "same-origin" },
    /* A browser keeps the files but asks each time, so an upgrade never mixes old and new. */
    { "Cache-Control", "no-cache" },
};

static const char *content_type(const char *name)
{
    static const char *const types[][2] = {
        { ".html", "text/html; charset=utf-8" },
        { ".js", "text/javascript; charset=utf-8" },
        { ".css", "text/css; charset=utf-8" },
        { ".svg", "image/svg+xml" },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(name, types[i][0]))
            return types[i][1];
    return "text/plain; charset=utf-8";
}

static const struct embedded_file *find_file(const char *path)
{
    const char *name = text_after(path, "/web/") ?: "index.html";
    g_autofree char *own = g_strconcat("web/", name, NULL);
    g_autofree char *vendored = g_strconcat("web/vendor/", name, NULL);
    return embedded_file(own) ?: embedded_file(vendored);
}

static void reply_with(struct http_request *request, int status, const struct embedded_file *file)
{
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++)
        http_reply_header(request, headers[i][0], headers[i][1]);
    g_autofree char *tag = g_strdup_printf("W/\"%s\"", file->digest);
    http_reply_header(request, "ETag", tag);
    bool kept = strstr(http_request_header(request, "If-None-Match") ?: "", file->digest);
    g_autoptr(GBytes) body = g_bytes_new(file->bytes, kept ? 0 : file->size);
    http_reply(request, kept ? 304 : status, content_type(file->name), body);
}

void reply_file(struct http_request *request, int status, const char *path)
{
    const struct embedded_file *file = find_file(path);
    if (file)
        reply_with(request, status, file);
    else
        reply_error(request, 404, "no such file");
}

void route_web(struct hub *hub G_GNUC_UNUSED, struct http_request *request)
{
    const char *path = http_request_path(request);
    if (!g_str_equal(path, "/web/catalogue.js")) {
        reply_file(request, 200, path);
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    catalogue_script_append(text);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text->str, -1);
    reply_with(request, 200, &(struct embedded_file){ path, text->str, text->len, digest });
}
