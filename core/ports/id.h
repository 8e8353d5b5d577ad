/* The values by which a `via` finds its rows: a parent's id or, for several columns, one text that
 * stands for all its parts. Each part is "t" or "b" (a blob), the hex of its bytes, and a comma. */
#pragma once

#include "core/ports/key.h"

/* The parts as texts or blobs, in `arena`. To the second, one column's id is its own only part. */
struct values id_split(struct value joined, struct arena *arena);
struct values id_parts(struct value id, size_t column_count, struct arena *arena);

/* NULL, empty text, the nil uuid or an integer below 1: a placeholder, which refers to no row. */
bool id_is_nobody(struct value part);

/* A uuid or an integer in any spelling, as a key. */
bool id_as_key(struct value part, struct key *key);

/* Adds what all the spellings of one id have in common, in either case. */
void id_fold(struct buffer *out, struct values parts);

/* A dangling value as the key of a subject, in `arena`, and back. False if it is too long. The tag
 * tells one instance's values from another's; it is empty, or hex digits. */
bool id_to_key(struct value id, const char *tag, struct arena *arena, struct key *key);
bool id_key_has_tag(const struct key *key, const char *tag);
struct value id_from_key(const struct key *key, struct arena *arena);
