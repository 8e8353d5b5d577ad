/* Aligned columns for people. Start with only `alignment` set: an 'l' or 'r' for each column. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

struct text_table {
    const char *alignment;
    const char **cells; /* row after row */
    size_t count;
    struct arena arena;
};

/* Control characters become '?'. */
void table_cell(struct text_table *table, const char *format, ...) PRINTF_LIKE(2);
void table_cells(struct text_table *table, const char *const *texts, size_t count);
void table_number(struct text_table *table, int64_t number);

/* Prints the table on stdout and frees it. */
void table_print(struct text_table *table);

/* 12,345 */
struct number_text {
    char text[32];
};
struct number_text number_text(int64_t number);

/* A length of time in its two largest units: 45s, 3m 20s, 7d 2h. */
struct number_text span_text(int64_t seconds);
