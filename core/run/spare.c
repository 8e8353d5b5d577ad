#include "core/run/steps.h"

#include "base/text.h"
#include "core/absence/absence.h"
#include "core/erase/parent_ids.h"
#include "core/erase/sent.h"
#include "core/ports/id.h"
#include "core/request/request.h"
#include "core/run/grace.h"

/* Such a subject is no orphan yet, and would otherwise hold up the night. */
static bool awaits_review(const struct run *run, const struct kind_run *kind, size_t number)
{
    FOR_EACH_STORE_RUN (store, run)
        for (size_t i = 0; i < store->config->target_count; i++)
            if (store->config->targets[i].review
                && target_lists(&store->config->targets[i], kind->kind)
                && bits_has(&store->targets[i].seen, number))
                return !bits_has(&kind->erasable, number);
    return false;
}

static bool spare_held(struct run *run, struct error *err)
{
    const struct held_subjects *held = &run->readers.held;
    size_t number = 0;

    if (!holds_refresh(run->session, &run->readers.held, err))
        return false;
    for (size_t i = 0; i < held->count; i++) {
        struct kind_run *kind = &run->kinds[held->items[i].kind->number];

        if (!key_set_find(&kind->keys, &held->items[i].key, &number))
            continue;
        run->spared[FATE_LEGAL_HOLD] += awaits_review(run, kind, number);
        run_spare(run, kind, number, FATE_LEGAL_HOLD);
    }
    /* Their keys may be spelt as only this walk has shown. */
    FOR_EACH_STORE_RUN (store, run)
        for (size_t i = 0; i < store->config->target_count; i++)
            if (store->targets[i].forms & FORM_BIT(FORM_UNUSUAL))
                job_state_set(&run->job_state, JOB_UNUSUAL,
                              target_id(&store->config->targets[i]).text, "");
    return true;
}

static void spare_kept(struct run *run, struct kind_run *kind)
{
    const struct set *keep = &kind->kind->keep;
    size_t number = 0;

    for (size_t i = 0; i < keep->count; i++) {
        const struct key key = key_set_member(keep, kind->kind->key_type, i);

        if (key_set_find(&kind->keys, &key, &number))
            run_spare(run, kind, number, FATE_KEPT);
    }
}

/* Where a child refers to the accounts, its dangling value is the subject's key. */
static void spare_dangling(struct run *run, struct kind_run *kind, const struct set *waiting)
{
    for (size_t i = 0; waiting->count && i < kind->keys.count; i++) {
        SCOPED(arena) arena = {0};
        const struct subject value = run_subject(kind, i);
        struct subject subject;

        if (target_id_is_key(kind->kind->dangling, id_from_key(&value.key, &arena), &subject.kind,
                             &subject.key)
            && subject_index_find(waiting, &subject, NULL))
            run_spare(run, kind, i, FATE_REQUESTED);
    }
}

bool spare_requested(struct run *run, struct error *err)
{
    struct session *session = run->session;
    SCOPED(arena) arena = {0};
    SCOPED(set) waiting = {0};
    struct requests requests = {0};
    const bool read = session_requests(session, OPEN_REQUESTS, &arena, &requests, err);

    for (size_t i = 0; read && i < requests.count; i++) {
        struct subject subject;
        size_t number = 0;

        if (request_is_due(&requests.items[i])
            || !request_subject(session->catalog, &requests.items[i], &subject))
            continue;
        subject_index_add(&waiting, &subject);
        if (key_set_find(&run->kinds[subject.kind->number].keys, &subject.key, &number))
            run_spare(run, &run->kinds[subject.kind->number], number, FATE_REQUESTED);
    }
    for (size_t k = session->catalog->kind_count; k < session->catalog->swept_kind_count; k++)
        spare_dangling(run, &run->kinds[k], &waiting);
    return read;
}

