/* The one HTTP client. A handle keeps its connection open; one thread uses it at a time. It follows
 * no redirect, checks certificates, and never puts a URL or a body into an error. */
#pragma once

#include "base/buffer.h"
#include "core/ports/settings.h"

enum { HTTP_REPLY_LIMIT = 16 << 20 };

/* clang-format off */
#define HTTP_SETTINGS \
    {.name = "ca_file", .type = SETTING_PATH}, \
    {.name = "insecure", .type = SETTING_FLAG, .fallback = "false"}
/* clang-format on */
extern const struct setting http_settings[];

struct http;

struct http_request {
    const char *method; /* NULL for GET, or POST if there is a body */
    /* Put after the base URL as it is, so it must be encoded already. May be NULL. */
    const char *path;
    const char *const *headers; /* "Name: value" for this request alone; NULL-terminated */
    const char *body;
    size_t body_size;
    /* Set on a POST that only reads. Any other gets a new connection, because libcurl silently
     * sends a request again when a reused one closes without a reply. */
    bool repeatable;
};

/* Valid until the handle's next request. */
struct http_reply {
    long status;
    const char *body; /* ends in a NUL */
    size_t size;
    bool maybe_sent; /* false if the request certainly never left, also after a failure */
};

/* Reads `url`, `timeout`, `ca_file` and `insecure`; contacts nothing. */
bool http_open(const struct settings *settings, struct http **http, struct error *err);
void http_close(struct http *http);

/* The base URL without credentials or a final slash. */
const char *http_address(const struct http *http);

/* For every request. A credential is concealed in errors, and refused if it would travel in clear
 * beyond loopback without `insecure`. */
bool http_add_header(struct http *http, const char *name, const char *value, struct error *err);
bool http_add_credential(struct http *http, const char *name, const char *prefix,
                         const char *secret, struct error *err);

/* Likewise, for one that the caller uses in a request's own headers. */
bool http_accept_credential(const struct http *http, const char *secret, struct error *err);

/* True if a whole reply came, whatever its status. One past the limit is ERROR_TOO_LARGE. */
bool http_send(struct http *http, const struct http_request *request, struct http_reply *reply,
               struct error *err);

/* A header of the last reply, or NULL. */
const char *http_header(struct http *http, const char *name);

/* Gives false with "HTTP 503" and the `cause`, which may be NULL. The kind suits the last reply's
 * status, and carries its Retry-After. */
bool http_status_error(struct http *http, const char *cause, struct error *err);
