/* Patterns such as avatars/{key}/ and session:{key}:*, which say whose a file, object, cache
 * entry or row is. Keys are only ever read out of listed names and compared whole; no key is put
 * into a glob or a path, so nothing in a key can reach another subject's data.
 *
 * A separator cuts names into segments. Up to the key's segment, `*` stays within its own; after
 * it, `*` matches anything. A key never spans segments. */
#pragma once

#include "base/error.h"
#include "core/ports/key.h"

enum { PATTERN_LIMIT = 1024 };

enum pattern_grammar {
    PATTERN_PATH, /* cut at slashes; to match a folder is to match everything in it */
    PATTERN_FLAT, /* cut at colons */
    PATTERN_CELL, /* a column's text, cut at the punctuation before the key */
};

struct pattern {
    enum pattern_grammar grammar;
    enum key_type key_type;
    char separator;
    short symbols[PATTERN_LIMIT + 1]; /* bytes, wildcards and the key */
    size_t count;
    size_t key;   /* its place among the symbols */
    size_t depth; /* how many segments come before the key's */
};

/* Part of a name, which need not end in a NUL. */
struct span {
    const char *bytes;
    size_t size;
};

/* Refuses, with ERROR_USAGE, a pattern that could read two keys of this type out of one name. */
bool pattern_parse(struct pattern *pattern, const char *text, enum pattern_grammar grammar,
                   enum key_type key_type, struct error *err);

/* For a follower's pattern, in which {key} is a whole value and * is refused: the texts before and
 * after it, in `arena`. */
bool pattern_split(const char *text, char separator, struct arena *arena, const char **prefix,
                   const char **suffix, struct error *err);

/* Whether the name matches. `key` is what stands in the key's place, and may be malformed. */
bool pattern_match(const struct pattern *pattern, struct span name, struct span *key);

/* Whether it would match if the key could hold the separator. */
bool pattern_resembles(const struct pattern *pattern, struct span name);

/* Whether a key's spelling tells the whole name. */
bool pattern_is_exact(const struct pattern *pattern);

/* Whether the name, or a longer one that goes on after a separator, could match. `key->bytes` is
 * NULL if the name ends before the key's segment. */
bool pattern_admits(const struct pattern *pattern, struct span name, struct span *key);

/* Whether `rival` spells out part of what `pattern` takes for the key: beside user:index:{key},
 * the name user:index:7 does not belong to someone called "index". */
bool pattern_yields(const struct pattern *pattern, const struct pattern *rival, struct span name);

/* Steps through every text, separators included, that an application could have put in the key's
 * place to make this name. `key` starts zeroed. Only for text keys. */
bool pattern_next_reading(const struct pattern *pattern, struct span name, struct span *key);

/* Whether a wildcard precedes the key, so that a subject's names have no prefix of their own. */
bool pattern_scatters(const struct pattern *pattern);

/* Adds what all matching names start with; given a `key`, all that hold this spelling of it. */
void pattern_prefix(const struct pattern *pattern, const char *key, struct buffer *out);

/* Adds the shortest name that an application would make for this key. */
void pattern_example(const struct pattern *pattern, const char *key, struct buffer *out);
