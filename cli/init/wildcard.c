#include "cli/init/wildcard.h"

#include "base/buffer.h"

#include <ctype.h>
#include <string.h>

static bool is_beyond_ascii(char byte)
{
    return (signed char)byte < 0;
}

/* Whether a byte that all names share may still be part of what tells them apart: t_001 to t_099
 * will be followed by t_100. */
static bool may_vary(char byte, enum wildcard_width width)
{
    return is_beyond_ascii(byte) || (width == WILDCARD_WORDS && isalpha((unsigned char)byte))
           || (width != WILDCARD_BYTES && isdigit((unsigned char)byte));
}

static void cover_segment(const char **segments, size_t count, enum wildcard_width width,
                          struct buffer *pattern)
{
    const char *first = segments[0];
    const size_t size = strcspn(first, "/");
    size_t head = size;
    size_t tail = size;
    size_t shortest = size;
    bool same = true;

    for (size_t i = 1; i < count; i++) {
        const char *other = segments[i];
        const size_t other_size = strcspn(other, "/");
        size_t common = 0;

        shortest = MIN(shortest, other_size);
        while (common < MIN(head, shortest) && first[common] == other[common])
            common++;
        head = common;
        for (common = 0; common < MIN(tail, shortest)
                         && first[size - 1 - common] == other[other_size - 1 - common];)
            common++;
        tail = common;
        same &= head == size && other_size == size;
    }
    if (same) {
        buffer_add(pattern, first, size);
        return;
    }
    while (head && may_vary(first[head - 1], width))
        head--;
    tail = MIN(tail, shortest - head);
    while (tail && may_vary(first[size - tail], width))
        tail--;
    buffer_printf(pattern, "%.*s*%.*s", (int)head, first, (int)tail, first + size - tail);
}

const char *wildcard_cover(struct values names, enum wildcard_width width, struct arena *arena)
{
    const char **segments = ARENA_NEW(arena, const char *, names.count);
    struct buffer pattern = {0};

    for (size_t i = 0; i < names.count; i++)
        segments[i] = names.items[i].bytes;
    for (;;) {
        cover_segment(segments, names.count, width, &pattern);
        if (!strchr(segments[0], '/'))
            return buffer_finish(&pattern, arena);
        buffer_putc(&pattern, '/');
        for (size_t i = 0; i < names.count; i++)
            segments[i] += strcspn(segments[i], "/") + 1;
    }
}

const char *wildcard_name(const char *pattern, struct arena *arena)
{
    size_t end = strcspn(pattern, "*");
    size_t start = 0;

    /* A single letter, as in t_*, says less than the folder does. */
    do {
        end = start ? start : end;
        while (end && !isalpha((unsigned char)pattern[end - 1]))
            end--;
        for (start = end;
             start && (isalnum((unsigned char)pattern[start - 1]) || pattern[start - 1] == '_');)
            start--;
    } while (start && end - start < 2);
    return end - start < 2 ? NULL : arena_copy(arena, pattern + start, end - start);
}
