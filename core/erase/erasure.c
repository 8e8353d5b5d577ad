#include "core/erase/erasure.h"

#include "base/text.h"
#include "core/ports/store_calls.h"

void erasure_free(struct erasure *erasure)
{
    arena_free(&erasure->arena);
}

bool erasure_confirms(const struct erasure *erasure, const struct subject_kind *kind)
{
    return erasure->confirmation == CONFIRM_ALL
           || (erasure->confirmation == CONFIRM_INTEGER_KEYS && kind->key_type == KEY_INTEGER);
}

const struct cause *erasure_cause(const struct erasure *erasure, size_t number)
{
    return &erasure->causes[erasure->first_causes[number] - 1];
}

bool erasure_note_set_aside(const struct erasure *erasure, bool with_waiting)
{
    const struct store_config *config = erasure->store->config;
    bool any = false;

    for (const struct cause *cause = erasure->causes;
         cause < erasure->causes + erasure->cause_count; cause++) {
        if (cause->guard || (cause->waits && !with_waiting))
            continue;
        diagnostics_set_aside(&erasure->session->diagnostics,
                              (struct set_aside){config->name, config->title, cause->table,
                                                 cause->reason, cause->remedy, cause->subjects},
                              cause->kind);
        any = true;
    }
    return any;
}

bool erasure_wipe(struct session *session, struct store *store)
{
    struct error err = {0};

    if (store_wipe(store, &err))
        return true;
    diagnostics_warn(&session->diagnostics, "%s: %s%s%s", store->config->title, err.message,
                     err.hint[0] ? ". " : "", err.hint);
    return false;
}

bool erasure_remains_error(const struct store_config *config, size_t subjects, struct error *err)
{
    error_set(err, ERROR_BUSY, "%s: %zu subject%s still had rows %s", config->title, subjects,
              text_plural((long long)subjects),
              config->confirm_within_ms ? "when \"confirm_within\" had passed: it is overdue"
                                        : "after the erasure");
    if (config->confirm_within_ms)
        return error_hint(err, "Ask the provider. Each run now sends the erasure again.");
    return error_hint(err, "Run again. If they stay, look for a trigger that keeps them, a writer "
                           "that adds them, or a service that is slow to confirm.");
}
