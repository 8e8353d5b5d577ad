#include "base/text.h"
#include "cli/command.h"
#include "core/erase/erased_filter.h"
#include "core/evidence/evidence.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 4 << 20, LINE_LIMIT = 16 << 20, TREE_TEXT_BYTES = 8 << 10 };
/* A tree can be forty times as large as its text. */
enum { WHOLE_TREE_BYTES = 64 << 10 };
static const size_t no_subject = SIZE_MAX;

struct event {
    size_t end; /* in the block, after the line break */
    size_t key; /* its number in the erased_filter, or no_subject */
};

struct filter {
    struct erased_filter subjects;
    const char *field;
    bool missing_passes;
    char *block;
    size_t size;
    struct event *events;
    size_t count;
    size_t capacity;
    struct arena trees; /* several lines share it, which is faster than freeing each node */
    size_t tree_text;
    long long lines;
    long long dropped;
};

/* A name is a member or, failing that, a path with dots. A repeated member is ambiguous. */
static bool find_field(const cJSON *object, const char *name, const cJSON **field,
                       struct error *err)
{
    const cJSON *parent = NULL;
    const cJSON *member = NULL;
    const size_t step = strcspn(name, ".");

    *field = NULL;
    for (member = cJSON_IsObject(object) ? object->child : NULL; member; member = member->next) {
        const bool whole = text_equal(member->string, name);
        const cJSON **found = whole ? field : &parent;

        if (!whole && !(strlen(member->string) == step && strncmp(member->string, name, step) == 0))
            continue;
        if (*found)
            return error_set(err, ERROR_PERMANENT, "it has the field twice");
        *found = member;
    }
    return *field || !parent || find_field(parent, name + step + 1, field, err);
}

static bool read_key(struct filter *filter, const cJSON *event, bool masked, size_t *number,
                     struct error *err)
{
    const enum key_type type = filter->subjects.kind->key_type;
    const cJSON *field = NULL;
    enum key_verdict verdict = KEY_MALFORMED;
    struct key key;

    if (!cJSON_IsObject(event))
        return error_set(err, ERROR_PERMANENT, "it is not a JSON object");
    if (!find_field(event, filter->field, &field, err))
        return false;
    if (!field && !filter->missing_passes) {
        error_set(err, ERROR_PERMANENT, "it has no field \"%s\"", filter->field);
        return error_hint(err, "If such events belong to nobody, give --allow-missing.");
    }
    if (!field || cJSON_IsNull(field))
        return true;
    if ((cJSON_IsString(field) || (type == KEY_INTEGER && field->valuestring))
        && !(masked && strstr(field->valuestring, JSON_MASK)))
        verdict = key_parse(type, value_text(field->valuestring), &key, NULL);
    if (verdict == KEY_VALID)
        *number = key_set_add(&filter->subjects.keys, &key);
    return verdict != KEY_MALFORMED
           || error_set(err, ERROR_PERMANENT, "its field \"%s\" is not a valid %s key",
                        filter->field, key_type_names[type]);
}

static bool parse_event(struct filter *filter, const char *text, size_t size, cJSON **event,
                        struct error *err)
{
    return size <= WHOLE_TREE_BYTES
               ? json_parse_in(&filter->trees, text, size, event, err)
               : json_parse_path_in(&filter->trees, text, size, filter->field, event, err);
}

/* The other fields may hold anything that JSON allows. */
static bool judge_event(struct filter *filter, const char *text, size_t size, size_t *number,
                        struct error *err)
{
    cJSON *event = NULL;

    if (parse_event(filter, text, size, &event, err))
        return read_key(filter, event, false, number, err);
    char *masked = arena_copy(&filter->trees, text, size);
    json_mask_unreadable(masked);
    return parse_event(filter, masked, size, &event, err)
               ? read_key(filter, event, true, number, err)
               : error_set(err, ERROR_PERMANENT,
                           "it is not valid JSON in UTF-8, or nests more than %d deep",
                           CJSON_NESTING_LIMIT);
}

/* `line` has room for a NUL after it. */
static bool read_event(struct filter *filter, char *line, size_t size, size_t *number,
                       struct error *err)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const char after = line[size];

    filter->tree_text += size;
    if (filter->tree_text > TREE_TEXT_BYTES) {
        arena_free(&filter->trees);
        filter->tree_text = size;
    }
    line[size] = '\0';
    const size_t mark = text_starts(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
    const bool blank = mark + strspn(line + mark, " \t\r\n") == size;
    *number = no_subject;
    const bool judged = blank || judge_event(filter, line + mark, size - mark, number, err);
    line[size] = after;
    return judged;
}

