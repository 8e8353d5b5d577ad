#include "adapters/http/http.h"

#include "adapters/http/url.h"
#include "base/clock.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const struct setting http_settings[] = {HTTP_SETTINGS, {0}};

struct http {
    CURL *curl;
    const struct settings *settings;
    const char *url; /* as given, less its credentials */
    const char *address;
    bool has_query;
    bool exposed; /* what is sent could be read on the way */
    struct curl_slist *headers;
    struct arena arena;

    /* Of the last request. */
    bool connected;
    bool overflowed;
    long status;
    struct buffer body;
    struct buffer reply_headers; /* each line ends in a NUL */
};

static void start_library(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static size_t take_body(char *bytes, size_t unit, size_t size, void *context)
{
    struct http *http = context;

    (void)unit;
    http->overflowed = http->body.size + size > HTTP_REPLY_LIMIT;
    if (http->overflowed)
        return 0;
    buffer_add(&http->body, bytes, size);
    return size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static size_t take_header(char *bytes, size_t unit, size_t size, void *context)
{
    struct http *http = context;
    const char *line = bytes;
    size_t length = size;

    (void)unit;
    http->overflowed = http->reply_headers.size + size > HTTP_REPLY_LIMIT;
    if (http->overflowed)
        return 0;
    /* A proxy's or an interim reply may come first. */
    if (size > strlen("HTTP/") && text_starts(line, "HTTP/"))
        buffer_truncate(&http->reply_headers, 0);
    text_trim(&line, &length);
    buffer_add(&http->reply_headers, line, length);
    buffer_putc(&http->reply_headers, '\0');
    return size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl's signature */
static int note_connected(void *context, char *remote, char *local, int remote_port, int local_port)
{
    struct http *http = context;

    (void)remote, (void)local, (void)remote_port, (void)local_port;
    http->connected = true;
    return CURL_PREREQFUNC_OK;
}

static bool is_loopback(const char *host)
{
    struct in_addr address;

    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == 127;
    return strcasecmp(host, "localhost") == 0 || text_equal(host, "[::1]");
}

bool http_accept_credential(const struct http *http, const char *secret, struct error *err)
{
    error_conceal(secret);
    if (!http->exposed || settings_flag(http->settings, "insecure"))
        return true;
    settings_error(http->settings, "url", err, "a credential would travel in clear over http");
    return error_hint(err, "Use https, or set \"insecure\": true on a network that you trust.");
}

static bool take_url(struct http *http, const char *text, struct error *err)
{
    struct url url;

    if (!text || url_parse(text, &http->arena, &url) != URL_VALID
        || (!text_equal(url.scheme, "http") && !text_equal(url.scheme, "https")))
        return settings_error(http->settings, "url", err, "not an http:// or https:// address");
    if (strchr(text, '#'))
        return settings_error(http->settings, "url", err, "write a \"#\" in an address as %%23");
    if (is_loopback(url.host))
        curl_easy_setopt(http->curl, CURLOPT_NOPROXY, "*");
    http->exposed = !is_loopback(url.host) && text_equal(url.scheme, "http");
    if (url.user) {
        curl_easy_setopt(http->curl, CURLOPT_USERNAME, url.user);
        curl_easy_setopt(http->curl, CURLOPT_PASSWORD, url.password);
        if (!http_accept_credential(http, url.password ? url.password : url.user, err))
            return false;
    }
    http->url = url.without_login;

    size_t size = strcspn(http->url, "?");
    http->has_query = http->url[size] != '\0';
    while (http->url[size - 1] == '/')
        size--;
    http->address = arena_copy(&http->arena, http->url, size);
    return true;
}

static void set_options(struct http *http)
{
    CURL *curl = http->curl;
    const char *ca_file = settings_text(http->settings, "ca_file");

    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "orphan-sweep/" ORPHAN_SWEEP_VERSION);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)settings_ms(http->settings, "timeout"));
    /* An object's name may hold "/../". */
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, http);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, http);
    curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, note_connected);
    curl_easy_setopt(curl, CURLOPT_PREREQDATA, http);
    if (ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
}

bool http_open(const struct settings *settings, struct http **http, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct http *opened = memory_zeroed(1, sizeof *opened);
    const char *text = NULL;

    pthread_once(&once, start_library);
    opened->settings = settings;
    opened->curl = memory_check(curl_easy_init());
    set_options(opened);

    const bool ok =
        settings_secret(settings, "url", &opened->arena, &text, err) && take_url(opened, text, err);
    if (!ok)
        http_close(opened);
    *http = ok ? opened : NULL;
    return ok;
}

void http_close(struct http *http)
{
    if (!http)
        return;
    curl_easy_cleanup(http->curl);
    curl_slist_free_all(http->headers);
    buffer_free(&http->body);
    buffer_free(&http->reply_headers);
    arena_free(&http->arena);
    free(http);
}

const char *http_address(const struct http *http)
{
    return http->address;
}

static void append(struct curl_slist **list, const char *line)
{
    *list = memory_check(curl_slist_append(*list, line));
}

