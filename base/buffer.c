#include "base/buffer.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *extend(struct buffer *buffer, size_t size)
{
    buffer->bytes = memory_reserve(buffer->bytes, &buffer->capacity, buffer->size + size + 1, 1);
    buffer->size += size;
    buffer->bytes[buffer->size] = '\0';
    return buffer->bytes + buffer->size - size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(extend(buffer, size), bytes, size);
}

void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_putc(struct buffer *buffer, char byte)
{
    *extend(buffer, 1) = byte;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    BUFFER_FORMAT(buffer, format);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    va_list again;

    va_copy(again, arguments);
    const int size = vsnprintf(NULL, 0, format, arguments);
    if (size > 0)
        vsnprintf(extend(buffer, (size_t)size), (size_t)size + 1, format, again);
    va_end(again);
}

void buffer_hex(struct buffer *buffer, const void *bytes, size_t size)
{
    text_to_hex(extend(buffer, 2 * size), bytes, size);
}

void buffer_join(struct buffer *buffer, const char *separator, const char *text)
{
    if (buffer->size)
        buffer_puts(buffer, separator);
    buffer_puts(buffer, text);
}

void buffer_quote(struct buffer *buffer, char quote, const char *text)
{
    buffer_putc(buffer, quote);
    for (; *text; text++) {
        if (*text == quote)
            buffer_putc(buffer, quote);
        buffer_putc(buffer, *text);
    }
    buffer_putc(buffer, quote);
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}

char *buffer_finish(struct buffer *buffer, struct arena *arena)
{
    char *text = arena_copy(arena, buffer->bytes, buffer->size);

    buffer_free(buffer);
    return text;
}

void buffer_truncate(struct buffer *buffer, size_t size)
{
    if (size < buffer->size) {
        buffer->size = size;
        buffer->bytes[size] = '\0';
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
