#include "core/recovery.h"

#include "core/access.h"
#include "core/base/clock.h"
#include "core/base/text.h"

#include <stdlib.h>

/* The keys behind an intent's tombstones. */
struct search {
    const struct session *session;
    struct hashes wanted;
    bool *found;
    struct subject *subjects;
    size_t count;
    struct habits *habits;
    struct arena arena;
};

static bool consider(struct search *search, const struct subject *subject)
{
    const struct hash hash = session_hash(search->session, subject);
    const struct hash *match =
        bsearch(&hash, search->wanted.items, search->wanted.count, sizeof hash, hash_compare);

    if (match && !search->found[match - search->wanted.items]) {
        search->found[match - search->wanted.items] = true;
        search->subjects[search->count++] =
            (struct subject){subject->kind, key_copy(&search->arena, &subject->key)};
    }
    return match != NULL;
}

static bool search_page(void *context, const struct target *target, struct values page,
                        struct error *err)
{
    struct search *search = context;
    struct values *unusual = &search->habits[target->index].unusual;
    struct subject subject = {.kind = target->kind};
    enum key_form form = FORM_TEXT;

    (void)err;
    for (size_t i = 0; i < page.count; i++)
        if (key_parse(target->kind->key_type, page.items[i], &subject.key, &form) == KEY_VALID
            && consider(search, &subject) && form == FORM_UNUSUAL)
            *ARENA_PUSH(&search->arena, unusual->items, unusual->count) =
                value_copy(&search->arena, page.items[i]);
    return true;
}

static bool search_store(struct search *search, struct store *store, struct error *err)
{
    for (size_t i = 0; i < store->config->target_count; i++)
        if (target_has_keys(&store->config->targets[i])
            && !store_walk(store, &store->config->targets[i], search_page, search, err))
            return false;
    return true;
}

static bool close_from_count(const struct recovery *recovery, struct store *store,
                             const struct intent *intent, struct search *search, struct error *err)
{
    const int64_t restorable_ms = store->config->restorable_ms;
    struct batch batch;
    struct plan plan;
    struct tally left = {0};
    const struct aftermath aftermath = {
        &batch, &left, NULL, restorable_ms ? clock_now() + restorable_ms / SECOND_MS : 0};

    batch_init(&batch, store->config, search->subjects, search->count, search->habits);
    const bool closed = (!batch.count
                         || (store_plan(store, &batch, &search->arena, &plan, err)
                             && store_count(store, &batch, &plan, &left, err)))
                        && intent_close(intent, recovery->session, &aftermath, NULL, err);
    tally_free(&left);
    batch_free(&batch);
    return closed;
}

static bool close_intent(const struct recovery *recovery, struct store *store,
                         const struct intent *intent, struct error *err)
{
    struct search search = {.session = recovery->session, .wanted = intent->tombstones};
    bool ok = true;

    search.found = ARENA_NEW(&search.arena, bool, search.wanted.count);
    search.subjects = ARENA_NEW(&search.arena, struct subject, search.wanted.count);
    search.habits = ARENA_NEW(&search.arena, struct habits, store->config->target_count);
    for (size_t i = 0; i < recovery->known_count; i++)
        consider(&search, &recovery->known[i]);
    const bool covered = search.count == search.wanted.count;
    if (covered || store->operations->scan)
        ok = (covered || search_store(&search, store, err))
             && close_from_count(recovery, store, intent, &search, err);
    arena_free(&search.arena);
    return ok;
}

struct inquiry {
    const struct recovery *recovery;
    const char *store_name;
    struct store *store;
    bool closes;
    bool any;
};

static bool visit_intent(void *context, const struct entry *entry, const cJSON *body,
                         struct error *err)
{
    struct inquiry *inquiry = context;
    const struct recovery *recovery = inquiry->recovery;
    const bool requested = text_equal(json_string(body, "origin"), origin_names[ORIGIN_REQUEST]);
    struct store *store = inquiry->store;
    struct intent intent;

    if (!text_equal(entry->store, inquiry->store_name)
        || requested != (recovery->custody == CUSTODY_REQUESTS))
        return true;
    inquiry->any = true;
    if (!inquiry->closes)
        return true;
    const bool closed =
        intent_load(&intent, recovery->session, store ? store->config : NULL, entry, body, err)
        && (store ? close_intent(recovery, store, &intent, err)
                  : intent_close(&intent, recovery->session, &(struct aftermath){0}, NULL, err));
    intent_free(&intent);
    return closed;
}

static bool inquire(struct inquiry *inquiry, struct error *err)
{
    struct session *session = inquiry->recovery->session;
    const struct entry_filter open = {.job = session->catalog->job, .open_intents = true};

    return evidence_each(session, open, visit_intent, inquiry, err);
}

bool recovery_needed(const struct recovery *recovery, const struct store_config *config,
                     bool *needed, struct error *err)
{
    struct inquiry inquiry = {.recovery = recovery, .store_name = config->name};
    const bool read = inquire(&inquiry, err);

    *needed = inquiry.any;
    return read;
}

bool recovery_close(const struct recovery *recovery, struct store *store, struct error *err)
{
    return inquire(&(struct inquiry){recovery, store->config->name, store, .closes = true}, err);
}

bool recovery_close_storeless(const struct recovery *recovery, struct error *err)
{
    return inquire(&(struct inquiry){recovery, "", NULL, .closes = true}, err);
}
