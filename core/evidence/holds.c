#include "core/evidence/holds.h"

#include "base/clock.h"
#include "base/stop.h"
#include "base/text.h"
#include "core/evidence/lease.h"

#include <stdio.h>
#include <string.h>

enum { ID_DIGITS = 20, PATIENCE_MS = 10 * SECOND_MS, LOOK_EVERY_MS = 50 };

static const char revision_fact[] = "holds";

static bool has_run_out(const struct legal_hold *hold)
{
    return hold->ends_at && hold->ends_at <= clock_now();
}

static bool read_holds(const struct session *session, bool run_out, struct arena *arena,
                       struct legal_holds *holds, struct error *err)
{
    size_t kept = 0;

    if (!session_holds(session, arena, holds, err))
        return false;
    for (size_t i = 0; i < holds->count; i++)
        if (has_run_out(&holds->items[i]) == run_out)
            holds->items[kept++] = holds->items[i];
    holds->count = kept;
    return true;
}

bool holds_in_force(const struct session *session, struct arena *arena, struct legal_holds *holds,
                    struct error *err)
{
    return read_holds(session, false, arena, holds, err);
}

static bool read_revision(struct session *session, struct hash_text *revision, struct error *err)
{
    const char *text = NULL;
    const bool read = session_fact(session, revision_fact, &text, err);

    snprintf(revision->text, sizeof revision->text, "%s", text ? text : "");
    return read;
}

bool holds_have_changed(struct session *session, const struct held_subjects *held, bool *changed,
                        struct error *err)
{
    struct hash_text revision;
    const bool read = read_revision(session, &revision, err);

    *changed = !held->read || !text_equal(revision.text, held->revision.text);
    return read;
}

/* Another job's hold may well be on a kind that this one does not have. */
static bool add_subject(struct session *session, const struct legal_hold *hold,
                        struct held_subjects *held, struct error *err)
{
    const char *key = session_unseal(session, hold->id, hold->sealed_key, &held->arena);
    struct subject subject;

    if (subject_from_text(session->catalog, hold->kind, key, &subject)) {
        if (subject_index_add(&held->index, &subject) == held->count)
            *ARENA_PUSH(&held->arena, held->items, held->count) = subject;
        return true;
    }
    if (key && !text_equal(hold->job, session->catalog->job))
        return true;
    error_format(err, ERROR_BLOCKED, "legal hold %s cannot be obeyed: %s", hold->id,
                 key ? arena_printf(&held->arena,
                                    "the catalog no longer has its kind of key, \"%s\"", hold->kind)
                     : "its key is damaged");
    error_format_hint(err, "Place it again.%s",
                      key ? " Then lift this one, with the catalog as it was." : "");
    diagnostics_block(&session->diagnostics, "legal_hold", err->message, err->hint);
    return false;
}

bool holds_refresh(struct session *session, struct held_subjects *held, struct error *err)
{
    struct legal_holds holds = {0};
    struct hash_text revision;

    if (!read_revision(session, &revision, err))
        return false;
    if (held->read && text_equal(revision.text, held->revision.text))
        return true;
    held_subjects_free(held);
    if (!holds_in_force(session, &held->arena, &holds, err))
        return false;
    for (size_t i = 0; i < holds.count; i++)
        if (!add_subject(session, &holds.items[i], held, err))
            return false;
    held->revision = revision;
    held->read = true;
    return true;
}

bool holds_cover(const struct held_subjects *held, const struct subject *subject)
{
    return held->count && subject_index_find(&held->index, subject, NULL);
}

void held_subjects_free(struct held_subjects *held)
{
    set_free(&held->index);
    arena_free(&held->arena);
    *held = (struct held_subjects){0};
}

void hold_to_json(const struct legal_hold *hold, cJSON *object)
{
    json_add_string(object, "hold", hold->id);
    json_add_string(object, "subject", hold->kind);
    json_add_string(object, "reason", hold->reason);
    json_add_instant(object, "placed_at", hold->placed_at);
    json_add_string(object, "placed_by", hold->actor);
    json_add_instant(object, "ends_at", hold->ends_at);
}

