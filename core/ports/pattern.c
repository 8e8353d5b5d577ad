#include "core/ports/pattern.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

enum { WILDCARD = -1, KEY = -2 };
static const char placeholder[] = "{key}";

/* A run of symbols. */
struct symbols {
    const short *symbols;
    size_t count;
};

static struct symbols shape_between(const struct pattern *pattern, size_t start, size_t end)
{
    return (struct symbols){pattern->symbols + start, end - start};
}

static bool shape_has(struct symbols shape, short symbol)
{
    for (size_t i = 0; i < shape.count; i++)
        if (shape.symbols[i] == symbol)
            return true;
    return false;
}

static size_t shape_literals(struct symbols shape)
{
    size_t count = 0;

    for (size_t i = 0; i < shape.count; i++)
        count += shape.symbols[i] >= 0;
    return count;
}

/* The key counts as a wildcard. Only the latest wildcard is ever stretched, so time is bounded by
 * the product of the two lengths. */
static bool shape_fits(struct symbols shape, struct span text)
{
    size_t symbol = 0;
    size_t after_wildcard = 0;
    size_t stretched_to = 0;

    for (size_t at = 0; at < text.size;) {
        if (symbol < shape.count && shape.symbols[symbol] < 0) {
            after_wildcard = ++symbol;
            stretched_to = at;
        } else if (symbol < shape.count && shape.symbols[symbol] == (unsigned char)text.bytes[at]) {
            symbol++;
            at++;
        } else if (after_wildcard) {
            symbol = after_wildcard;
            at = ++stretched_to;
        } else {
            return false;
        }
    }
    while (symbol < shape.count && shape.symbols[symbol] < 0)
        symbol++;
    return symbol == shape.count;
}

static struct span span_between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

static struct symbols pattern_segment(const struct pattern *pattern, size_t depth)
{
    size_t start = 0;
    size_t end = 0;

    for (; depth && start < pattern->count; start++)
        depth -= pattern->symbols[start] == pattern->separator;
    for (end = start; end < pattern->count && pattern->symbols[end] != pattern->separator;)
        end++;
    return shape_between(pattern, start, end);
}

/* What the key's segment holds before the key, and after it. */
static void split_at_key(const struct pattern *pattern, struct symbols *left, struct symbols *right)
{
    const struct symbols segment = pattern_segment(pattern, pattern->depth);
    const size_t start = (size_t)(segment.symbols - pattern->symbols);

    *left = shape_between(pattern, start, pattern->key);
    *right = shape_between(pattern, pattern->key + 1, start + segment.count);
}

static bool is_other_placeholder(const char *at)
{
    size_t size = 1;

    while (isalnum((unsigned char)at[size]) || at[size] == '_' || at[size] == ' ')
        size++;
    return at[0] == '{' && size > 1 && at[size] == '}';
}

static bool read_symbols(struct pattern *pattern, const char *text, struct error *err)
{
    size_t keys = 0;

    if (strlen(text) > PATTERN_LIMIT)
        return error_set(err, ERROR_USAGE, "a pattern has at most %d bytes", PATTERN_LIMIT);
    for (const char *at = text; *at; at++) {
        short symbol = (unsigned char)*at;

        if (text_starts(at, placeholder)) {
            symbol = KEY;
            pattern->key = pattern->count;
            keys++;
            at += strlen(placeholder) - 1;
        } else if (is_other_placeholder(at)) {
            error_set(err, ERROR_USAGE, "%.*s is no placeholder: only {key} is",
                      (int)strcspn(at, "}") + 1, at);
            return error_hint(err, "Write * for a part that varies, or \\\\{ for a plain brace.");
        } else if (*at == '*') {
            symbol = WILDCARD;
        } else if (*at == '\\') {
            if (!at[1] || !strchr("*{\\", at[1]))
                return error_set(err, ERROR_USAGE, "a backslash can only precede *, { or \\");
            symbol = (unsigned char)*++at;
        }
        pattern->symbols[pattern->count++] = symbol;
    }
    if (keys == 1)
        return true;
    error_set(err, ERROR_USAGE, "the pattern must hold {key} exactly once");
    return error_hint(err, keys ? "Write * for its repeats." : "Mark where the subject's key is.");
}

/* A uuid has dashes of its own. */
static bool can_separate(const struct pattern *pattern, size_t place)
{
    const short symbol = pattern->symbols[place];

    return symbol > 0 && (ispunct(symbol) || symbol == ' ')
           && !(symbol == '-' && pattern->key_type == KEY_UUID);
}

/* A uuid or an integer shows by itself where it ends, and so can do without. */
static bool find_separator(struct pattern *pattern, struct error *err)
{
    size_t place = pattern->key;

    if (pattern->key_type == KEY_TEXT && !(place && can_separate(pattern, place - 1))) {
        error_set(err, ERROR_USAGE, "with text keys, punctuation must come just before {key}");
        return error_hint(err, "Otherwise other texts that begin alike would be read as keys.");
    }
    while (place && !can_separate(pattern, place - 1))
        place--;
    pattern->separator = (char)(place ? pattern->symbols[place - 1] : 0);
    return true;
}

