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

struct key_share {
    struct absence_checker *checker;
    struct truth_question question;
    const struct key *keys;
    size_t count;
    enum presence *presences;
    pthread_t thread;
    bool answered;
    struct error err;
};

static void *ask_share(void *argument)
{
    struct key_share *share = argument;

    share->answered = checker_ask_in_form(share->checker, share->question, share->keys,
                                          share->count, share->presences, &share->err);
    return NULL;
}

static bool ask_in_parallel(struct absence_checker *checker, struct truth_question question,
                            const struct key *keys, size_t count, enum presence *presences,
                            struct error *err)
{
    const size_t width = MIN(absence_concurrency(checker), count / LEAST_SHARE + 1);
    struct key_share *shares = memory_zeroed(width, sizeof *shares);
    bool answered = true;

    for (size_t i = 0; i < width; i++) {
        const size_t first = count * i / width;

        shares[i] = (struct key_share){.checker = checker,
                                       .question = question,
                                       .keys = keys + first,
                                       .count = count * (i + 1) / width - first};
        shares[i].presences = presences + first;
        if (i)
            shares[i].thread = thread_start(ask_share, &shares[i]);
    }
    ask_share(&shares[0]);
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

static void check_page(struct absence_checker *checker, struct values page, const struct set *keys,
                       struct bits *living)
{
    enum key_form form = FORM_TEXT;
    struct key key;
    size_t number = 0;

    for (size_t i = 0; i < page.count; i++) {
        if (!read_listed(checker->kind->key_type, page.items[i], &key, &form))
            continue;
        checker->listed_forms |= FORM_BIT(form);
        if (key_set_find(keys, &key, &number))
            bits_add(living, number);
    }
}

static bool check_by_listing(struct absence_checker *checker, struct truth *truth,
                             const struct set *keys, struct bits *living, struct error *err)
{
    struct retry retry = {.left = checker_retries(checker)};
    struct cursor cursor = {0};
    size_t listed = 0;
    bool ok = true;

    while (ok && !cursor.finished) {
        SCOPED(arena) arena = {0};
        struct values page = {0};

        if (stop_check(err) && truth->operations->list(truth, &cursor, &arena, &page, err)) {
            retry = (struct retry){.left = checker_retries(checker)};
            check_page(checker, page, keys, living);
            listed += page.count;
        } else {
            ok = retry_wait(&retry, err);
        }
    }
    buffer_free(&cursor.position);
    checker->listed = ok ? listed : 0;
    return ok || checker_error(checker, err);
}

/* Asks in every other usual spelling that the truth could hold. */
static bool check_by_asking(struct absence_checker *checker, const struct set *set,
                            struct bits *living, struct error *err)
{
    const enum key_type type = checker->kind->key_type;
    const unsigned texts = key_forms(type) & ~FORM_BIT(FORM_BLOB) & ~FORM_BIT(FORM_NUMBER);
    const unsigned forms = (checker->listed_forms | (checker->form == FORM_BLOB ? 0 : texts))
                           & ~FORM_BIT(checker->form);
    struct key *keys = memory_zeroed(set->count, sizeof *keys);
    enum presence *presences = memory_zeroed(set->count, sizeof *presences);
    bool ok = true;

    for (size_t i = 0; i < set->count; i++)
        keys[i] = key_set_member(set, type, i);
    for (enum key_form form = 0; ok && form < FORM_UNUSUAL; form++) {
        if (!(forms & FORM_BIT(form)))
            continue;
        ok = ask_in_parallel(checker, (struct truth_question){form, true, false}, keys, set->count,
                             presences, err);
        for (size_t i = 0; ok && i < set->count; i++)
            if (presences[i] == PRESENCE_ALIVE || presences[i] == PRESENCE_UNDECIDED)
                bits_add(living, i);
    }
    free(keys);
    free(presences);
    return ok;
}

/* Once a listing has shown only usual spellings, asking finds as much, and for few keys sooner. */
static bool asking_will_do(const struct absence_checker *checker, size_t keys)
{
    return !(checker->listed_forms & FORM_BIT(FORM_UNUSUAL))
           && keys * LISTED_KEYS_PER_ASKED < checker->listed;
}

bool absence_check_spellings(struct absence_checker *checker, const struct set *keys,
                             struct bits *living, struct error *err)
{
    struct truth *truth = NULL;

    if (!checker->loose || !keys->count)
        return true;
    if (!checker->first->operations->list || asking_will_do(checker, keys->count))
        return check_by_asking(checker, keys, living, err);
    if (!checker_borrow(checker, &truth, err))
        return checker_error(checker, err);
    const bool checked = check_by_listing(checker, truth, keys, living, err);
    checker_return(checker, truth);
    return checked;
}

/* To a collation, a key may be the canary's or that of another in the list, and hide behind it. */
static bool check_without_canary(struct absence_checker *checker, const struct key *keys,
                                 size_t count, const enum presence *presences, struct bits *living,
                                 struct error *err)
{
    if (!checker->first->may_collate)
        return true;
    SCOPED(arena) arena = {0};
    struct key *absent = ARENA_NEW(&arena, struct key, count);
    enum presence *answers = ARENA_NEW(&arena, enum presence, count);
    size_t asked = 0;

    for (size_t i = 0; i < count; i++)
        if (presences[i] == PRESENCE_ABSENT)
            absent[asked++] = keys[i];
    if (!ask_in_parallel(checker, (struct truth_question){checker->form, true, true}, absent, asked,
                         answers, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (presences[i] == PRESENCE_ABSENT && *answers++ == PRESENCE_ALIVE)
            bits_add(living, i);
    return true;
}

bool absence_confirm(struct absence_checker *checker, const struct key *keys, size_t count,
                     enum presence *presences, struct error *err)
{
    SCOPED(set) set = key_set(checker->kind->key_type);
    SCOPED(bits) living = {0};

    if (!count)
        return true;
    const bool prepared = absence_prepare(checker, err);
    for (size_t i = 0; checker->loose && i < count; i++)
        key_set_add(&set, &keys[i]);
    /* The slow part goes first, so that the last word is the freshest. */
    const bool confirmed =
        prepared && absence_check_spellings(checker, &set, &living, err)
        && ask_in_parallel(checker, (struct truth_question){checker->form, true, false}, keys,
                           count, presences, err)
        && check_without_canary(checker, keys, count, presences, &living, err);
    for (size_t i = 0; i < count; i++) {
        if (!confirmed || (bits_has(&living, i) && presences[i] != PRESENCE_UNDECIDED))
            presences[i] = confirmed ? PRESENCE_ALIVE : PRESENCE_UNKNOWN;
        if (presences[i] == PRESENCE_ABSENT && !kind_judges(checker->kind, &keys[i]))
            presences[i] = PRESENCE_UNDECIDED;
    }
    return confirmed;
}

bool absence_confirm_subjects(struct absence_checker *checker, const struct subject *subjects,
                              size_t count, enum presence *presences, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct key *keys = ARENA_NEW(&arena, struct key, count);
    enum presence *answers = ARENA_NEW(&arena, enum presence, count);
    size_t asked = 0;

    for (size_t i = 0; i < count; i++)
        if (subjects[i].kind == checker->kind)
            keys[asked++] = subjects[i].key;
    const bool confirmed = absence_confirm(checker, keys, asked, answers, err);
    for (size_t i = 0; i < count; i++)
        if (subjects[i].kind == checker->kind)
            presences[i] = *answers++;
    return confirmed;
}
