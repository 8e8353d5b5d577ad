#include "core/evidence/diagnostics.h"

#include "base/log.h"
#include "base/text.h"

void notes_init(struct notes *notes)
{
    *notes = (struct notes){0};
    pthread_mutex_init(&notes->mutex, NULL);
}

void notes_free(struct notes *notes)
{
    pthread_mutex_destroy(&notes->mutex);
    arena_free(&notes->arena);
}

void notes_warn(struct notes *notes, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    size_t i = 0;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&notes->mutex);
    while (i < notes->warning_count && !text_equal(notes->warnings[i], buffer_text(&text)))
        i++;
    if (i == notes->warning_count) {
        log_warning("%s", buffer_text(&text));
        *ARENA_PUSH(&notes->arena, notes->warnings, notes->warning_count) =
            arena_string(&notes->arena, buffer_text(&text));
    }
    pthread_mutex_unlock(&notes->mutex);
    buffer_free(&text);
}

void notes_fail(struct notes *notes, const char *store, const struct error *err)
{
    size_t i = 0;

    pthread_mutex_lock(&notes->mutex);
    while (i < notes->failure_count && !text_equal(notes->failures[i].message, err->message))
        i++;
    if (i == notes->failure_count) {
        log_error(err);
        *ARENA_PUSH(&notes->arena, notes->failures, notes->failure_count) =
            (struct failure){store, error_class(err), arena_string(&notes->arena, err->message)};
    }
    pthread_mutex_unlock(&notes->mutex);
}

void notes_block(struct notes *notes, const char *guard, const char *reason, const char *release)
{
    size_t i = 0;

    pthread_mutex_lock(&notes->mutex);
    while (i < notes->block_count && !text_equal(notes->blocks[i].reason, reason))
        i++;
    if (i == notes->block_count)
        *ARENA_PUSH(&notes->arena, notes->blocks, notes->block_count) = (struct block){
            guard, arena_string(&notes->arena, reason), arena_string(&notes->arena, release)};
    pthread_mutex_unlock(&notes->mutex);
}

void notes_set_aside(struct notes *notes, struct set_aside note, enum error_kind kind)
{
    struct error err;

    error_format(&err, kind, "store \"%s\": %zu subject%s set aside: %s", note.store, note.subjects,
                 note.subjects == 1 ? " was" : "s were", note.cause);
    error_format_hint(&err, "%s", note.remedy);
    notes_fail(notes, note.store, &err);
    pthread_mutex_lock(&notes->mutex);
    note.table = note.table ? arena_string(&notes->arena, note.table) : NULL;
    note.cause = arena_string(&notes->arena, note.cause);
    note.remedy = arena_string(&notes->arena, note.remedy);
    *ARENA_PUSH(&notes->arena, notes->set_aside, notes->set_aside_count) = note;
    pthread_mutex_unlock(&notes->mutex);
}

static void describe_set_aside(const struct notes *notes, cJSON *list)
{
    for (size_t i = 0; i < notes->set_aside_count; i++) {
        const struct set_aside *note = &notes->set_aside[i];
        cJSON *item = json_push_object(list);

        json_add_string(item, "store", note->store);
        json_add_string(item, "table", note->table);
        json_add_string(item, "cause", note->cause);
        json_add_string(item, "remedy", note->remedy);
        json_add_integer(item, "subjects", (int64_t)note->subjects);
    }
}

void notes_to_json(const struct notes *notes, enum notes_use use, cJSON *object)
{
    cJSON *warnings = cJSON_AddArrayToObject(object, "warnings");
    cJSON *errors = cJSON_AddArrayToObject(object, "errors");
    cJSON *blocks = cJSON_AddArrayToObject(object, "blocks");

    if (use == NOTES_FOR_EVIDENCE)
        json_add_integer(object, "uncatalogued", (int64_t)notes->uncatalogued);
    else
        describe_set_aside(notes, cJSON_AddArrayToObject(object, "set_aside"));
    for (size_t i = 0; i < notes->warning_count; i++)
        json_push_string(warnings, notes->warnings[i]);
    for (size_t i = 0; i < notes->failure_count; i++) {
        if (use == NOTES_FOR_RESULT) {
            json_push_string(errors, notes->failures[i].message);
        } else {
            cJSON *error = json_push_object(errors);

            json_add_string(error, "store", notes->failures[i].store);
            json_add_string(error, "class", notes->failures[i].class);
        }
    }
    for (size_t i = 0; i < notes->block_count; i++) {
        cJSON *block = json_push_object(blocks);

        json_add_string(block, "guard", notes->blocks[i].guard);
        json_add_string(block, "reason", notes->blocks[i].reason);
        json_add_string(block, "release", notes->blocks[i].release);
    }
}