/* Such a subject may have no key left in any table. It passed the guards on an earlier night. */
static void take_up(struct run *run, struct store_run *store, const struct subject *subject)
{
    struct kind_run *kind = subject->kind ? &run->kinds[subject->kind->number] : NULL;

    if (kind && !kind->failed)
        bits_add(&store->unverified[subject->kind->number],
                 key_set_add(&kind->keys, &subject->key));
}

/* A request looks after its own. */
static bool add_sent(struct run *run, struct store_run *store, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(set) requested = {0};
    SCOPED(sent_erasures) sent = {0};
    struct requests open = {0};
    struct subject subject;

    if (!sent_load(run->session, store->config, &sent, err)
        || (sent.names.count && !session_requests(run->session, OPEN_REQUESTS, &arena, &open, err)))
        return false;
    for (size_t i = 0; i < open.count; i++)
        if (request_subject(run->session->catalog, &open.items[i], &subject))
            subject_index_add(&requested, &subject);
    for (size_t i = 0; i < sent.names.count; i++)
        if (sent_subject(run->session, &sent.items[i], &arena, &subject)
            && !subject_index_find(&requested, &subject, NULL))
            take_up(run, store, &subject);
    return true;
}

static bool add_unverified(struct run *run, struct store_run *store, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct parent_ids kept = {0};

    if (!parent_ids_load(run->session, store->config, &arena, &kept, err))
        return false;
    for (size_t r = 0; r < kept.count; r++)
        for (size_t i = 0; i < kept.records[r].subject_count; i++)
            take_up(run, store, &kept.records[r].subjects[i].subject);
    return add_sent(run, store, err);
}

bool spare_subjects(struct run *run, struct error *err)
{
    const size_t kind_count = run->session->catalog->swept_kind_count;

    FOR_EACH_STORE_RUN (store, run)
        if (store->chosen && !store->failed && !add_unverified(run, store, err))
            run_fail_store(run, store, err);
    if (!spare_held(run, err))
        return false;
    for (size_t k = 0; k < kind_count; k++)
        spare_kept(run, &run->kinds[k]);
    if (!spare_requested(run, err))
        return false;
    for (size_t k = 0; run->options.origin == ORIGIN_SWEEP && k < kind_count; k++)
        if (!grace_spare(run, &run->kinds[k], err))
            return false;
    return true;
}

static bool spare_living(struct run *run, struct kind_run *kind, struct error *err)
{
    const size_t count = kind->keys.count;
    SCOPED(arena) arena = {0};
    struct key *keys = ARENA_NEW(&arena, struct key, count);
    enum presence *presences = ARENA_NEW(&arena, enum presence, count);

    for (size_t i = 0; i < count; i++)
        keys[i] = run_subject(kind, i).key;
    const bool asked =
        absence_confirm(checkers_get(&run->checkers, kind->kind), keys, count, presences, err);
    for (size_t i = 0; asked && i < count; i++)
        if (presences[i] != PRESENCE_ABSENT && run_is_orphan(kind, i))
            run_spare(run, kind, i, FATE_ALIVE);
    return asked;
}

bool spare_revived(struct run *run, struct error *err)
{
    for (size_t k = 0; k < run->session->catalog->kind_count; k++) {
        struct kind_run *kind = &run->kinds[k];
        const int64_t before = run->spared[FATE_ALIVE];

        if (run->options.living && kind->kind->key_type != KEY_INTEGER)
            continue;
        if (!spare_living(run, kind, err)) {
            run_fail_kind(run, kind, err);
            run_forget_keys(run, kind);
        }
        const long long alive = run->spared[FATE_ALIVE] - before;
        if (alive)
            diagnostics_block(
                &run->session->diagnostics, "alive",
                arena_printf(&run->session->arena,
                             "%lld erased subject%s of the kind \"%s\" %s alive again", alive,
                             text_plural(alive), kind->kind->name, alive == 1 ? "is" : "are"),
                kind->kind->key_type == KEY_INTEGER
                    ? "An integer key may belong to a new person now. For each one that the "
                      "restore brought back: orphan-sweep erase --living KEY"
                    : "If the restore brought them back: orphan-sweep replay --living");
    }
    return true;
}
