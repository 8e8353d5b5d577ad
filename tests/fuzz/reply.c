/* The input is a status, a Content-Range and a body, a line each. A PostgREST reply passes as whole
 * only if it is a success whose count is that of its rows. */
#include "adapters/postgrest/reply.h"
#include "tests/fuzz/fuzz.h"

/* These two stand in for the HTTP client, which is then not linked. */
static const char *content_range;

const char *http_header(struct http *http, const char *name)
{
    (void)http;
    return strcmp(name, "Content-Range") == 0 ? content_range : NULL;
}

bool http_status_error(struct http *http, const char *cause, struct error *err)
{
    (void)http;
    return error_set(err, ERROR_PERMANENT, "HTTP error: %s", cause ? cause : "");
}

static void try_reply(const struct http_reply *reply, const struct postgrest_expectation *expected)
{
    struct arena arena = {0};
    struct truth_answer answer;
    struct error err = {0};

    if (!postgrest_read_reply(NULL, reply, expected, &arena, &answer, &err)) {
        REQUIRE(*err.message);
    } else if (answer.refused) {
        REQUIRE(reply->status == 400 && answer.held.count == 0);
    } else {
        const char *total = strchr(content_range, '/');

        REQUIRE(reply->status / 100 == 2 && reply->status != 206 && total);
        REQUIRE(expected->function || strtoull(total + 1, NULL, 10) == answer.held.count);
    }
    arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    char *range = strchr(text, '\n');
    char *body = range ? strchr(range + 1, '\n') : NULL;

    if (body) {
        const struct http_reply reply = {strtol(text, NULL, 10), body + 1,
                                         size - (size_t)(body + 1 - text), true};

        *body = '\0';
        content_range = range + 1;
        try_reply(&reply,
                  &(struct postgrest_expectation){.column = "id", .counted = true, .blobs = true});
        try_reply(&reply, &(struct postgrest_expectation){
                              .function = true, .counted = true, .divisible = true});
    }
    free(text);
    return 0;
}
