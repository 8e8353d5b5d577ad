/* One bucket of an S3-compatible service, addressed by path. */
#include "adapters/http/http.h"
#include "adapters/names/store.h"

#if WITH_EXPAT

#include "adapters/http/jwt.h"
#include "adapters/http/url.h"
#include "adapters/s3/sign.h"
#include "adapters/s3/xml.h"
#include "base/clock.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_OBJECTS = 1000, LONGEST_CODE = 48, HTTP_OK = 200, HTTP_NOT_IMPLEMENTED = 501 };

enum versioning {
    VERSIONING_UNKNOWN,
    VERSIONING_NONE,
    VERSIONING_KEPT,
};

struct s3 {
    struct named_store named;
    struct http *http;
    struct arena arena;
    struct s3_signer signer;
    const char *host;
    const char *endpoint_path; /* signed, but sent as part of the address */
    const char *bucket_path;
    enum versioning versioning;
    long status; /* of the last reply */
};

static const struct blind_spot unlisted_versions = {
    "old versions of objects may remain: the bucket's versioning is suspended, and the service "
    "cannot list versions",
    "If it never kept any, set \"never_versioned\": true."};
static const struct blind_spot hidden_objects = {
    "objects may remain that row security hides from the role of \"session_token\"",
    "Use access keys alone."};

/* An error's code is one word from a fixed list; its message may quote the object's name. */
static const char *error_code(const struct xml *error)
{
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
    const char *code = xml_text(error, "Code");

    return code && *code && strlen(code) <= LONGEST_CODE && !code[strspn(code, letters)]
               ? code
               : "an unnamed error";
}

static bool is_transient(const char *code)
{
    static const char *const codes[] = {"InternalError",      "SlowDown",         "RequestTimeout",
                                        "ServiceUnavailable", "OperationAborted", NULL};

    return text_index(codes, code) >= 0;
}

static bool explain(struct s3 *s3, const struct xml *root, struct error *err)
{
    const char *code = root && text_equal(root->name, "Error") ? error_code(root) : NULL;

    http_status_error(s3->http, code, err);
    if (is_transient(code))
        err->kind = ERROR_TRANSIENT;
    if (text_equal(code, "SignatureDoesNotMatch") || text_equal(code, "InvalidAccessKeyId"))
        return error_hint(err, "Check \"access_key\", \"secret_key\" and \"region\".");
    if (text_equal(code, "AccessDenied"))
        return error_hint(err,
                          "The key needs s3:GetBucketVersioning, s3:ListBucket, "
                          "s3:ListBucketVersions, s3:DeleteObject and s3:DeleteObjectVersion.");
    if (text_equal(code, "PermanentRedirect") || text_equal(code, "AuthorizationHeaderMalformed"))
        return error_hint(err, "Set \"url\" and \"region\" to the bucket's own region.");
    return false;
}

/* The query is signed as it is written, so callers sort its parameters by name. `root` is NULL for
 * a reply without a body. */
static bool call(struct s3 *s3, const char *method, const char *path, const char *body,
                 struct arena *arena, const struct xml **root, struct error *err)
{
    const size_t size = body ? strlen(body) : 0;
    const char *headers[] = {NULL, "content-type:application/xml", NULL};
    struct http_request request = {
        .method = method,
        .path = arena_printf(arena, "%s%s", s3->bucket_path, path),
        .body = body,
        .body_size = size,
        .repeatable = true, /* deleting the same objects twice does no harm */
    };
    struct http_reply reply;

    if (body) {
        struct buffer checksum = {0};

        buffer_puts(&checksum, "content-md5:");
        hash_md5_base64(&checksum, body, size);
        headers[0] = buffer_finish(&checksum, arena);
    }
    const struct s3_message message = {
        method,  s3->host, arena_printf(arena, "%s%s", s3->endpoint_path, request.path),
        headers, body,     clock_now()};
    request.headers = s3_sign(&s3->signer, &message, arena);
    *root = NULL;
    s3->status = 0;
    if (!http_send(s3->http, &request, &reply, err))
        return false;
    s3->status = reply.status;
    const bool parsed = !reply.size || xml_parse(reply.body, reply.size, arena, root, err);
    if (reply.status / 100 != HTTP_OK / 100
        || (parsed && *root && text_equal((*root)->name, "Error")))
        return explain(s3, parsed ? *root : NULL, err);
    return parsed;
}

