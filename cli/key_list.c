#include "cli/key_list.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { MOST_KEYS = 100000, LIST_LIMIT = 64 << 20, CHUNK = 65536 };

static const char byte_order_mark[] = "\xEF\xBB\xBF";
static const char no_break_space[] = "\xC2\xA0";

struct key_list_reader {
    struct arena *arena;
    const struct subject_kind *kind;
    struct key_list *list;
    struct set seen;
};

static bool add_key(struct key_list_reader *reader, const char *what, size_t position,
                    struct value text, struct error *err)
{
    const struct subject_kind *kind = reader->kind;
    struct key_list *list = reader->list;
    const char *place = arena_printf(reader->arena, "%s %zu", what, position);
    struct key key;
    const enum key_verdict verdict = key_parse(kind->key_type, text, &key, NULL);

    if (verdict == KEY_NOBODY)
        return error_set(err, ERROR_USAGE, "%s names nobody: it is empty, nil or below 1", place);
    if (verdict == KEY_MALFORMED) {
        error_set(err, ERROR_USAGE, "%s is not a valid %s key", place,
                  key_type_names[kind->key_type]);
        return error_hint(err,
                          "Give one key a line, in UTF-8, with no heading and no other column.");
    }
    if (list->count == MOST_KEYS)
        return error_set(err, ERROR_USAGE, "more than %d keys; split the list", MOST_KEYS);
    const size_t subject = key_set_add(&reader->seen, &key);
    if (subject == list->subject_count)
        *ARENA_PUSH(reader->arena, list->subjects, list->subject_count) =
            (struct subject){kind, key_copy(reader->arena, &key)};
    *ARENA_PUSH(reader->arena, list->keys, list->count) =
        (struct listed_key){place, position, subject};
    return true;
}

/* Takes off what editors and spreadsheets put around a cell. */
static void strip(const char **line, size_t *size)
{
    const char *const paddings[] = {byte_order_mark, no_break_space};

    for (size_t before = 0; before != *size;) {
        before = *size;
        text_trim(line, size);
        for (size_t i = 0; i < LENGTH(paddings); i++) {
            const size_t length = strlen(paddings[i]);

            if (*size >= length && memcmp(*line, paddings[i], length) == 0) {
                *line += length;
                *size -= length;
            }
            if (*size >= length && memcmp(*line + *size - length, paddings[i], length) == 0)
                *size -= length;
        }
    }
}

static bool add_line(struct key_list_reader *reader, size_t number, const char *line, size_t size,
                     struct error *err)
{
    strip(&line, &size);
    const bool quoted = size >= 2 && line[0] == '"' && line[size - 1] == '"';
    bool has_control = false;

    for (size_t i = 0; i < size; i++)
        has_control |= iscntrl((unsigned char)line[i]) != 0;
    /* Almost anything is a text key, so a wrong guess would report an erasure of nobody. */
    if (reader->kind->key_type == KEY_TEXT && (quoted || has_control)) {
        error_set(err, ERROR_USAGE, "line %zu has %s, which may or may not be part of the key",
                  number, quoted ? "quotes around it" : "a tab or control character");
        return error_hint(err, "Remove them, or give this key as an argument.");
    }
    if (quoted) {
        line++;
        size -= 2;
    }
    return !size || add_key(reader, "line", number, value_bytes(VALUE_TEXT, line, size), err);
}

static bool add_lines(struct key_list_reader *reader, const struct buffer *input, struct error *err)
{
    const char *at = buffer_text(input);

    if (strlen(at) != input->size) {
        error_set(err, ERROR_USAGE, "the list of keys is UTF-16 or holds a NUL byte");
        return error_hint(err, "Save it as UTF-8.");
    }
    for (size_t number = 1; *at; number++) {
        const size_t size = strcspn(at, "\r\n");

        if (!add_line(reader, number, at, size, err))
            return false;
        at += size;
        at += text_starts(at, "\r\n") ? 2 : *at != '\0';
    }
    return true;
}

static bool read_stdin(struct key_list_reader *reader, struct error *err)
{
    SCOPED(buffer) input = {0};
    char chunk[CHUNK];
    bool ok = false;

    while (input.size <= LIST_LIMIT && !feof(stdin) && !ferror(stdin))
        buffer_add(&input, chunk, fread(chunk, 1, sizeof chunk, stdin));
    if (ferror(stdin))
        error_set(err, ERROR_USAGE, "could not read the keys: %s", strerror(errno));
    else if (input.size > LIST_LIMIT)
        error_set(err, ERROR_USAGE, "the list of keys is larger than 64 MiB");
    else
        ok = add_lines(reader, &input, err);
    return ok;
}

bool key_list_read(struct invocation *call, struct key_list *list, struct error *err)
{
    struct key_list_reader reader = {.arena = &call->arena, .list = list};
    bool ok = true;

    *list = (struct key_list){0};
    if (!catalog_find_kind(call->catalog, option_value(call, "subject"), &reader.kind, err))
        return false;
    reader.seen = key_set(reader.kind->key_type);
    for (size_t i = 0; ok && i < call->operand_count; i++)
        ok = text_equal(call->operands[i], "-")
                 ? read_stdin(&reader, err)
                 : add_key(&reader, "key", i + 1, value_text(call->operands[i]), err);
    set_free(&reader.seen);
    return ok && (list->count || error_set(err, ERROR_USAGE, "no key was given"));
}
