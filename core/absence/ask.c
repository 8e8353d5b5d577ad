#include "core/absence/checker.h"

#include "base/log.h"
#include "base/stop.h"

/* Each refused key costs several requests; many of them mean a wrong key type. */
enum { MOST_REFUSALS = 100 };

enum reply {
    REPLY_WHOLE,
    REPLY_WITHOUT_CANARY,
    REPLY_REFUSED,
    REPLY_WITH_STRANGER, /* an id that stands for none of the keys, as far as can be seen */
};

/* One request. */
struct truth_request {
    struct absence_checker *checker;
    struct truth *truth;
    struct truth_question question;
    const struct key *keys;
    size_t count;
    enum presence *presences;
    const struct canary *canary;
};

static size_t cost_of(const struct absence_checker *checker, struct value value)
{
    const struct truth *truth = checker->first;

    return truth->operations->cost ? truth->operations->cost(truth, value) : 1;
}

static size_t key_cost(const struct absence_checker *checker, const struct key *key,
                       enum key_form form, struct arena *arena)
{
    return checker->first->operations->cost ? cost_of(checker, key_spell(key, form, arena)) : 1;
}

static size_t room_for_keys(struct absence_checker *checker)
{
    const size_t canary = cost_of(checker, canary_pick(checker, NULL, 0)->stored);

    pthread_mutex_lock(&checker->mutex);
    const size_t room = checker->budget - MIN(canary, checker->budget);
    pthread_mutex_unlock(&checker->mutex);
    return room;
}

size_t absence_fit(struct absence_checker *checker, const struct set *keys, size_t first)
{
    const size_t room = room_for_keys(checker);
    struct arena arena = {0};
    size_t count = 0;

    for (size_t cost = 0; first + count < keys->count; count++) {
        const struct key key = key_set_member(keys, checker->kind->key_type, first + count);

        cost += key_cost(checker, &key, checker->form, &arena);
        if (cost > room)
            break;
    }
    arena_free(&arena);
    return MAX(count, 1);
}

/* Takes as many of the round's keys as fit, and gives their cost. */
static size_t fill(struct truth_request *request, size_t most)
{
    const size_t room = room_for_keys(request->checker);
    SCOPED(arena) arena = {0};
    size_t total = 0;

    for (request->count = 0; request->count < most; request->count++) {
        const size_t cost = key_cost(request->checker, &request->keys[request->count],
                                     request->question.form, &arena);

        if (request->count && total + cost > room)
            break;
        total += cost;
    }
    return total;
}

static bool spare_resembling(const struct truth_request *request, const struct key *held)
{
    bool any = false;

    for (size_t i = 0; held->type == KEY_TEXT && i < request->count; i++) {
        if (key_resembles(held, &request->keys[i])) {
            if (request->presences[i] == PRESENCE_UNKNOWN)
                request->presences[i] = PRESENCE_ALIVE;
            any = true;
        }
    }
    return any;
}

/* Marks the keys that an answer stands for; false if it stands for none. */
static bool take_answer(const struct truth_request *request, const struct set *asked,
                        struct value held, bool undecided, bool *canary_seen)
{
    struct key key;
    size_t number = 0;

    if (key_parse(request->checker->kind->key_type, held, &key, NULL) != KEY_VALID)
        return false;
    const bool canary = key_equal(&key, &request->canary->key);
    const bool exact = key_set_find(asked, &key, &number);
    *canary_seen |= canary;
    if (exact && request->presences[number] != PRESENCE_ALIVE)
        request->presences[number] = undecided ? PRESENCE_UNDECIDED : PRESENCE_ALIVE;
    if ((exact || canary) && !request->question.strict)
        return true;
    return spare_resembling(request, &key) || exact || key_resembles(&key, &request->canary->key);
}

static enum reply judge(const struct truth_request *request, const struct truth_answer *answer)
{
    struct set asked = key_set(request->checker->kind->key_type);
    bool canary_seen = false;
    bool expected = true;

    for (size_t i = 0; i < request->count; i++)
        key_set_add(&asked, &request->keys[i]);
    for (size_t i = 0; expected && i < answer->held.count; i++)
        expected = take_answer(request, &asked, answer->held.items[i],
                               answer->undecided && answer->undecided[i], &canary_seen);
    set_free(&asked);
    if (!expected)
        return REPLY_WITH_STRANGER;
    for (size_t i = 0; canary_seen && i < request->count; i++)
        if (request->presences[i] == PRESENCE_UNKNOWN)
            request->presences[i] = PRESENCE_ABSENT;
    return canary_seen ? REPLY_WHOLE : REPLY_WITHOUT_CANARY;
}

