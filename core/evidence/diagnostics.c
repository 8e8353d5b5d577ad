#include "core/evidence/diagnostics.h"

#include "base/log.h"
#include "base/text.h"

void diagnostics_init(struct diagnostics *diagnostics)
{
    *diagnostics = (struct diagnostics){0};
    pthread_mutex_init(&diagnostics->mutex, NULL);
}

void diagnostics_free(struct diagnostics *diagnostics)
{
    pthread_mutex_destroy(&diagnostics->mutex);
    arena_free(&diagnostics->arena);
}

bool diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...)
{
    SCOPED(buffer) text = {0};
    size_t i = 0;

    BUFFER_FORMAT(&text, format);
    pthread_mutex_lock(&diagnostics->mutex);
    while (i < diagnostics->warning_count
           && !text_equal(diagnostics->warnings[i], buffer_text(&text)))
        i++;
    const bool fresh = i == diagnostics->warning_count;
    if (fresh) {
        log_warning("%s", buffer_text(&text));
        *ARENA_PUSH(&diagnostics->arena, diagnostics->warnings, diagnostics->warning_count) =
            arena_string(&diagnostics->arena, buffer_text(&text));
    }
    pthread_mutex_unlock(&diagnostics->mutex);
    return fresh;
}

void diagnostics_fail(struct diagnostics *diagnostics, const char *store, const struct error *err)
{
    size_t i = 0;

    pthread_mutex_lock(&diagnostics->mutex);
    while (i < diagnostics->failure_count
           && !text_equal(diagnostics->failures[i].message, err->message))
        i++;
    if (i == diagnostics->failure_count) {
        log_error(err);
        *ARENA_PUSH(&diagnostics->arena, diagnostics->failures, diagnostics->failure_count) =
            (struct noted_error){err->upstream ? NULL : store, error_class(err),
                                 arena_string(&diagnostics->arena, err->message), err->upstream};
    }
    pthread_mutex_unlock(&diagnostics->mutex);
}

void diagnostics_block(struct diagnostics *diagnostics, const char *guard, const char *reason,
                       const char *release)
{
    size_t i = 0;

    pthread_mutex_lock(&diagnostics->mutex);
    while (i < diagnostics->block_count && !text_equal(diagnostics->blocks[i].reason, reason))
        i++;
    if (i == diagnostics->block_count)
        *ARENA_PUSH(&diagnostics->arena, diagnostics->blocks, diagnostics->block_count) =
            (struct block){guard, arena_string(&diagnostics->arena, reason),
                           arena_string(&diagnostics->arena, release)};
    pthread_mutex_unlock(&diagnostics->mutex);
}

void diagnostics_set_aside(struct diagnostics *diagnostics, struct set_aside note,
                           enum error_kind kind)
{
    struct error err;

    error_format(&err, kind, "%s: %zu subject%s set aside: %s", note.title, note.subjects,
                 note.subjects == 1 ? " was" : "s were", note.cause);
    error_format_hint(&err, "%s", note.remedy);
    diagnostics_fail(diagnostics, note.store, &err);
    pthread_mutex_lock(&diagnostics->mutex);
    note.table = note.table ? arena_string(&diagnostics->arena, note.table) : NULL;
    note.cause = arena_string(&diagnostics->arena, note.cause);
    note.remedy = arena_string(&diagnostics->arena, note.remedy);
    *ARENA_PUSH(&diagnostics->arena, diagnostics->set_aside, diagnostics->set_aside_count) = note;
    pthread_mutex_unlock(&diagnostics->mutex);
}

static void describe_set_aside(const struct diagnostics *diagnostics, cJSON *list)
{
    for (size_t i = 0; i < diagnostics->set_aside_count; i++) {
        const struct set_aside *note = &diagnostics->set_aside[i];
        cJSON *item = json_push_object(list);

        json_add_string(item, "store", note->store);
        json_add_string(item, "table", note->table);
        json_add_string(item, "cause", note->cause);
        json_add_string(item, "remedy", note->remedy);
        json_add_integer(item, "subjects", (int64_t)note->subjects);
    }
}

void diagnostics_to_json(const struct diagnostics *diagnostics, enum audience use, cJSON *object)
{
    cJSON *warnings = cJSON_AddArrayToObject(object, "warnings");
    cJSON *errors = cJSON_AddArrayToObject(object, "errors");
    cJSON *blocks = cJSON_AddArrayToObject(object, "blocks");

    if (use == FOR_EVIDENCE)
        json_add_integer(object, "uncatalogued", (int64_t)diagnostics->uncatalogued);
    else
        describe_set_aside(diagnostics, cJSON_AddArrayToObject(object, "set_aside"));
    for (size_t i = 0; i < diagnostics->warning_count; i++)
        json_push_string(warnings, diagnostics->warnings[i]);
    for (size_t i = 0; i < diagnostics->failure_count; i++) {
        if (use == FOR_RESULT) {
            json_push_string(errors, diagnostics->failures[i].message);
        } else {
            cJSON *error = json_push_object(errors);

            json_add_string(error, "store", diagnostics->failures[i].store);
            json_add_string(error, "class", diagnostics->failures[i].class);
            if (diagnostics->failures[i].of_truth)
                json_add_string(error, "cause", "truth");
        }
    }
    for (size_t i = 0; i < diagnostics->block_count; i++) {
        cJSON *block = json_push_object(blocks);

        json_add_string(block, "guard", diagnostics->blocks[i].guard);
        json_add_string(block, "reason", diagnostics->blocks[i].reason);
        json_add_string(block, "release", diagnostics->blocks[i].release);
    }
}
