#include "base/error.h"

#include "base/buffer.h"
#include "base/text.h"

#include <pthread.h>
#include <string.h>

/* Blanking a shorter secret would mangle ordinary words, and so give it away. */
enum { SHORTEST_CONCEALED = 9 };

static struct {
    struct arena arena;
    const char **items;
    size_t count;
} secrets;
static pthread_mutex_t secrets_lock = PTHREAD_MUTEX_INITIALIZER;

void error_conceal(const char *secret)
{
    if (strlen(secret) < SHORTEST_CONCEALED)
        return;
    pthread_mutex_lock(&secrets_lock);
    *ARENA_PUSH(&secrets.arena, secrets.items, secrets.count) =
        arena_string(&secrets.arena, secret);
    pthread_mutex_unlock(&secrets_lock);
}

/* Stores the text as one line of valid UTF-8 without credentials, and frees it. */
static void store(char *field, size_t room, struct buffer *text)
{
    pthread_mutex_lock(&secrets_lock);
    for (size_t i = 0; text->size && i < secrets.count; i++) {
        const size_t size = strlen(secrets.items[i]);

        for (char *at = text->bytes; (at = strstr(at, secrets.items[i])); at += size)
            memset(at, '*', size);
    }
    pthread_mutex_unlock(&secrets_lock);

    const size_t size = MIN(text->size, room - 1);
    memcpy(field, buffer_text(text), size);
    field[size] = '\0';
    const bool valid = text_valid(field, size);
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)field[i] < ' ')
            field[i] = ' ';
        else if (!valid && (signed char)field[i] < 0)
            field[i] = '?';
    }
    buffer_free(text);
}

void error_format(struct error *err, enum error_kind kind, const char *format, ...)
{
    struct buffer text = {0};

    BUFFER_FORMAT(&text, format);
    *err = (struct error){.kind = kind};
    store(err->message, sizeof err->message, &text);
}

void error_format_hint(struct error *err, const char *format, ...)
{
    struct buffer text = {0};

    BUFFER_FORMAT(&text, format);
    store(err->hint, sizeof err->hint, &text);
}

void error_format_context(struct error *err, const char *format, ...)
{
    struct buffer text = {0};

    BUFFER_FORMAT(&text, format);
    buffer_join(&text, ": ", err->message);
    store(err->message, sizeof err->message, &text);
}

const char *error_class(const struct error *err)
{
    static const char *const names[] = {
        [ERROR_PERMANENT] = "permanent", [ERROR_TRANSIENT] = "transient",
        [ERROR_BUSY] = "busy",           [ERROR_TOO_LARGE] = "too_large",
        [ERROR_USAGE] = "usage",         [ERROR_BLOCKED] = "blocked",
        [ERROR_STOPPED] = "stopped",     [ERROR_CATALOG] = "usage",
    };
    return names[err->kind];
}