static bool ask_once(struct truth_request *request, enum reply *reply, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct values asked = {ARENA_NEW(&arena, struct value, request->count + 1), 0};
    const bool alone = request->question.alone;
    struct truth_answer answer;

    request->canary =
        canary_pick(request->checker, request->keys, request->question.strict ? request->count : 0);
    for (size_t i = 0; i < request->count; i++)
        if (alone || !key_equal(&request->keys[i], &request->canary->key))
            asked.items[asked.count++] =
                key_spell(&request->keys[i], request->question.form, &arena);
    /* Last, so that a list cut short on its way loses the canary first. */
    if (!alone)
        asked.items[asked.count++] = request->canary->stored;
    if (!checker_send(request->checker, request->truth, asked, &arena, &answer, err))
        return false;
    if (answer.refused)
        *reply = REPLY_REFUSED;
    else if (alone)
        *reply = answer.held.count ? REPLY_WITH_STRANGER : REPLY_WHOLE;
    else
        *reply = judge(request, &answer);
    return true;
}

static bool distrust_stranger(struct error *err)
{
    error_set(err, ERROR_PERMANENT, "a reply holds an id that was not asked for");
    return error_hint(err, "Check that nothing on the way caches replies or drops the query, "
                           "and that \"key\" is the type of the truth's column.");
}

/* The one key has brought the stranger, unless the canary by itself brings one too. */
static bool spare_for_stranger(const struct truth_request *request, struct error *err)
{
    struct truth_request control = *request;
    enum reply reply = REPLY_REFUSED;

    control.count = 0;
    control.question.alone = false;
    if (!ask_once(&control, &reply, err))
        return false;
    request->presences[0] = PRESENCE_ALIVE;
    return reply != REPLY_WITH_STRANGER || distrust_stranger(err);
}

static void shrink(struct absence_checker *checker, const struct canary *canary, size_t cost)
{
    pthread_mutex_lock(&checker->mutex);
    checker->budget = MIN(checker->budget, cost_of(checker, canary->stored) + cost / 2);
    pthread_mutex_unlock(&checker->mutex);
}

static bool refuse(const struct truth_request *request, struct error *err)
{
    struct absence_checker *checker = request->checker;

    request->presences[0] = PRESENCE_REFUSED;
    pthread_mutex_lock(&checker->mutex);
    const bool few = ++checker->refusals <= MOST_REFUSALS;
    pthread_mutex_unlock(&checker->mutex);
    if (few)
        return true;
    error_set(err, ERROR_PERMANENT, "its column's type refuses more than %d keys", MOST_REFUSALS);
    return error_hint(err, "Check the subject's \"key\" and the targets' columns.");
}

static bool ask_all(struct truth_request *request, size_t left, struct error *err)
{
    for (size_t most = left; left;) {
        const size_t cost = fill(request, most);
        enum reply reply = REPLY_REFUSED;

        if (!stop_check(err))
            return false;
        if (!ask_once(request, &reply, err)) {
            if (err->kind != ERROR_TOO_LARGE || request->count == 1)
                return false;
            log_detail("%s; asking for fewer than %zu keys at a time", err->message,
                       request->count);
            shrink(request->checker, request->canary, cost);
        } else if (reply == REPLY_WITHOUT_CANARY) {
            if (!canary_replace(request->checker, request->truth, request->canary, err))
                return false;
        } else if (reply == REPLY_WITH_STRANGER && !request->truth->may_collate) {
            return distrust_stranger(err);
        } else if (reply != REPLY_WHOLE && request->count > 1) {
            most = request->count / 2;
        } else {
            if (reply != REPLY_WHOLE
                && !(reply == REPLY_REFUSED ? refuse : spare_for_stranger)(request, err))
                return false;
            request->keys += request->count;
            request->presences += request->count;
            left -= request->count;
            most = reply != REPLY_WHOLE ? left : MIN(most, left);
        }
    }
    return true;
}

bool checker_ask_in_form(struct absence_checker *checker, struct truth_question question,
                         const struct key *keys, size_t count, enum presence *presences,
                         struct error *err)
{
    struct truth_request request = {
        .checker = checker, .question = question, .keys = keys, .presences = presences};

    for (size_t i = 0; i < count; i++)
        presences[i] = PRESENCE_UNKNOWN;
    if (!checker_borrow(checker, &request.truth, err))
        return checker_error(checker, err);
    const bool answered = ask_all(&request, count, err);
    checker_return(checker, request.truth);
    return answered || checker_error(checker, err);
}

bool absence_ask(struct absence_checker *checker, const struct key *keys, size_t count,
                 enum presence *presences, struct error *err)
{
    return checker_ask_in_form(checker, (struct truth_question){.form = checker->form}, keys, count,
                               presences, err);
}
