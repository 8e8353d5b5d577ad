#include "adapters/postgrest/query.h"

#include "adapters/http/url.h"
#include "base/text.h"
#include "core/ports/key.h"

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
        url_encode(out, text, 1);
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
    SCOPED(buffer) text = {0};

    postgrest_spell(&text, value);
    if (is_plain_uuid(buffer_text(&text)))
        buffer_puts(out, buffer_text(&text));
    else
        add_quoted(out, buffer_text(&text));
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
    url_encode(out, name, strlen(name));
    buffer_putc(out, '=');
    url_encode(out, value, strlen(value));
    return true;
}

bool postgrest_add_filter(struct buffer *out, const char *filter, struct error *err)
{
    SCOPED(arena) arena = {0};
    bool ok = true;

    while (ok && filter) {
        const size_t size = strcspn(filter, "&");

        ok = add_condition(out, filter, size, &arena, err);
        filter = filter[size] ? filter + size + 1 : NULL;
    }
    return ok;
}

static bool decides_null(const char *test)
{
    test += text_starts(test, "not.") ? strlen("not.") : 0;
    return text_starts(test, "is.") || text_starts(test, "isdistinct.");
}

static bool is_group(const char *name)
{
    static const char *const groups[] = {"or", "and", "not.or", "not.and", NULL};

    return text_index(groups, name) >= 0;
}

/* The end of one member of a group, past any quoted text or list of its own. */
static const char *past_member(const char *at)
{
    bool quoted = false;

    for (int depth = 0; *at && (quoted || depth || !strchr(",)", *at)); at++) {
        quoted ^= *at == '"';
        depth += quoted ? 0 : (strchr("({", *at) != NULL) - (strchr(")}", *at) != NULL);
    }
    return at;
}

static bool tests_null(const char *filter, const char *column, struct arena *arena)
{
    static const char *const forms[] = {".is.null", ".not.is.null", "=not.is.null"};

    for (size_t i = 0; i < LENGTH(forms); i++)
        if (strstr(filter, arena_printf(arena, "%s%s", column, forms[i])))
            return true;
    return false;
}

static const char *undecided_in_group(const char *at, const char *filter, struct arena *arena)
{
    const char *found = NULL;

    while (!found && *at && *at++ != ')') {
        const char *end = past_member(at);
        const char *group = arena_copy(arena, at, strcspn(at, "("));
        const char *column = arena_copy(arena, at, strcspn(at, "."));

        if (is_group(group))
            found = undecided_in_group(at + strlen(group), filter, arena);
        else if (at + strlen(column) < end && !decides_null(at + strlen(column) + 1)
                 && !tests_null(filter, column, arena))
            found = column;
        at = end;
    }
    return found;
}

const char *postgrest_undecided_column(const char *filter, struct arena *arena)
{
    const char *whole = filter ? decode(arena, filter, strlen(filter)) : NULL;
    const char *found = NULL;

    while (!found && filter) {
        const char *condition = filter;
        size_t size = strcspn(filter, "&");

        filter = filter[size] ? filter + size + 1 : NULL;
        text_trim(&condition, &size);
        const size_t name_size = strcspn(condition, "=");
        const char *name = decode(arena, condition, name_size);
        const char *test = decode(arena, condition + name_size + 1, size - name_size - 1);
        if (is_group(name))
            found = undecided_in_group(test, whole, arena);
        else if (!decides_null(test) && !tests_null(whole, name, arena))
            found = name;
    }
    return found;
}
