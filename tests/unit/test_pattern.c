#include "core/ports/pattern.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum { ROUNDS = 100000 };

static void add_random(struct buffer *out, const char *const *pieces, size_t choices, size_t most,
                       unsigned *seed)
{
    for (size_t count = 1 + (size_t)rand_r(seed) % most; count; count--)
        buffer_puts(out, pieces[(size_t)rand_r(seed) % choices]);
}

/* Makes a name as an application would, with wildcards that stay within their segments. */
static void make_name(const char *pattern, const char *key, struct buffer *name, unsigned *seed)
{
    static const char *const filling[] = {"", "1", "12", "-", "_", ".", "a", "*"};

    for (const char *at = pattern; *at; at++) {
        if (*at == '{') {
            buffer_puts(name, key);
            at = strchr(at, '}');
        } else if (*at == '*') {
            add_random(name, filling, LENGTH(filling), 3, seed);
        } else {
            buffer_putc(name, *at);
        }
    }
}

static void an_accepted_pattern_reads_back_the_key_that_made_a_name(void **state)
{
    static const char *const pieces[] = {"*", "/", ":", "-", "_", ".", "a", "1", "0"};
    static const char *const keys[][4] = {
        [KEY_UUID] = {"0a000000-0000-4000-8000-00000000000a", "0a00000000004000800000000000000a",
                      "{0A000000-0000-4000-8000-00000000000A}",
                      "11111111-1111-1111-1111-111111111111"},
        [KEY_INTEGER] = {"1", "12", "120", "9223372036854775807"},
        [KEY_TEXT] = {"a", "a.a", "*", "-_1"},
    };
    unsigned seed = 1;
    size_t accepted = 0;

    (void)state;
    for (size_t round = 0; round < ROUNDS; round++) {
        const enum key_type type = round % LENGTH(keys);
        const char *key = keys[type][(size_t)rand_r(&seed) % LENGTH(keys[type])];
        struct buffer text = {0};
        struct buffer name = {0};
        struct buffer prefix = {0};
        struct pattern pattern;
        struct span found;
        struct error err;

        add_random(&text, pieces, LENGTH(pieces), 4, &seed);
        buffer_puts(&text, "{key}");
        add_random(&text, pieces, LENGTH(pieces), 4, &seed);
        if (pattern_parse(&pattern, text.bytes, round % 2, type, &err)) {
            accepted++;
            make_name(text.bytes, key, &name, &seed);
            if (!pattern_match(&pattern, (struct span){name.bytes, name.size}, &found)
                || found.size != strlen(key) || memcmp(found.bytes, key, found.size) != 0)
                fail_msg("%s does not read %s out of %s", text.bytes, key, name.bytes);
            pattern_prefix(&pattern, key, &prefix);
            assert_int_equal(strncmp(buffer_text(&name), buffer_text(&prefix), prefix.size), 0);
        }
        buffer_free(&text);
        buffer_free(&name);
        buffer_free(&prefix);
    }
    assert_true(accepted > ROUNDS / 4);
}

static void a_key_never_spans_segments(void **state)
{
    static const char name[] = "profile:bob:settings";
    struct pattern pattern;
    struct span key;
    struct error err;

    (void)state;
    assert_true(pattern_parse(&pattern, "profile:{key}", PATTERN_FLAT, KEY_TEXT, &err));
    assert_false(pattern_match(&pattern, (struct span){name, strlen(name)}, &key));
    assert_true(pattern_match(&pattern, (struct span){name, strlen("profile:bob")}, &key));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_accepted_pattern_reads_back_the_key_that_made_a_name),
        cmocka_unit_test(a_key_never_spans_segments),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
