#include "core/absence/checker.h"

#include "base/log.h"
#include "base/stop.h"

/* Each refused key costs several requests; many of them mean a wrong key type. */
enum { MOST_REFUSALS = 100 };

enum reply { REPLY_WHOLE, REPLY_WITHOUT_CANARY, REPLY_REFUSED };

/* One request. */
struct round {
    struct oracle *oracle;
    struct truth *truth;
    struct question question;
    const struct key *keys;
    size_t count;
    enum presence *presences;
    const struct canary *canary;
};

static size_t cost_of(const struct oracle *oracle, struct value value)
{
    const struct truth *truth = oracle->first;

    return truth->operations->cost ? truth->operations->cost(truth, value) : 1;
}

static size_t key_cost(const struct oracle *oracle, const struct key *key, enum key_form form,
                       struct arena *arena)
{
    return oracle->first->operations->cost ? cost_of(oracle, key_spell(key, form, arena)) : 1;
}

static size_t room_for_keys(struct oracle *oracle)
{
    const size_t canary = cost_of(oracle, canary_pick(oracle, NULL, 0)->stored);

    pthread_mutex_lock(&oracle->mutex);
    const size_t room = oracle->budget - MIN(canary, oracle->budget);
    pthread_mutex_unlock(&oracle->mutex);
    return room;
}

size_t oracle_fit(struct oracle *oracle, const struct set *keys, size_t first)
{
    const size_t room = room_for_keys(oracle);
    struct arena arena = {0};
    size_t count = 0;

    for (size_t cost = 0; first + count < keys->count; count++) {
        const struct key key = key_set_member(keys, oracle->kind->key_type, first + count);

        cost += key_cost(oracle, &key, oracle->form, &arena);
        if (cost > room)
            break;
    }
    arena_free(&arena);
    return MAX(count, 1);
}

/* Takes as many of the round's keys as fit, and gives their cost. */
static size_t fill(struct round *round, size_t most)
{
    const size_t room = room_for_keys(round->oracle);
    struct arena arena = {0};
    size_t total = 0;

    for (round->count = 0; round->count < most; round->count++) {
        const size_t cost =
            key_cost(round->oracle, &round->keys[round->count], round->question.form, &arena);

        if (round->count && total + cost > room)
            break;
        total += cost;
    }
    arena_free(&arena);
    return total;
}

static bool spare_resembling(const struct round *round, const struct key *held)
{
    bool any = false;

    for (size_t i = 0; held->type == KEY_TEXT && i < round->count; i++) {
        if (key_resembles(held, &round->keys[i])) {
            if (round->presences[i] == PRESENCE_UNKNOWN)
                round->presences[i] = PRESENCE_ALIVE;
            any = true;
        }
    }
    return any;
}

/* Marks the keys that an answer stands for; false if it stands for none. */
static bool take_answer(const struct round *round, const struct set *asked, struct value held,
                        bool undecided, bool *canary_seen)
{
    struct key key;
    size_t number = 0;

    if (key_parse(round->oracle->kind->key_type, held, &key, NULL) != KEY_VALID)
        return false;
    const bool canary = key_equal(&key, &round->canary->key);
    const bool exact = key_set_find(asked, &key, &number);
    *canary_seen |= canary;
    if (exact && round->presences[number] != PRESENCE_ALIVE)
        round->presences[number] = undecided ? PRESENCE_UNDECIDED : PRESENCE_ALIVE;
    if ((exact || canary) && !round->question.strict)
        return true;
    return spare_resembling(round, &key) || exact || key_resembles(&key, &round->canary->key);
}

static bool judge(const struct round *round, const struct truth_answer *answer, enum reply *reply,
                  struct error *err)
{
    struct set asked = key_set(round->oracle->kind->key_type);
    bool canary_seen = false;
    bool expected = true;