static bool expect(const struct xml *root, const char *name, struct error *err)
{
    if (root && text_equal(root->name, name))
        return true;
    error_set(err, ERROR_PERMANENT, "the reply is no %s", name);
    return error_hint(err, "\"url\" must be the S3 endpoint, without the bucket.");
}

static void add_parameter(struct buffer *query, const char *name, const char *value)
{
    buffer_printf(query, "%c%s=", query->size ? '&' : '?', name);
    url_encode(query, value, strlen(value));
}

/* A position is the continuation token, or the key marker, a NUL and the version marker. */
static char *listing_query(bool versions, const char *prefix, const struct buffer *position,
                           size_t page_size, struct arena *arena)
{
    const char *marker = buffer_text(position);
    const char *version = strlen(marker) < position->size ? marker + strlen(marker) + 1 : "";
    struct buffer query = {0};

    if (*marker && !versions)
        add_parameter(&query, "continuation-token", marker);
    add_parameter(&query, "encoding-type", "url");
    if (*marker && versions)
        add_parameter(&query, "key-marker", marker);
    if (!versions)
        add_parameter(&query, "list-type", "2");
    buffer_printf(&query, "&max-keys=%zu", MIN(page_size, MOST_OBJECTS));
    if (*prefix)
        add_parameter(&query, "prefix", prefix);
    if (*version)
        add_parameter(&query, "version-id-marker", version);
    if (versions)
        add_parameter(&query, "versions", "");
    return buffer_finish(&query, arena);
}

/* Only a service's own word that it has no such listing counts, and no failure that may pass. One
 * that does not know the parameter lists the objects. */
static bool try_listing_versions(struct s3 *s3, const char *prefix, bool *listed,
                                 struct arena *arena, struct error *err)
{
    const char *query = listing_query(true, prefix, &(struct buffer){0}, 1, arena);
    const struct xml *root = NULL;
    const bool answered = call(s3, "GET", query, NULL, arena, &root, err);

    *listed = answered && !(root && text_equal(root->name, "ListBucketResult"));
    return answered || s3->status == HTTP_NOT_IMPLEMENTED;
}

/* R2 has no versions, and Supabase calls them suspended but cannot list them. A bucket that admits
 * to making them is never swept by key alone: that would only hide its objects. */
static bool learn_versioning(struct s3 *s3, const char *prefix, struct arena *arena,
                             struct error *err)
{
    const struct xml *root = NULL;
    const char *status = NULL;

    if (call(s3, "GET", "?versioning=", NULL, arena, &root, err)) {
        if (!expect(root, "VersioningConfiguration", err))
            return false;
        status = xml_text(root, "Status");
    } else if (s3->status != HTTP_NOT_IMPLEMENTED) {
        return false;
    }
    bool kept = status && *status;
    if (text_equal(status, "Suspended")) {
        if (!try_listing_versions(s3, prefix, &kept, arena, err))
            return false;
        if (!kept && !settings_flag(&s3->named.store.config->settings, "never_versioned"))
            s3->named.store.blind_spot = &unlisted_versions;
    }
    s3->versioning = kept ? VERSIONING_KEPT : VERSIONING_NONE;
    return true;
}

/* Not every service honours encoding-type=url. */
static bool is_encoded(const struct xml *root)
{
    return text_equal(xml_text(root, "EncodingType"), "url");
}

static struct span decode_name(bool encoded, const char *text, struct arena *arena)
{
    char *name = arena_string(arena, text);
    size_t size = 0;

