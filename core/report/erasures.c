#include "core/report/erasures.h"

#include "base/text.h"
#include "core/erase/sent.h"
#include "core/evidence/evidence.h"
#include "core/request/receipt.h"

#include <stdlib.h>
#include <string.h>

static int compare_batches(const void *a, const void *b)
{
    const struct past_erasure *one = a;
    const struct past_erasure *other = b;

    if (one->subject != other->subject)
        return one->subject < other->subject ? -1 : 1;
    return (one->outcome > other->outcome) - (one->outcome < other->outcome);
}

static bool read_outcome(struct erasure_history *history, int64_t seq, struct error *err)
{
    const struct entry_filter filter = {.after_seq = seq - 1, .limit = 1};
    const size_t known = history->outcomes.count;
    SCOPED(arena) arena = {0};
    struct entries entries = {0};
    cJSON *body = NULL;

    if (set_add(&history->outcomes, &seq, sizeof seq) < known)
        return true;
    if (!session_entries(history->session, filter, &arena, &entries, err)
        || (entries.count && !evidence_parse(entries.items, &arena, &body, err)))
        return false;
    const char *until = json_string(body, "restorable_until");
    history->origins[known] = origin_names[evidence_origin(body)];
    history->copies_until[known] = until ? arena_string(&history->arena, until) : NULL;
    return true;
}

/* Neither leaves a tombstone. */
static bool read_begun(struct erasure_history *history, const struct subject *subjects,
                       struct error *err)
{
    const struct catalog *catalog = history->session->catalog;
    const size_t count = history->subjects.count;
    SCOPED(arena) arena = {0};
    struct requests requests;

    if (!filing_read(history->session, subjects, count, &arena, &requests, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        cJSON *receipt = receipt_open(&requests.items[i]);

        if (json_flag(receipt, "frozen") && json_integer(receipt, "rows")
            && request_state(&requests.items[i]) != REQUEST_VERIFIED)
            bits_add(&history->frozen, i);
        cJSON_Delete(receipt);
    }
    for (const struct store_config *store = catalog->stores;
         store < catalog->stores + catalog->store_count; store++) {
        SCOPED(sent_erasures) sent = {0};

        if (!sent_load(history->session, store, &sent, err))
            return false;
        for (size_t i = 0; sent.names.count && i < count; i++)
            if (sent_find(&sent, history->session, store, &subjects[i]))
                bits_add(&history->sent, i);
    }
    return true;
}

bool erasure_history_read(struct erasure_history *history, struct session *session,
                          const struct subject *subjects, size_t count, struct error *err)
{
    struct past_erasures *batches = &history->batches;

    *history = (struct erasure_history){.session = session};
    history->subjects = (struct hashes){ARENA_NEW(&history->arena, struct hash, count), count};
    for (size_t i = 0; i < count; i++)
        history->subjects.items[i] = session_hash(session, &subjects[i]);
    if (!session_erasures(session, history->subjects, &history->arena, batches, err))
        return false;
    if (batches->count)
        qsort(batches->items, batches->count, sizeof *batches->items, compare_batches);
    history->origins = ARENA_NEW(&history->arena, const char *, batches->count);
    history->copies_until = ARENA_NEW(&history->arena, const char *, batches->count);
    for (size_t i = 0; i < batches->count; i++)
        if (!read_outcome(history, batches->items[i].outcome, err))
            return false;
    return read_begun(history, subjects, err);
}

void erasure_history_free(struct erasure_history *history)
{
    set_free(&history->outcomes);
    bits_free(&history->frozen);
    bits_free(&history->sent);
    arena_free(&history->arena);
}

static size_t first_batch_of(struct past_erasures batches, size_t subject)
{
    size_t first = 0;

    for (size_t end = batches.count; first < end;) {
        const size_t middle = (first + end) / 2;

        if (batches.items[middle].subject < subject)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* One run may serve the subject's request and then sweep it. */
static cJSON *erasure_of(const struct erasure_history *history, const struct past_erasure *batch,
                         const char *origin, cJSON *erasures)
{
    SCOPED(arena) arena = {0};

    for (cJSON *known = erasures->child; known; known = known->next)
        if (text_equal(json_string(known, "run"), batch->run)
            && text_equal(json_string(known, "origin"), origin))
            return known;
    cJSON *erasure = json_push_object(erasures);
    json_add_string(erasure, "origin", origin);
    json_add_string(erasure, "run", batch->run);
    json_add_string(erasure, "request",
                    origin == origin_names[ORIGIN_REQUEST]
                        ? filing_id(history->session, batch->job,
                                    history->subjects.items[batch->subject], &arena)
                        : NULL);
    json_add_string(erasure, "restorable_until", NULL);
    if (batch->undone_at)
        json_add_instant(erasure, "undone_at", batch->undone_at);
    return erasure;
}

void erasure_history_add(const struct erasure_history *history, size_t subject, cJSON *object)
{
    const struct past_erasures batches = history->batches;
    cJSON *erasures = cJSON_CreateArray();
    int64_t last = 0;

    for (size_t i = first_batch_of(batches, subject);
         i < batches.count && batches.items[i].subject == subject; i++) {
        const struct past_erasure *batch = &batches.items[i];
        size_t number = 0;

        set_find(&history->outcomes, &batch->outcome, sizeof batch->outcome, &number);
        cJSON *erasure = erasure_of(history, batch, history->origins[number], erasures);
        const char *until = history->copies_until[number];
        const char *so_far = json_string(erasure, "restorable_until");
        if (until && (!so_far || strcmp(until, so_far) > 0))
            json_set_string(erasure, "restorable_until", until);
        json_push_once(json_list(erasure, "stores"), *batch->store ? batch->store : NULL);
        json_set(erasure, "at", NULL);
        json_add_instant(erasure, "at", batch->at);
        last = batch->at;
    }
    json_add_instant(object, "erased_at", last);
    cJSON_AddItemToObject(object, "erasures", erasures);
    cJSON_AddBoolToObject(object, "frozen", bits_has(&history->frozen, subject));
    cJSON_AddBoolToObject(object, "at_provider", bits_has(&history->sent, subject));
}
