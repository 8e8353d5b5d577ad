/* The one string builder. A zeroed buffer is empty and ready; its bytes always end in a NUL. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_puts(struct buffer *buffer, const char *text);
void buffer_putc(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));
/* In a variadic function whose last named parameter is `format`: adds its arguments. */
#define BUFFER_FORMAT(buffer, format)                  \
    do {                                               \
        va_list arguments;                             \
        va_start(arguments, format);                   \
        buffer_vprintf((buffer), (format), arguments); \
        va_end(arguments);                             \
    } while (0)

void buffer_hex(struct buffer *buffer, const void *bytes, size_t size);

/* Adds `separator` unless the buffer is empty, then `text`. */
void buffer_join(struct buffer *buffer, const char *separator, const char *text);

/* Adds `text` between two `quote` marks, doubling those inside it, as SQL and CSV do. */
void buffer_quote(struct buffer *buffer, char quote, const char *text);

/* Valid until the next change. */
const char *buffer_text(const struct buffer *buffer);

/* Moves the text to the arena and frees the buffer. */
char *buffer_finish(struct buffer *buffer, struct arena *arena);
void buffer_truncate(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