static bool record(struct session *session, const char *state, struct ledger_change change,
                   bool *conflict, struct error *err)
{
    const struct legal_holds holds =
        change.placed_holds.count ? change.placed_holds : change.ended_holds;
    cJSON *body = cJSON_CreateObject();
    struct hash chance;

    hash_random(&chance, sizeof chance);
    const struct hash_text revision = hash_to_text(&chance);
    change.facts = &(struct fact){revision_fact, revision.text};
    change.fact_count = 1;
    json_add_string(body, "actor", session->actor);
    cJSON *list = cJSON_AddArrayToObject(body, "holds");
    for (size_t i = 0; i < holds.count; i++)
        hold_to_json(&holds.items[i], json_push_object(list));
    return evidence_append(session, &(struct entry){.kind = "hold", .state = state}, body, change,
                           conflict, err);
}

static struct legal_hold new_hold(const struct session *session, const struct subject *subject,
                                  const char *reason, struct arena *arena)
{
    const struct hash tombstone = session_hash(session, subject);
    const struct hash hash = hasher_hash(session->hasher, arena_printf(arena, "\nhold\n%s", reason),
                                         &tombstone, sizeof tombstone);
    const char *id = arena_printf(arena, "hold-%.*s", ID_DIGITS, hash_to_text(&hash).text);
    struct key_text key;

    key_to_text(&subject->key, &key);
    return (struct legal_hold){.id = id,
                               .subject = arena_string(arena, hash_to_text(&tombstone).text),
                               .job = session->catalog->job,
                               .kind = subject->kind->name,
                               .sealed_key = session_seal(session, id, key.text, arena),
                               .reason = reason,
                               .actor = session->actor,
                               .placed_at = clock_now()};
}

bool holds_place(struct session *session, const struct subject *subjects, size_t count,
                 const char *reason, int64_t duration_ms, struct error *err)
{
    SCOPED(arena) arena = {0};
    const struct legal_holds holds = {ARENA_NEW(&arena, struct legal_hold, count), count};
    int64_t start = 0;

    /* A slow clock must not cut the hold short. */
    if (!holds_end_expired(session, err)
        || (duration_ms && !evidence_ahead_of_clock(session, &start, err)))
        return false;
    start = MAX(start, clock_now());
    for (size_t i = 0; i < count; i++) {
        holds.items[i] = new_hold(session, &subjects[i], reason, &arena);
        if (duration_ms)
            holds.items[i].ends_at = start + (duration_ms + SECOND_MS - 1) / SECOND_MS;
    }
    return record(session, "placed", (struct ledger_change){.placed_holds = holds}, NULL, err);
}

bool holds_end(struct session *session, struct legal_holds holds, const char *state, bool *conflict,
               struct error *err)
{
    return record(session, state, (struct ledger_change){.ended_holds = holds}, conflict, err);
}

bool holds_end_expired(struct session *session, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct legal_holds expired = {0};

    return read_holds(session, true, &arena, &expired, err)
           && (!expired.count || holds_end(session, expired, "expired", &(bool){false}, err));
}

struct batch_watch {
    const struct session *session;
    size_t under_way;
};

static bool watch_intent(void *context, const struct entry *entry, const cJSON *body,
                         struct error *err)
{
    struct batch_watch *watch = context;
    bool held = false;
    const bool read = lease_is_still_held(watch->session, entry, body, &held, err);

    watch->under_way += held;
    return read;
}

bool holds_await_batches(struct session *session, size_t *under_way, struct error *err)
{
    const struct entry_filter earlier = {.open_intents = true, .before_seq = session->head_seq};
    const int64_t start = clock_elapsed_ms();

    for (;;) {
        struct batch_watch watch = {session, 0};

        if (!evidence_each(session, earlier, watch_intent, &watch, err))
            return false;
        *under_way = watch.under_way;
        if (!*under_way || clock_elapsed_ms() - start >= PATIENCE_MS)
            return true;
        if (!stop_sleep(LOOK_EVERY_MS, err))
            return false;
    }
}