    if (!encoded)
        return (struct span){name, strlen(name)};
    for (; *text; text++, size++) {
        if (*text == '%' && text_from_hex(&name[size], text + 1, 1))
            text += 2;
        else
            name[size] = (char)(*text == '+' ? ' ' : *text);
    }
    name[size] = '\0';
    return (struct span){name, size};
}

static bool read_entries(const struct xml *root, bool versions, struct arena *arena,
                         struct named_entries *page, struct error *err)
{
    static const char *const kinds[] = {"Contents", "Version", "DeleteMarker", NULL};
    const bool encoded = is_encoded(root);

    *page = (struct named_entries){0};
    for (const struct xml *item = root->children; item; item = item->next) {
        if (text_index(kinds, item->name) < 0)
            continue;
        const char *key = xml_text(item, "Key");
        const char *version = xml_text(item, "VersionId");
        const char *size = xml_text(item, "Size");
        if (!key || !*key || (versions && (!version || !*version)))
            return error_set(err, ERROR_PERMANENT, "a listed object has no key or version");
        *ARENA_PUSH(arena, page->items, page->count) = (struct named_entry){
            .name = decode_name(encoded, key, arena),
            .version = versions ? version : NULL,
            .size = value_as_integer(value_text(size)),
        };
    }
    return true;
}

static bool advance(const struct xml *root, bool versions, struct cursor *cursor,
                    struct arena *arena, struct error *err)
{
    const char *truncated = xml_text(root, "IsTruncated");
    const char *marker = xml_text(root, versions ? "NextKeyMarker" : "NextContinuationToken");
    const char *version = xml_text(root, "NextVersionIdMarker");
    struct buffer next = {0};

    if (text_equal(truncated, "false")) {
        cursor->finished = true;
        return true;
    }
    if (!text_equal(truncated, "true") || !marker || !*marker)
        return error_set(err, ERROR_PERMANENT, "the listing neither ends nor says how to go on");
    buffer_puts(&next, versions ? decode_name(is_encoded(root), marker, arena).bytes : marker);
    buffer_putc(&next, '\0');
    buffer_puts(&next, version ? version : "");
    const bool stuck = next.size == cursor->position.size
                       && memcmp(next.bytes, buffer_text(&cursor->position), next.size) == 0;
    buffer_free(&cursor->position);
    cursor->position = next;
    return !stuck || error_set(err, ERROR_PERMANENT, "the listing gives the same page again");
}

static bool list_page(struct s3 *s3, const char *prefix, size_t page_size, struct cursor *cursor,
                      struct arena *arena, struct named_entries *page, struct error *err)
{
    const struct xml *root = NULL;

    if (s3->versioning == VERSIONING_UNKNOWN && !learn_versioning(s3, prefix, arena, err))
        return false;
    const bool versions = s3->versioning == VERSIONING_KEPT;
    const char *query = listing_query(versions, prefix, &cursor->position, page_size, arena);

    return call(s3, "GET", query, NULL, arena, &root, err)
           && expect(root, versions ? "ListVersionsResult" : "ListBucketResult", err)
           && read_entries(root, versions, arena, page, err)
           && advance(root, versions, cursor, arena, err);
}

static bool list(struct named_store *store, const struct name_listing *listing,
                 struct cursor *cursor, struct arena *arena, struct named_entries *page,
                 struct error *err)
{
    return list_page((struct s3 *)store, listing->prefix, store->store.config->catalog->page_size,
                     cursor, arena, page, err);
}

static bool inspect(struct named_store *store, const char *prefix, struct error *err)
{
    struct cursor cursor = {0};
    SCOPED(arena) arena = {0};
    struct named_entries page;
    const bool ok = list_page((struct s3 *)store, prefix, 1, &cursor, &arena, &page, err);

    store->store.bare |= ok && !*prefix && !page.count && cursor.finished;
    buffer_free(&cursor.position);
    return ok;
}