    for (size_t i = 0; i < round->count; i++)
        key_set_add(&asked, &round->keys[i]);
    for (size_t i = 0; expected && i < answer->held.count; i++)
        expected = take_answer(round, &asked, answer->held.items[i],
                               answer->undecided && answer->undecided[i], &canary_seen);
    set_free(&asked);
    if (!expected) {
        error_set(err, ERROR_PERMANENT, "a reply holds an id that was not asked for");
        return error_hint(err, "Check that nothing on the way caches replies or drops the query, "
                               "and that \"key\" is the type of the truth's column.");
    }
    *reply = canary_seen ? REPLY_WHOLE : REPLY_WITHOUT_CANARY;
    for (size_t i = 0; canary_seen && i < round->count; i++)
        if (round->presences[i] == PRESENCE_UNKNOWN)
            round->presences[i] = PRESENCE_ABSENT;
    return true;
}

static bool ask_once(struct round *round, enum reply *reply, struct error *err)
{
    struct arena arena = {0};
    struct values asked = {ARENA_NEW(&arena, struct value, round->count + 1), 0};
    struct truth_answer answer;

    round->canary =
        canary_pick(round->oracle, round->keys, round->question.strict ? round->count : 0);
    for (size_t i = 0; i < round->count; i++)
        if (!key_equal(&round->keys[i], &round->canary->key))
            asked.items[asked.count++] = key_spell(&round->keys[i], round->question.form, &arena);
    /* Last, so that a list cut short on its way loses the canary first. */
    asked.items[asked.count++] = round->canary->stored;
    *reply = REPLY_REFUSED;
    const bool ok = oracle_send(round->oracle, round->truth, asked, &arena, &answer, err)
                    && (answer.refused || judge(round, &answer, reply, err));
    arena_free(&arena);
    return ok;
}

static void shrink(struct oracle *oracle, const struct canary *canary, size_t cost)
{
    pthread_mutex_lock(&oracle->mutex);
    oracle->budget = MIN(oracle->budget, cost_of(oracle, canary->stored) + cost / 2);
    pthread_mutex_unlock(&oracle->mutex);
}

static bool refuse(const struct round *round, struct error *err)
{
    struct oracle *oracle = round->oracle;

    round->presences[0] = PRESENCE_REFUSED;
    pthread_mutex_lock(&oracle->mutex);
    const bool few = ++oracle->refusals <= MOST_REFUSALS;
    pthread_mutex_unlock(&oracle->mutex);
    if (few)
        return true;
    error_set(err, ERROR_PERMANENT, "its column's type refuses more than %d keys", MOST_REFUSALS);
    return error_hint(err, "Check the subject's \"key\" and the targets' columns.");
}

static bool ask_all(struct round *round, size_t left, struct error *err)
{
    for (size_t most = left; left;) {
        const size_t cost = fill(round, most);
        enum reply reply = REPLY_REFUSED;

        if (!stop_check(err))
            return false;
        if (!ask_once(round, &reply, err)) {
            if (err->kind != ERROR_TOO_LARGE || round->count == 1)
                return false;
            log_detail("%s; asking for fewer than %zu keys at a time", err->message, round->count);
            shrink(round->oracle, round->canary, cost);
        } else if (reply == REPLY_WITHOUT_CANARY) {
            if (!canary_replace(round->oracle, round->truth, round->canary, err))
                return false;
        } else if (reply == REPLY_REFUSED && round->count > 1) {
            most = round->count / 2;
        } else {
            if (reply == REPLY_REFUSED && !refuse(round, err))
                return false;
            round->keys += round->count;
            round->presences += round->count;
            left -= round->count;
            most = reply == REPLY_REFUSED ? left : MIN(most, left);
        }
    }
    return true;
}

bool oracle_pose(struct oracle *oracle, struct question question, const struct key *keys,
                 size_t count, enum presence *presences, struct error *err)
{
    struct round round = {
        .oracle = oracle, .question = question, .keys = keys, .presences = presences};

    for (size_t i = 0; i < count; i++)
        presences[i] = PRESENCE_UNKNOWN;
    if (!oracle_borrow(oracle, &round.truth, err))
        return oracle_error(oracle, err);
    const bool answered = ask_all(&round, count, err);
    oracle_return(oracle, round.truth);
    return answered || oracle_error(oracle, err);
}

bool oracle_ask(struct oracle *oracle, const struct key *keys, size_t count,
                enum presence *presences, struct error *err)
{
    return oracle_pose(oracle, (struct question){oracle->form, false}, keys, count, presences, err);
}
