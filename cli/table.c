#include "cli/table.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { GAP = 2, DIGIT_GROUP = 3 };

struct number_text number_text(int64_t number)
{
    struct number_text digits;
    struct number_text grouped = {""};
    const size_t length = (size_t)snprintf(digits.text, sizeof digits.text, "%" PRId64, number);
    char *at = grouped.text;

    for (size_t i = 0; i < length; i++) {
        if (i > (size_t)(number < 0) && (length - i) % DIGIT_GROUP == 0)
            *at++ = ',';
        *at++ = digits.text[i];
    }
    return grouped;
}

struct number_text span_text(int64_t seconds)
{
    static const int64_t sizes[] = {DAY_SECONDS, HOUR_SECONDS, MINUTE_SECONDS, 1};
    static const char units[] = "dhms";
    struct number_text span;
    size_t i = 0;

    while (i + 1 < LENGTH(sizes) && seconds < sizes[i])
        i++;
    if (sizes[i] == 1)
        snprintf(span.text, sizeof span.text, "%ds", (int)MAX(seconds, 0));
    else
        snprintf(span.text, sizeof span.text, "%d%c %d%c", (int)(seconds / sizes[i]), units[i],
                 (int)(seconds % sizes[i] / sizes[i + 1]), units[i + 1]);
    return span;
}

void table_cell(struct text_table *table, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *cell = arena_vprintf(&table->arena, format, arguments);
    va_end(arguments);
    for (char *at = cell; *at; at++)
        if (iscntrl((unsigned char)*at))
            *at = '?';
    *ARENA_PUSH(&table->arena, table->cells, table->count) = cell;
}

void table_cells(struct text_table *table, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        table_cell(table, "%s", texts[i] ? texts[i] : "");
}

void table_number(struct text_table *table, int64_t number)
{
    table_cell(table, "%s", number_text(number).text);
}

void table_print(struct text_table *table)
{
    const size_t columns = strlen(table->alignment);
    size_t *widths = ARENA_NEW(&table->arena, size_t, columns);
    size_t spaces = 0;

    for (size_t i = 0; i < table->count; i++)
        widths[i % columns] = MAX(widths[i % columns], text_width(table->cells[i]));
    for (size_t i = 0; i < table->count; i++) {
        const size_t column = i % columns;
        const size_t padding = widths[column] - text_width(table->cells[i]);
        const bool right = table->alignment[column] == 'r';

        spaces += right ? padding : 0;
        if (table->cells[i][0]) {
            printf("%*s%s", (int)spaces, "", table->cells[i]);
            spaces = 0;
        }
        spaces += GAP + (right ? 0 : padding);
        if (column + 1 == columns) {
            putchar('\n');
            spaces = 0;
        }
    }
    arena_free(&table->arena);
    *table = (struct text_table){.alignment = table->alignment};
}
