#include "core/absence/checker.h"

#include "base/bits.h"
#include "base/retry.h"
#include "base/stop.h"
#include "base/thread.h"

#include <stdlib.h>

/* Fewer keys than this are not worth a connection of their own. */
enum { LEAST_SHARE = 150 };

/* Asking about one key in every spelling costs about as much as listing this many. */
enum { LISTED_KEYS_PER_ASKED = 50 };

struct share {
    struct oracle *oracle;
    struct question question;
    const struct key *keys;
    size_t count;
    enum presence *presences;
    pthread_t thread;
    bool answered;
    struct error err;
};

static void *pose_share(void *argument)
{
    struct share *share = argument;

    share->answered = oracle_pose(share->oracle, share->question, share->keys, share->count,
                                  share->presences, &share->err);
    return NULL;
}

static bool pose_widely(struct oracle *oracle, struct question question, const struct key *keys,
                        size_t count, enum presence *presences, struct error *err)
{
    const size_t width = MIN(oracle_concurrency(oracle), count / LEAST_SHARE + 1);
    struct share *shares = memory_zeroed(width, sizeof *shares);
    bool answered = true;

    for (size_t i = 0; i < width; i++) {
        const size_t first = count * i / width;

        shares[i] = (struct share){.oracle = oracle,
                                   .question = question,
                                   .keys = keys + first,
                                   .count = count * (i + 1) / width - first};
        shares[i].presences = presences + first;
        if (i)
            shares[i].thread = thread_start(pose_share, &shares[i]);
    }
    pose_share(&shares[0]);
    for (size_t i = 0; i < width; i++) {
        if (i)
            pthread_join(shares[i].thread, NULL);
        if (answered && !shares[i].answered)
            *err = shares[i].err;
        answered &= shares[i].answered;
    }
    free(shares);
    return answered;
}

/* Some drivers bind a string as a blob. Its owner is alive, and only a listing finds them. */
static bool read_listed(enum key_type type, struct value value, struct key *key,
                        enum key_form *form)
{
    if (key_parse(type, value, key, form) == KEY_VALID)
        return true;
    *form = FORM_UNUSUAL;
    return value.type == VALUE_BLOB
           && key_parse(type, value_bytes(VALUE_TEXT, value.bytes, value.size), key, NULL)
                  == KEY_VALID;
}

static void review_page(struct oracle *oracle, struct values page, const struct set *keys,
                        struct bits *living)
{
    enum key_form form = FORM_TEXT;
    struct key key;
    size_t number = 0;

    for (size_t i = 0; i < page.count; i++) {
        if (!read_listed(oracle->kind->key_type, page.items[i], &key, &form))
            continue;
        oracle->listed_forms |= FORM_BIT(form);
        if (key_set_find(keys, &key, &number))
            bits_add(living, number);
    }
}

static bool review_by_listing(struct oracle *oracle, struct truth *truth, const struct set *keys,
                              struct bits *living, struct error *err)
{
    struct retry retry = {.left = oracle_retries(oracle)};
    struct cursor cursor = {0};
    size_t listed = 0;
    bool ok = true;

    while (ok && !cursor.finished) {
        struct arena arena = {0};
        struct values page = {0};

        if (stop_check(err) && truth->operations->list(truth, &cursor, &arena, &page, err)) {
            retry = (struct retry){.left = oracle_retries(oracle)};
            review_page(oracle, page, keys, living);
            listed += page.count;
        } else {
            ok = retry_wait(&retry, err);
        }
        arena_free(&arena);
    }
    buffer_free(&cursor.position);
    oracle->listed = ok ? listed : 0;
    return ok || oracle_error(oracle, err);
}

/* Asks in every other usual spelling that the truth could hold. */
static bool review_by_asking(struct oracle *oracle, const struct set *set, struct bits *living,
                             struct error *err)
{
    const enum key_type type = oracle->kind->key_type;
    const unsigned texts = key_forms(type) & ~FORM_BIT(FORM_BLOB) & ~FORM_BIT(FORM_NUMBER);
    const unsigned forms =
        (oracle->listed_forms | (oracle->form == FORM_BLOB ? 0 : texts)) & ~FORM_BIT(oracle->form);
    struct key *keys = memory_zeroed(set->count, sizeof *keys);
    enum presence *presences = memory_zeroed(set->count, sizeof *presences);
    bool ok = true;

    for (size_t i = 0; i < set->count; i++)
        keys[i] = key_set_member(set, type, i);
    for (enum key_form form = 0; ok && form < FORM_UNUSUAL; form++) {
        if (!(forms & FORM_BIT(form)))
            continue;
        ok = pose_widely(oracle, (struct question){form, true}, keys, set->count, presences, err);
        for (size_t i = 0; ok && i < set->count; i++)
            if (presences[i] == PRESENCE_ALIVE || presences[i] == PRESENCE_UNDECIDED)
                bits_add(living, i);
    }
    free(keys);
    free(presences);
    return ok;
}

/* Once a listing has shown only usual spellings, asking finds as much, and for few keys sooner. */
static bool asking_will_do(const struct oracle *oracle, size_t keys)
{
    return !(oracle->listed_forms & FORM_BIT(FORM_UNUSUAL))
           && keys * LISTED_KEYS_PER_ASKED < oracle->listed;
}

bool oracle_review(struct oracle *oracle, const struct set *keys, struct bits *living,
                   struct error *err)
{
    struct truth *truth = NULL;

    if (!oracle->loose || !keys->count)
        return true;
    if (!oracle->first->operations->list || asking_will_do(oracle, keys->count))
        return review_by_asking(oracle, keys, living, err);
    if (!oracle_borrow(oracle, &truth, err))
        return oracle_error(oracle, err);
    const bool reviewed = review_by_listing(oracle, truth, keys, living, err);
    oracle_return(oracle, truth);
    return reviewed;
}

bool oracle_confirm(struct oracle *oracle, const struct key *keys, size_t count,
                    enum presence *presences, struct error *err)
{
    struct set set = key_set(oracle->kind->key_type);
    struct bits living = {0};

    if (!count)
        return true;
    const bool prepared = oracle_prepare(oracle, err);
    for (size_t i = 0; oracle->loose && i < count; i++)
        key_set_add(&set, &keys[i]);
    /* The slow part goes first, so that the last word is the freshest. */
    const bool confirmed =
        prepared && oracle_review(oracle, &set, &living, err)
        && pose_widely(oracle, (struct question){oracle->form, true}, keys, count, presences, err);
    for (size_t i = 0; i < count; i++)
        if (!confirmed || (bits_has(&living, i) && presences[i] != PRESENCE_UNDECIDED))
            presences[i] = confirmed ? PRESENCE_ALIVE : PRESENCE_UNKNOWN;
    bits_free(&living);
    set_free(&set);
    return confirmed;
}
