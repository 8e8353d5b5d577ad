/* The input is a pattern, a line break and a name. A key is read from within the name and one of
 * its segments, and a listing by the pattern's prefix cannot miss a match. */
#include "core/ports/pattern.h"
#include "tests/fuzz/fuzz.h"

static void require_within(struct span name, struct span key)
{
    REQUIRE(key.bytes >= name.bytes && key.bytes + key.size <= name.bytes + name.size);
}

static void try_name(const struct pattern *pattern, struct span name)
{
    struct buffer prefix = {0};
    struct span key = {0};
    struct span other = {0};

    while (pattern->key_type == KEY_TEXT && pattern_next_reading(pattern, name, &other))
        require_within(name, other);

    const bool admitted = pattern_admits(pattern, name, &other);
    if (!pattern_match(pattern, name, &key))
        return;
    require_within(name, key);
    REQUIRE(admitted && !memchr(key.bytes, pattern->separator, key.size));
    pattern_prefix(pattern, NULL, &prefix);
    REQUIRE(prefix.size <= name.size && memcmp(buffer_text(&prefix), name.bytes, prefix.size) == 0);
    buffer_free(&prefix);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    char *end = strchr(text, '\n');
    struct pattern pattern;
    struct error err;

    if (end)
        *end = '\0';
    for (enum pattern_grammar grammar = PATTERN_PATH; end && grammar <= PATTERN_FLAT; grammar++)
        for (enum key_type type = KEY_UUID; type <= KEY_TEXT; type++)
            if (pattern_parse(&pattern, text, grammar, type, &err))
                try_name(&pattern, (struct span){end + 1, size - (size_t)(end + 1 - text)});
    free(text);
    return 0;
}