/* Reads the block's whole lines, up to the first that cannot be judged. */
static bool read_events(struct filter *filter, bool last, struct error *err)
{
    filter->count = 0;
    for (size_t start = 0; start < filter->size;) {
        const char *line_break = memchr(filter->block + start, '\n', filter->size - start);
        const size_t end = line_break ? (size_t)(line_break - filter->block) + 1 : filter->size;
        size_t key = no_subject;

        if (end - start > LINE_LIMIT)
            return error_set(err, ERROR_PERMANENT, "it is longer than 16 MiB");
        if (!line_break && !last)
            break;
        if (!read_event(filter, filter->block + start, end - start, &key, err))
            return false;
        filter->events = memory_reserve(filter->events, &filter->capacity, filter->count + 1,
                                        sizeof *filter->events);
        filter->events[filter->count++] = (struct event){end, key};
        start = end;
    }
    return true;
}

static bool pass_events(struct filter *filter, struct error *err)
{
    size_t start = 0;

    if (!erased_filter_judge(&filter->subjects, err))
        return error_context(err, "stopped before line %lld", filter->lines + 1);
    for (size_t i = 0; i < filter->count; i++) {
        const struct event *event = &filter->events[i];

        if (event->key != no_subject && bits_has(&filter->subjects.erased, event->key))
            filter->dropped++;
        else
            fwrite(filter->block + start, 1, event->end - start, stdout);
        start = event->end;
    }
    filter->lines += (long long)filter->count;
    filter->size -= start;
    memmove(filter->block, filter->block + start, filter->size);
    erased_filter_trim(&filter->subjects);
    return fflush(stdout) == 0
           || error_set(err, ERROR_PERMANENT, "could not write the events: %s", strerror(errno));
}

static bool copy_events(struct filter *filter, struct error *err)
{
    while (!feof(stdin)) {
        struct error bad_line = {0};

        filter->size += fread(filter->block + filter->size, 1, BLOCK_BYTES, stdin);
        if (ferror(stdin))
            return error_set(err, ERROR_PERMANENT, "could not read the events: %s",
                             strerror(errno));
        const bool judged = read_events(filter, feof(stdin), &bad_line);
        if (!pass_events(filter, err))
            return false;
        if (!judged) {
            *err = bad_line;
            return error_context(err, "cannot judge line %lld", filter->lines + 1);
        }
    }
    log_detail("dropped %lld of %lld lines", filter->dropped, filter->lines);
    return true;
}

static bool filter_events(struct invocation *call, struct error *err)
{
    struct filter filter = {.field = option_value(call, "field"),
                            .missing_passes = option_given(call, "allow-missing")};

    if (!filter.field)
        return error_set(err, ERROR_USAGE, "\"filter\" needs --field NAME");
    if (!catalog_find_kind(call->catalog, option_value(call, "subject"), &filter.subjects.kind,
                           err))
        return false;
    filter.subjects.keys = key_set(filter.subjects.kind->key_type);
    /* Only the part that long lines touch becomes resident. */
    filter.block = memory_zeroed(LINE_LIMIT + BLOCK_BYTES + 1, 1);
    bool ok =
        invocation_open_ledger(call, ACCESS_READ, err) && evidence_read_head(call->session, err);
    if (ok && call->session->lost)
        ok = error_set(err, ERROR_BLOCKED, "%s", session_lost_reason)
             || error_hint(err, "%s", session_lost_release);
    if (ok && !call->session->head_seq)
        log_warning("the ledger is empty or missing, so no event will be dropped");
    filter.subjects.session = call->session;
    filter.subjects.checker = absence_new(call->catalog, filter.subjects.kind);
    ok = ok && copy_events(&filter, err);
    absence_free(filter.subjects.checker);
    erased_filter_free(&filter.subjects);
    arena_free(&filter.trees);
    free(filter.events);
    free(filter.block);
    return ok;
}

static const struct command_option options[] = {
    {"subject", "KIND", "the kind of subject, if the catalog has several", 0, false},
    {"field", "NAME", "the field that holds the key; dots lead into nested objects", 0, false},
    {"allow-missing", NULL, "pass events that lack the field", 0, false},
    {0},
};

const struct command filter_command = {
    .name = "filter",
    .summary = "Copy JSON Lines from stdin, without the events of erased subjects.",
    .options = options,
    .run = filter_events,
};