static bool fits_xml(struct span name)
{
    for (size_t i = 0; i < name.size; i++)
        if ((unsigned char)name.bytes[i] < ' '
            && (!name.bytes[i] || !strchr("\t\n\r", name.bytes[i])))
            return false;
    return text_valid(name.bytes, name.size);
}

/* For a name that XML cannot carry. */
static bool remove_by_url(struct s3 *s3, const struct named_entry *entry, struct arena *arena,
                          struct error *err)
{
    const struct xml *root = NULL;
    struct buffer path = {0};
    struct buffer query = {0};

    buffer_putc(&path, '/');
    for (size_t i = 0; i < entry->name.size; i++) {
        if (entry->name.bytes[i] == '/')
            buffer_putc(&path, '/');
        else
            url_encode(&path, &entry->name.bytes[i], 1);
    }
    /* Servers and proxies tidy such paths, which could make this one name another object. */
    const bool untidy = strstr(path.bytes, "/.") || strstr(path.bytes, "//");
    if (entry->version)
        add_parameter(&query, "versionId", entry->version);
    buffer_puts(&path, buffer_finish(&query, arena));
    const char *url = buffer_finish(&path, arena);
    if (untidy)
        named_store_refused(&s3->named, "neither XML nor a URL can carry the object's name");
    else if (!call(s3, "DELETE", url, NULL, arena, &root, err) && err->kind != ERROR_PERMANENT)
        return false;
    else if (s3->status / 100 != HTTP_OK / 100)
        named_store_refused(&s3->named, err->message);
    return true;
}

/* The status is 200 even if every object was refused. */
static bool read_refusals(struct s3 *s3, const struct xml *root, struct arena *arena,
                          struct error *err)
{
    for (const struct xml *item = root->children; item; item = item->next) {
        if (!text_equal(item->name, "Error"))
            continue;
        const char *code = error_code(item);
        if (is_transient(code))
            return error_set(err, ERROR_TRANSIENT, "an object was not deleted: %s", code);
        if (text_equal(code, "AccessDenied"))
            code = arena_printf(arena, "%s (object lock, or a missing permission)", code);
        if (!text_equal(code, "NoSuchKey") && !text_equal(code, "NoSuchVersion"))
            named_store_refused(&s3->named, code);
    }
    return true;
}

static bool remove_some(struct s3 *s3, const struct named_entry *entries, size_t count,
                        struct error *err)
{
    const struct xml *root = NULL;
    SCOPED(arena) arena = {0};
    SCOPED(buffer) objects = {0};
    bool ok = true;

    for (const struct named_entry *entry = entries; ok && entry < entries + count; entry++) {
        if (!fits_xml(entry->name)) {
            ok = remove_by_url(s3, entry, &arena, err);
            continue;
        }
        buffer_puts(&objects, "<Object>");
        xml_write(&objects, "Key", entry->name.bytes);
        if (entry->version)
            xml_write(&objects, "VersionId", entry->version);
        buffer_puts(&objects, "</Object>");
    }
    if (ok && objects.size) {
        const char *body = arena_printf(&arena,
                                        "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">"
                                        "<Quiet>true</Quiet>%s</Delete>",
                                        objects.bytes);

        ok = call(s3, "POST", "?delete=", body, &arena, &root, err)
             && expect(root, "DeleteResult", err) && read_refusals(s3, root, &arena, err);
    }
    return ok;
}

static bool remove_entries(struct named_store *store, struct named_entries entries,
                           struct error *err)
{
    for (size_t done = 0; done < entries.count; done += MOST_OBJECTS)
        if (!remove_some((struct s3 *)store, entries.items + done,
                         MIN(entries.count - done, MOST_OBJECTS), err))
            return false;
    return true;
}

static bool describe(struct named_store *store, const struct named_entry *entry, cJSON *row,
                     struct error *err)
{
    (void)store;
    (void)err;
    if (entry->version)
        json_add_string(row, "version", entry->version);
    json_add_integer(row, "bytes", entry->size);
    return true;
}