static bool check_segments(const struct pattern *pattern, struct error *err)
{
    for (size_t depth = 0, start = 0; start < pattern->count; depth++) {
        const struct symbols segment = pattern_segment(pattern, depth);
        size_t dots = 0;

        for (size_t i = 0; i < segment.count; i++) {
            dots += segment.symbols[i] == '.';
            if (i && segment.symbols[i] == WILDCARD && segment.symbols[i - 1] == WILDCARD)
                return error_set(err, ERROR_USAGE, "** is ambiguous: write one * for each level");
        }
        if (pattern->grammar == PATTERN_PATH && dots == segment.count && dots <= 2) {
            error_set(err, ERROR_USAGE, "a pattern cannot start with / or hold //, . or ..");
            return error_hint(err, "Write the path from the store's root, as in avatars/{key}/.");
        }
        start += segment.count + 1;
    }
    return true;
}

static bool ends_key(short symbol)
{
    return symbol >= 0 && !isalnum(symbol);
}

static bool check_key_bounds(const struct pattern *pattern, struct error *err)
{
    struct symbols left;
    struct symbols right;

    split_at_key(pattern, &left, &right);
    const bool loose_left = shape_has(left, WILDCARD);
    const bool loose_right = shape_has(right, WILDCARD);
    /* Text may hold any mark: {key}.* would take john.doe.png for john's. */
    if (pattern->key_type == KEY_TEXT && (loose_left || loose_right)) {
        error_set(err, ERROR_USAGE, "the pattern is ambiguous: a text key could run into the *");
        return error_hint(err, "Put \"%c\" between {key} and *, or give each ending a target.",
                          pattern->separator);
    }
    if ((loose_left && loose_right) || (loose_left && !ends_key(left.symbols[left.count - 1]))
        || (loose_right && !ends_key(right.symbols[0]))) {
        error_set(err, ERROR_USAGE, "the pattern is ambiguous: the key could run into the *");
        return error_hint(err, "Put \"%c\" between {key} and *, so that 12 cannot match 123.",
                          pattern->separator ? pattern->separator : '/');
    }
    return true;
}

bool pattern_parse(struct pattern *pattern, const char *text, enum pattern_grammar grammar,
                   enum key_type key_type, struct error *err)
{
    *pattern = (struct pattern){
        .grammar = grammar, .key_type = key_type, .separator = grammar == PATTERN_PATH ? '/' : ':'};
    if (!read_symbols(pattern, text, err)
        || (grammar == PATTERN_CELL && !find_separator(pattern, err)))
        return false;
    for (size_t i = 0; i < pattern->key; i++)
        pattern->depth += pattern->symbols[i] == pattern->separator;
    if (!check_segments(pattern, err) || !check_key_bounds(pattern, err))
        return false;
    if (pattern->symbols[pattern->count - 1] == pattern->separator)
        pattern->symbols[pattern->count++] = WILDCARD;
    return true;
}

bool pattern_split(const char *text, char separator, struct arena *arena, const char **prefix,
                   const char **suffix, struct error *err)
{
    struct pattern pattern = {.grammar = separator == '/' ? PATTERN_PATH : PATTERN_FLAT,
                              .separator = separator};
    SCOPED(buffer) name = {0};

    if (!read_symbols(&pattern, text, err) || !check_segments(&pattern, err))
        return false;
    if (!pattern_is_exact(&pattern)) {
        error_set(err, ERROR_USAGE, "with \"via\", a value names one thing, so * has no place");
        return error_hint(err,
                          "Give each variant a target, or end the pattern in \"%c\" to take a "
                          "whole folder.",
                          separator);
    }
    pattern_example(&pattern, "", &name);
    *prefix = arena_copy(arena, buffer_text(&name), pattern.key);
    *suffix = arena_string(arena, buffer_text(&name) + pattern.key);
    return true;
}

/* Matches the segments above `depth`, as far as the name goes, and gives the one at `depth`; its
 * `bytes` are NULL if the name ends sooner. */
static bool descend(const struct pattern *pattern, struct span name, size_t depth,
                    struct span *segment)
{
    const char *const end = name.bytes + name.size;
    const char *at = name.bytes;

    for (size_t level = 0;; level++) {
        const char *separator = memchr(at, pattern->separator, (size_t)(end - at));

        *segment = span_between(at, separator ? separator : end);
        if (level == depth)
            return true;
        if (!shape_fits(pattern_segment(pattern, level), *segment))
            return false;
        if (!separator) {
            *segment = (struct span){0};
            return true;
        }
        at = separator + 1;
    }
}

static bool well_formed(enum key_type type, struct span text)
{
    struct key key;

    return key_parse(type, value_bytes(VALUE_TEXT, text.bytes, text.size), &key, NULL)
           != KEY_MALFORMED;
}

