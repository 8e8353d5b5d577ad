/* JSON through cJSON, with its leniencies closed and its numbers made exact. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <cJSON.h>

/* The items of an array or the members of an object, which may be NULL. */
#define FOR_EACH_JSON(item, parent) \
    for (const cJSON *(item) = cJSON_GetArrayItem((parent), 0); (item); (item) = (item)->next)

/* Parses text that has a NUL at text[size]. Refuses bad UTF-8, \u0000, raw control characters and
 * trailing text; the error gives line and column, never the text. Each number keeps its digits in
 * `valuestring`. The caller frees the result with cJSON_Delete. */
bool json_parse(const char *text, size_t size, cJSON **root, struct error *err);

/* The same, but the result lives in the arena and must not be changed or given to cJSON_Delete. */
bool json_parse_in(struct arena *arena, const char *text, size_t size, cJSON **root,
                   struct error *err);

/* Likewise, for a text whose whole tree would be too large. It is checked in full, but its objects
 * keep only the members named `path` or its part before a dot, each at most twice, and within the
 * latter the same for the rest of the path. Arrays are left empty. */
bool json_parse_path_in(struct arena *arena, const char *text, size_t size, const char *path,
                        cJSON **root, struct error *err);

/* Overwrites, keeping every length, what is valid JSON but cannot be read here. The escape of a NUL
 * or of half a surrogate pair becomes that of JSON_MASK, and a number too long for cJSON 0.5. */
#define JSON_MASK "\xEF\xBF\xBF"
void json_mask_unreadable(char *text);

/* NULL if there is no text, or it is not JSON. */
cJSON *json_parse_or_null(const char *text);

/* The first name that an object holds twice, or NULL. */
const char *json_repeated_name(const cJSON *object);

/* Members by exact name. A missing one, or one of another type, reads as NULL, 0 or false. */
cJSON *json_member(const cJSON *object, const char *name);
const char *json_string(const cJSON *object, const char *name);
int64_t json_integer(const cJSON *object, const char *name);
bool json_flag(const cJSON *object, const char *name);

/* Integers are written digit for digit; a NULL string is written as null. */
void json_add_integer(cJSON *object, const char *name, int64_t number);
void json_add_string(cJSON *object, const char *name, const char *text);
void json_push_string(cJSON *array, const char *text);
void json_push_once(cJSON *array, const char *text); /* unless it is there, or NULL */
cJSON *json_push_object(cJSON *array);

/* Replaces a member or, with a NULL value, removes it. The others do so for a NULL text, for 0 and
 * for false. */
void json_set(cJSON *object, const char *name, cJSON *value);
void json_set_string(cJSON *object, const char *name, const char *text);
void json_set_integer(cJSON *object, const char *name, int64_t number);
void json_set_flag(cJSON *object, const char *name, bool flag);

/* The array of that name, added first if need be. */
cJSON *json_list(cJSON *object, const char *name);

/* Adds a copy of the item, unless the array has its like. */
void json_push_copy_once(cJSON *array, const cJSON *item);

/* As a timestamp, or null for 0. */
void json_add_instant(cJSON *object, const char *name, int64_t instant);

/* A copy of parsed JSON whose numbers are written with the digits that they came with. */
cJSON *json_exact_copy(const cJSON *parsed);

/* Appends the value on one line. */
void json_write(struct buffer *out, const cJSON *value);
void json_write_string(struct buffer *out, const char *text);
char *json_text(struct arena *arena, const cJSON *value);

/* Prints the value as one line of stdout, and frees it. */
void json_print(cJSON *value);

/* Makes cJSON end the process when memory runs out, like every other allocation. */
void json_init(void);