static void close_s3(struct named_store *store)
{
    struct s3 *s3 = (struct s3 *)store;

    http_close(s3->http);
    arena_free(&s3->arena);
    free(s3);
}

static void read_endpoint(struct s3 *s3)
{
    struct url url;

    url_parse(http_address(s3->http), &s3->arena, &url);
    const char *own_port = text_equal(url.scheme, "https") ? "443" : "80";
    s3->host = url.port && !text_equal(url.port, own_port)
                   ? arena_printf(&s3->arena, "%s:%s", url.host, url.port)
                   : url.host;
    s3->endpoint_path = text_equal(url.path, "/") ? "" : url.path;
}

/* Supabase takes a JWT here, and then lists and deletes only what row security shows its role. */
static bool judge_session_token(struct s3 *s3, struct error *err)
{
    const enum token_role role = jwt_role(s3->signer.session_token);

    if (role == TOKEN_OF_USER) {
        error_set(err, ERROR_PERMANENT,
                  "\"session_token\" is an anonymous or user key, from which row security can "
                  "hide objects");
        return error_hint(err, "Use the project's S3 access keys, and no \"session_token\".");
    }
    if (role == TOKEN_OF_OTHER_ROLE)
        s3->named.store.blind_spot = &hidden_objects;
    return http_accept_credential(s3->http, s3->signer.session_token, err);
}

static bool connect_s3(struct named_store *store, const struct settings *settings,
                       struct error *err)
{
    struct s3 *s3 = (struct s3 *)store;
    struct s3_signer *signer = &s3->signer;

    s3->bucket_path = arena_printf(&s3->arena, "/%s", settings_text(settings, "bucket"));
    signer->region = settings_text(settings, "region");
    if (!settings_secret(settings, "access_key", &s3->arena, &signer->access_key, err)
        || !settings_secret(settings, "secret_key", &s3->arena, &signer->secret_key, err)
        || !settings_secret(settings, "session_token", &s3->arena, &signer->session_token, err)
        || !http_open(settings, &s3->http, err))
        return false;
    read_endpoint(s3);
    return http_accept_credential(s3->http, signer->access_key, err)
           && http_accept_credential(s3->http, signer->secret_key, err)
           && (!signer->session_token || judge_session_token(s3, err));
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    static const struct name_operations operations = {
        .open = connect_s3,
        .inspect = inspect,
        .list = list,
        .remove = remove_entries,
        .describe = describe,
        .close = close_s3,
        .grammar = PATTERN_PATH,
        .seeks = true,
    };

    return named_store_open(sizeof(struct s3), &operations, config, access, store, err);
}

static bool check_store(const struct store_config *config, struct error *err)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-";
    const char *bucket = settings_text(&config->settings, "bucket");

    if (bucket[0] == '.' || bucket[strspn(bucket, allowed)]) {
        settings_error(&config->settings, "bucket", err, "not the name of a bucket");
        return error_hint(err, "Leave out s3://, and put any folder into the targets' patterns.");
    }
    return named_store_check(config, PATTERN_PATH, named_place_on_server, err);
}

#endif

static const struct setting connection[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {.name = "bucket", .type = SETTING_TEXT, .required = true},
    {.name = "region", .type = SETTING_TEXT, .fallback = "\"us-east-1\""},
    {.name = "access_key", .type = SETTING_SECRET, .required = true},
    {.name = "secret_key", .type = SETTING_SECRET, .required = true},
    {.name = "session_token", .type = SETTING_SECRET},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "never_versioned", .type = SETTING_FLAG},
    {0},
};

const struct driver s3_driver = {
    .type = "s3",
    .transport = http_settings,
    .connection = connection,
    .store_settings = store_settings,
    .target_settings = pattern_settings,
    .target_name = "pattern",
    .separator = '/',
#if WITH_EXPAT
    .check_store = check_store,
    .open_store = open_store,
#else
    .missing_library = "expat",
#endif
};
