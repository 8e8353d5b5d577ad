#include "core/erase/recovery.h"

#include "core/access.h"
#include "core/base/clock.h"
#include "core/base/text.h"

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
    const struct hash *match = hashes_find(search->wanted, &hash);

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

/* Which of an intent's subjects it cannot be credited with. */
struct rivalry {
    struct ledger *ledger;
    const struct intent *intent;
    bool *missed; /* by tombstone */
    bool overtaken;
};

static void miss(struct rivalry *rivalry, const struct hash *match)
{
    if (match)
        rivalry->missed[match - rivalry->intent->tombstones.items] = true;
}

static bool visit_later_outcome(void *context, const struct entry *entry, const cJSON *body,
                                struct error *err)
{
    struct rivalry *rivalry = context;
    struct ledger *ledger = rivalry->ledger;
    struct arena arena = {0};
    struct hashes buried = {0};
    struct hashes survivors = {0};

    (void)body;
    if (!text_equal(entry->store, rivalry->intent->config->name))
        return true;
    const bool read = ledger->operations->attached(ledger, entry->closes, &arena, &buried, err)
                      && ledger->operations->attached(ledger, entry->seq, &arena, &survivors, err);
    for (size_t i = 0; read && i < buried.count; i++) {
        const struct hash *match = hashes_find(rivalry->intent->tombstones, &buried.items[i]);

        if (match && !hashes_find(survivors, match)) {
            rivalry->overtaken = true;
            miss(rivalry, match);
        }
    }
    arena_free(&arena);
    return read;
}

/* Since the kill, a request may have erased and counted a sweep's subjects, or the other way round.
 * If all the rest still have rows, the interrupted batch did nothing. */
static bool find_whether_undone(struct session *session, const struct intent *intent,
                                struct aftermath *aftermath, struct arena *arena, struct error *err)
{
    const struct batch *batch = aftermath->batch;
    const bool *with_rows = subjects_with_rows(batch, aftermath->left, arena);
    const struct entry_filter later = {
        .job = session->catalog->job, .kind = "outcome", .after_seq = intent->seq};
    struct rivalry rivalry = {.ledger = session->ledger,
                              .intent = intent,
                              .missed = ARENA_NEW(arena, bool, intent->tombstones.count)};

    if (!evidence_each(session, later, visit_later_outcome, &rivalry, err))
        return false;
    for (size_t i = 0; i < batch->count; i++) {
        const struct hash hash = session_hash(session, &batch->subjects[i]);

        miss(&rivalry, with_rows[i] ? hashes_find(intent->tombstones, &hash) : NULL);
    }
    aftermath->undone = rivalry.overtaken;
    for (size_t i = 0; i < intent->tombstones.count; i++)
        aftermath->undone &= rivalry.missed[i];
    return true;
}

static bool close_from_count(const struct recovery *recovery, struct store *store,
                             const struct intent *intent, struct search *search, struct error *err)
{
    struct batch batch;
    struct plan plan;
    struct tally left = {0};
    struct aftermath aftermath = {&batch, &left, .restorable_until = store_restorable_until(store)};

    batch_init(&batch, store->config, search->subjects, search->count, search->habits);
    const bool closed =
        (!batch.count
         || (store_plan(store, &batch, &search->arena, &plan, err)
             && store_count(store, &batch, &plan, &left, err)))
        && find_whether_undone(recovery->session, intent, &aftermath, &search->arena, err)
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
