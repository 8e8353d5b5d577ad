/* A result is built as JSON, and its text is printed from that. */
#pragma once

#include "base/json.h"
#include "cli/table.h"

/* Copies the named members that `from` has. The list ends with NULL. */
void fields_copy(cJSON *to, const cJSON *from, const char *const *names);

/* A member as text for a table: a string, a number with commas, "yes" or "no"; else empty. One
 * named "seconds" is a length of time. */
const char *fields_text(const cJSON *object, const char *name, struct arena *arena);

struct field {
    const char *title;
    const char *member;
    char alignment; /* 'l' or 'r'; in a table, 'd' is 'l' and shows only an instant's day */
};

/* A line for each field that has a value. */
void fields_print(const cJSON *object, const struct field *fields, size_t count);

/* A line of titles, and one for each of the first `most` items. The second prints that. */
struct text_table fields_table(const cJSON *items, const struct field *fields, size_t count,
                               size_t most, const char *indent);
void fields_print_rows(const cJSON *items, const struct field *fields, size_t count, size_t most,
                       const char *indent);

/* The same after a blank line; nothing if there are no items. */
void fields_print_table(const cJSON *items, const struct field *fields, size_t count, size_t most);