/* One end of the key is fixed. If a wildcard lies beyond the other, the shortest well-formed key
 * wins: a uuid has dashes of its own. */
static bool find_key(const struct pattern *pattern, struct span segment, struct span *key)
{
    const char *const end = segment.bytes + segment.size;
    struct symbols left;
    struct symbols right;

    split_at_key(pattern, &left, &right);
    const size_t literals = shape_literals(left) + shape_literals(right);
    if (segment.size <= literals)
        return false;
    const size_t longest = segment.size - literals;
    const bool loose_left = shape_has(left, WILDCARD);
    const bool loose = loose_left || shape_has(right, WILDCARD);

    *key = (struct span){0};
    for (size_t size = loose ? 1 : longest;
         size <= (loose ? MIN(longest, KEY_TEXT_LIMIT) : longest); size++) {
        const char *start = loose_left ? end - right.count - size : segment.bytes + left.count;
        const struct span candidate = {start, size};

        if (!shape_fits(right, span_between(start + size, end))
            || !shape_fits(left, span_between(segment.bytes, start)))
            continue;
        if (!loose || well_formed(pattern->key_type, candidate)) {
            *key = candidate;
            break;
        }
        if (!key->bytes)
            *key = candidate;
    }
    return key->bytes != NULL;
}

/* Whether the symbols from `start` on match the rest of a name, or a folder that it begins with. */
static bool ending_fits(const struct pattern *pattern, size_t start, struct span rest)
{
    const struct symbols ending = shape_between(pattern, start, pattern->count);

    if (shape_fits(ending, rest))
        return true;
    for (size_t i = 0; pattern->grammar == PATTERN_PATH && i < rest.size; i++)
        if (rest.bytes[i] == pattern->separator && shape_fits(ending, (struct span){rest.bytes, i}))
            return true;
    return false;
}

bool pattern_admits(const struct pattern *pattern, struct span name, struct span *key)
{
    struct span segment;

    *key = (struct span){0};
    return descend(pattern, name, pattern->depth, &segment)
           && (!segment.bytes || find_key(pattern, segment, key));
}

bool pattern_match(const struct pattern *pattern, struct span name, struct span *key)
{
    return pattern_admits(pattern, name, key) && key->bytes
           && ending_fits(pattern, pattern->key + 1,
                          span_between(key->bytes + key->size, name.bytes + name.size));
}

bool pattern_resembles(const struct pattern *pattern, struct span name)
{
    return shape_fits(shape_between(pattern, 0, pattern->count), name);
}

bool pattern_is_exact(const struct pattern *pattern)
{
    return !shape_has(shape_between(pattern, 0, pattern->count), WILDCARD);
}

bool pattern_yields(const struct pattern *pattern, const struct pattern *rival, struct span name)
{
    struct span segment;

    if (rival->depth < pattern->depth || rival->separator != pattern->separator)
        return false;
    const struct symbols own = pattern_segment(pattern, pattern->depth);
    const struct symbols other = pattern_segment(rival, pattern->depth);
    /* A uuid or an integer cannot swallow a rival's prefix or suffix, but text can. */
    const bool narrower =
        shape_literals(other) > shape_literals(own)
        && (pattern->key_type == KEY_TEXT || shape_literals(other) == other.count);

    return narrower && descend(rival, name, pattern->depth, &segment) && segment.bytes
           && shape_fits(other, segment);
}

bool pattern_next_reading(const struct pattern *pattern, struct span name, struct span *key)
{
    const char *const end = name.bytes + name.size;

    if (!key->bytes) {
        struct span segment;
        struct symbols left;
        struct symbols right;

        split_at_key(pattern, &left, &right);
        if (!descend(pattern, name, pattern->depth, &segment) || !segment.bytes
            || segment.size < left.count
            || !shape_fits(left, (struct span){segment.bytes, left.count}))
            return false;
        *key = (struct span){segment.bytes + left.count, 0};
    }
    while (key->size < KEY_TEXT_LIMIT && key->bytes + key->size < end)
        if (ending_fits(pattern, pattern->key + 1, span_between(key->bytes + ++key->size, end)))
            return true;
    return false;
}

bool pattern_scatters(const struct pattern *pattern)
{
    return shape_has(shape_between(pattern, 0, pattern->key), WILDCARD);
}

void pattern_prefix(const struct pattern *pattern, const char *key, struct buffer *out)
{
    for (size_t i = 0; i < pattern->count; i++) {
        if (pattern->symbols[i] >= 0)
            buffer_putc(out, (char)pattern->symbols[i]);
        else if (pattern->symbols[i] == KEY && key)
            buffer_puts(out, key);
        else
            break;
    }
}

void pattern_example(const struct pattern *pattern, const char *key, struct buffer *out)
{
    for (size_t i = 0; i < pattern->count; i++) {
        if (pattern->symbols[i] >= 0)
            buffer_putc(out, (char)pattern->symbols[i]);
        else if (pattern->symbols[i] == KEY)
            buffer_puts(out, key);
    }
}
