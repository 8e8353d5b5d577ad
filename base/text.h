/* Small facts about strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);

/* Whether the text, which may be NULL, has the name as a word, in either case. */
bool text_mentions(const char *text, const char *name);

/* The index of `text` in a NULL-terminated list, or -1. */
int text_index(const char *const *list, const char *text);

/* Narrows a span to leave out the white space at both ends. */
void text_trim(const char **bytes, size_t *size);

/* Whether the bytes are UTF-8 without a NUL, and so survive JSON, URLs and C strings. */
bool text_valid(const char *bytes, size_t size);

/* Whether two valid texts differ at most in letter case and in white space at their ends. */
bool text_resembles(const char *a, size_t a_size, const char *b, size_t b_size);

/* Takes the next character off a valid text, in the case in which text_resembles() compares it. */
unsigned text_next_folded(const char **bytes, size_t *size);

/* Columns on a terminal, taking each character as one. */
size_t text_width(const char *text);

/* Writes 2 * size lower-case digits and a NUL. */
void text_to_hex(char *digits, const void *bytes, size_t size);

/* Reads 2 * size digits in either case. */
bool text_from_hex(void *bytes, const char *digits, size_t size);

/* Keeps the candidate nearest to a misspelt name. Start with only `wanted` set. */
struct nearest {
    const char *wanted;
    const char *name;
    size_t distance;
};
void text_consider(struct nearest *nearest, const char *candidate);

/* "s" unless the count is 1. */
const char *text_plural(long long count);
