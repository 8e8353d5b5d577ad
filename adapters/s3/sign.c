#include "adapters/s3/sign.h"

#include "base/hash.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DATE_DIGITS = 8 };

struct signed_headers {
    const char **lines;
    size_t count;
};

/* By name alone: "x-a" comes before "x-a-b", though ":" does not come before "-". */
static int compare_names(const void *a, const void *b)
{
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    const size_t sizes[] = {strcspn(first, ":"), strcspn(second, ":")};
    const int order = strncmp(first, second, MIN(sizes[0], sizes[1]));

    return order ? order : (sizes[0] > sizes[1]) - (sizes[0] < sizes[1]);
}

static const char *digest_of(const char *text, struct arena *arena)
{
    const struct hash hash = hash_sha256(text, strlen(text));

    return arena_string(arena, hash_to_text(&hash).text);
}

static void add_line(struct signed_headers *headers, const char *line, struct arena *arena)
{
    *ARENA_PUSH(arena, headers->lines, headers->count) = line;
}

static const char *names_of(struct signed_headers headers, struct arena *arena)
{
    struct buffer names = {0};

    for (size_t i = 0; i < headers.count; i++)
        buffer_printf(&names, "%s%.*s", i ? ";" : "", (int)strcspn(headers.lines[i], ":"),
                      headers.lines[i]);
    return buffer_finish(&names, arena);
}

static const char *canonical_request(const struct s3_message *message,
                                     struct signed_headers headers, const char *body_digest,
                                     struct arena *arena)
{
    const size_t path_size = strcspn(message->target, "?");
    const char *query = message->target + path_size;
    struct buffer text = {0};

    buffer_printf(&text, "%s\n%.*s\n%s\n", message->method, (int)path_size, message->target,
                  *query ? query + 1 : query);
    for (size_t i = 0; i < headers.count; i++)
        buffer_printf(&text, "%s\n", headers.lines[i]);
    buffer_printf(&text, "\n%s\n%s", names_of(headers, arena), body_digest);
    return buffer_finish(&text, arena);
}

const char *const *s3_sign(const struct s3_signer *signer, const struct s3_message *message,
                           struct arena *arena)
{
    const char *body_digest = digest_of(message->body ? message->body : "", arena);
    struct signed_headers headers = {0};
    char stamp[sizeof "20130524T000000Z"] = "";

    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ",
             gmtime_r(&(time_t){(time_t)message->instant}, &(struct tm){0}));
    add_line(&headers, arena_printf(arena, "host:%s", message->host), arena);
    add_line(&headers, arena_printf(arena, "x-amz-content-sha256:%s", body_digest), arena);
    add_line(&headers, arena_printf(arena, "x-amz-date:%s", stamp), arena);
    if (signer->session_token)
        add_line(&headers, arena_printf(arena, "x-amz-security-token:%s", signer->session_token),
                 arena);
    for (const char *const *line = message->headers; *line; line++)
        add_line(&headers, *line, arena);
    qsort(headers.lines, headers.count, sizeof *headers.lines, compare_names);

    const char *date = arena_copy(arena, stamp, DATE_DIGITS);
    const char *scope = arena_printf(arena, "%s/%s/s3/aws4_request", date, signer->region);
    const char *const steps[] = {
        signer->region, "s3", "aws4_request",
        arena_printf(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope,
                     digest_of(canonical_request(message, headers, body_digest, arena), arena))};
    const char *secret = arena_printf(arena, "AWS4%s", signer->secret_key);
    struct hash signature = hash_hmac(secret, strlen(secret), date);

    for (size_t i = 0; i < LENGTH(steps); i++)
        signature = hash_hmac(signature.bytes, HASH_SIZE, steps[i]);
    add_line(&headers,
             arena_printf(arena,
                          "authorization:AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, "
                          "Signature=%s",
                          signer->access_key, scope, names_of(headers, arena),
                          hash_to_text(&signature).text),
             arena);
    add_line(&headers, NULL, arena);
    return headers.lines;
}