static bool is_one_line(const char *header, struct error *err)
{
    for (const char *at = header; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(
                err, ERROR_USAGE,
                "the value for the %.*s header holds a line break or control character",
                (int)strcspn(header, ":"), header);
    return true;
}

bool http_add_header(struct http *http, const char *name, const char *value, struct error *err)
{
    const char *header = arena_printf(&http->arena, "%s: %s", name, value);

    if (!is_one_line(header, err))
        return false;
    append(&http->headers, header);
    return true;
}

bool http_add_credential(struct http *http, const char *name, const char *prefix,
                         const char *secret, struct error *err)
{
    return http_accept_credential(http, secret, err)
           && http_add_header(
               http, name, arena_printf(&http->arena, "%s%s", prefix ? prefix : "", secret), err);
}

static struct curl_slist *list_headers(const struct http *http, const struct http_request *request)
{
    struct curl_slist *list = NULL;

    append(&list, "Expect:");
    for (const struct curl_slist *header = http->headers; header; header = header->next)
        append(&list, header->data);
    for (const char *const *header = request->headers; header && *header; header++)
        append(&list, *header);
    return list;
}

static void set_method(CURL *curl, const struct http_request *request)
{
    const bool head = text_equal(request->method, "HEAD");
    const bool reads =
        head || text_equal(request->method, "GET") || (!request->method && !request->body);

    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    if (!request->body)
        curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(curl, CURLOPT_NOBODY, (long)head);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)(!reads && !request->repeatable));
}

/* libcurl's own detailed messages name the host, which a webhook's owner may count as secret. */
static bool transport_error(const struct http *http, CURLcode code, struct error *err)
{
    if (http->overflowed)
        return error_set(err, ERROR_TOO_LARGE, "the reply is larger than %d MiB",
                         HTTP_REPLY_LIMIT >> 20);
    switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
        error_set(err, ERROR_PERMANENT, "the server's certificate is not trusted for this address");
        return error_hint(err, "If a private authority signed it, name that in \"ca_file\".");
    case CURLE_SSL_CACERT_BADFILE:
        return error_set(err, ERROR_PERMANENT, "could not read certificates from \"ca_file\"");
    case CURLE_OPERATION_TIMEDOUT:
        error_set(err, ERROR_TRANSIENT, "the request timed out");
        return error_hint(err, "If the server is only slow, raise \"timeout\".");
    case CURLE_COULDNT_CONNECT:
        return error_set(err, ERROR_TRANSIENT, "could not connect to the server");
    case CURLE_PARTIAL_FILE:
        return error_set(err, ERROR_TRANSIENT, "the reply was cut short");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        return error_set(err, ERROR_PERMANENT, "the address is not that of an HTTP server");
    default:
        return error_set(err, ERROR_TRANSIENT, "%s", curl_easy_strerror(code));
    }
}

bool http_send(struct http *http, const struct http_request *request, struct http_reply *reply,
               struct error *err)
{
    struct arena arena = {0};

    *reply = (struct http_reply){.body = ""};
    if (request->path && http->has_query)
        return settings_error(http->settings, "url", err, "the address must end before the \"?\"");
    for (const char *const *header = request->headers; header && *header; header++)
        if (!is_one_line(*header, err))
            return false;
    http->connected = http->overflowed = false;
    buffer_truncate(&http->body, 0);
    buffer_truncate(&http->reply_headers, 0);

    struct curl_slist *headers = list_headers(http, request);
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(http->curl, CURLOPT_URL,
                     request->path ? arena_printf(&arena, "%s%s", http->address, request->path)
                                   : http->url);
    set_method(http->curl, request);
    const CURLcode code = curl_easy_perform(http->curl);
    curl_easy_setopt(http->curl, CURLOPT_HTTPHEADER, NULL);
    curl_slist_free_all(headers);
    arena_free(&arena);

    reply->maybe_sent = http->connected;
    if (code != CURLE_OK)
        return transport_error(http, code, err);
    curl_easy_getinfo(http->curl, CURLINFO_RESPONSE_CODE, &http->status);
    *reply = (struct http_reply){http->status, buffer_text(&http->body), http->body.size, true};
    return true;
}

const char *http_header(struct http *http, const char *name)
{
    const size_t size = strlen(name);

    for (size_t at = 0; at < http->reply_headers.size;) {
        const char *line = http->reply_headers.bytes + at;

        if (strncasecmp(line, name, size) == 0 && line[size] == ':')
            return line + size + 1 + strspn(line + size + 1, " \t");
        at += strlen(line) + 1;
    }
    return NULL;
}

static enum error_kind status_kind(long status)
{
    if (status == 413 || status == 414 || status == 431)
        return ERROR_TOO_LARGE;
    if (status == 408 || status == 429 || (status >= 500 && status != 501))
        return ERROR_TRANSIENT;
    return ERROR_PERMANENT;
}

bool http_status_error(struct http *http, const char *cause, struct error *err)
{
    curl_off_t seconds = 0;

    error_set(err, status_kind(http->status), "HTTP %ld%s%s", http->status, cause ? ": " : "",
              cause ? cause : "");
    err->denied = http->status == 403;
    curl_easy_getinfo(http->curl, CURLINFO_RETRY_AFTER, &seconds);
    err->retry_after_ms = MAX(0, MIN(seconds, DAY_SECONDS)) * SECOND_MS;
    if (http->status / 100 == 3)
        return error_hint(err, "Redirects are not followed: set \"url\" to the final address.");
    return false;
}
