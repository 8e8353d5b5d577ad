#include "adapters/postgrest/query.h"

#include "adapters/http.h"
#include "core/base/text.h"
#include "core/key.h"

#include <inttypes.h>
#include <string.h>

/* Parameters that shape the reply instead of choosing rows. */
static const char *const reserved[] = {"select",  "order",       "limit", "offset",
                                       "columns", "on_conflict", NULL};

void postgrest_spell(struct buffer *out, struct value value)
{
    if (value.type == VALUE_INTEGER) {
        buffer_printf(out, "%" PRId64, value.integer);
    } else if (value.type == VALUE_BLOB) {
        buffer_puts(out, "\\x");
        buffer_hex(out, value.bytes, value.size);
    } else if (value.type == VALUE_TEXT) {
        buffer_add(out, value.bytes, value.size);
    }
}

static void add_quoted(struct buffer *out, const char *text)
{
    buffer_puts(out, "%22");
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_puts(out, "%5C");
        http_encode(out, text, 1);
    }
    buffer_puts(out, "%22");
}

void postgrest_add_column(struct buffer *out, const char *name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

    if (name[strspn(name, plain)] || text_index(reserved, name) >= 0)
        add_quoted(out, name);
    else
        buffer_puts(out, name);
}

static bool is_plain_uuid(const char *text)
{
    struct key key;

    return !text[strspn(text, "0123456789abcdefABCDEF-")] && strchr(text, '-')
           && key_parse(KEY_UUID, value_text(text), &key, NULL) == KEY_VALID;
}

/* Quoted, because a bare ")" would end the list and the keys after it would look absent. A uuid
 * holds no such character, and a fifth more of them fit in a URL without the quotes. */
void postgrest_add_item(struct buffer *out, struct value value)
{
    struct buffer text = {0};

    postgrest_spell(&text, value);
    if (is_plain_uuid(buffer_text(&text)))
        buffer_puts(out, buffer_text(&text));
    else
        add_quoted(out, buffer_text(&text));
    buffer_free(&text);
}

/* People write a filter plainly or paste it from a URL, so %XX is read and all else is literal. */
static const char *decode(struct arena *arena, const char *text, size_t size)
{
    struct buffer plain = {0};

    for (size_t i = 0; i < size; i++) {
        char byte = 0;

        if (text[i] == '%' && i + 2 < size && text_from_hex(&byte, text + i + 1, 1) && byte)
            i += 2;
        else
            byte = text[i];
        buffer_putc(&plain, byte);
    }
    return buffer_finish(&plain, arena);
}

static bool add_condition(struct buffer *out, const char *condition, size_t size,
                          struct arena *arena, struct error *err)
{
    text_trim(&condition, &size);

    const size_t name_size = MIN(strcspn(condition, "="), size);
    if (!name_size || name_size + 1 >= size || strchr("? ", condition[name_size - 1])
        || *condition == '?')
        return error_set(err, ERROR_USAGE,
                         "write conditions such as deleted_at=is.null, joined by \"&\"");

    const char *name = decode(arena, condition, name_size);
    const char *value = decode(arena, condition + name_size + 1, size - name_size - 1);
    const char *dot = strrchr(name, '.');
    if (text_index(reserved, dot ? dot + 1 : name) >= 0)
        return error_set(err, ERROR_USAGE, "\"%s\" is no condition on a column", name);
    buffer_putc(out, '&');
    http_encode(out, name, strlen(name));
    buffer_putc(out, '=');
    http_encode(out, value, strlen(value));
    return true;
}

bool postgrest_add_filter(struct buffer *out, const char *filter, struct error *err)
{
    struct arena arena = {0};
    bool ok = true;

    while (ok && filter) {
        const size_t size = strcspn(filter, "&");

        ok = add_condition(out, filter, size, &arena, err);
        filter = filter[size] ? filter + size + 1 : NULL;
    }
    arena_free(&arena);
    return ok;
}
