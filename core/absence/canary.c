#include "core/absence/checker.h"

#include "base/retry.h"
#include "core/ports/store_calls.h"

enum { SEEK_KEYS = 2000, SEEK_KEYS_PER_REQUEST = 50 };

static void adopt(struct oracle *oracle, struct values living)
{
    struct arena *arena = &oracle->canary_arena;

    for (size_t i = 0; i < living.count; i++) {
        struct canary canary = {.stored = value_copy(arena, living.items[i])};

        if (key_parse(oracle->kind->key_type, canary.stored, &canary.key, &canary.form) == KEY_VALID
            && !(oracle->lost && key_equal(&oracle->lost->key, &canary.key)))
            *ARENA_PUSH(arena, oracle->canaries, oracle->canary_count) = canary;
    }
}

/* Without a canary only the truth's "alive" counts, and that is all that is taken from here. */
static bool seek_in_page(struct oracle *oracle, struct truth *truth, struct values page,
                         struct arena *arena, struct error *err)
{
    size_t most = SEEK_KEYS_PER_REQUEST;

    for (size_t next = 0; next < page.count && !oracle->canary_count;) {
        const size_t first = next;
        struct value asked[SEEK_KEYS_PER_REQUEST];
        struct truth_answer answer;
        size_t count = 0;
        struct key key;

        while (next < page.count && count < most)
            if (key_parse(oracle->kind->key_type, page.items[next++], &key, NULL) == KEY_VALID)
                asked[count++] = key_spell(&key, FORM_TEXT, arena);
        if (!count)
            break;
        if (oracle_send(oracle, truth, (struct values){asked, count}, arena, &answer, err)) {
            adopt(oracle, answer.held);
        } else if (err->kind == ERROR_TOO_LARGE && count > 1) {
            most = count / 2;
            next = first;
        } else {
            return false;
        }
    }
    return true;
}

/* A store that fails here fails again in its own walk, which reports it. */
static bool seek_in_store(struct oracle *oracle, struct truth *truth,
                          const struct store_config *config, struct error *err)
{
    struct store *store = NULL;
    struct error unreported;
    bool ok = true;

    if (!store_open(config, ACCESS_READ, &store, &unreported))
        return true;
    for (size_t i = 0; ok && store->operations->scan && i < config->target_count; i++) {
        const struct target *target = &config->targets[i];
        struct cursor cursor = {.finished =
                                    !target_has_keys(target) || target->kind != oracle->kind};
        struct arena arena = {0};
        struct values page = {0};

        for (size_t seen = 0;
             ok && seen < SEEK_KEYS && !cursor.finished && !oracle->canary_count
             && store_next_page(store, target, &cursor, &arena, &page, &unreported);
             seen += page.count + 1)
            ok = seek_in_page(oracle, truth, page, &arena, err);
        arena_free(&arena);
        buffer_free(&cursor.position);
    }
    store_close(store);
    return ok;
}

static bool sample(struct oracle *oracle, struct truth *truth, size_t *sampled, struct error *err)
{
    struct retry retry = {.left = oracle_retries(oracle)};
    struct arena arena = {0};
    struct values living = {0};
    bool ok = false;

    do
        ok = truth->operations->sample(truth, &arena, &living, err);
    while (!ok && retry_wait(&retry, err));
    if (ok)
        adopt(oracle, living);
    *sampled = living.count;
    arena_free(&arena);
    return ok;
}

bool canary_find(struct oracle *oracle, struct truth *truth, struct error *err)
{
    const struct catalog *catalog = oracle->catalog;
    size_t sampled = 0;

    oracle->canaries = NULL;
    oracle->canary_count = 0;
    if (!sample(oracle, truth, &sampled, err))
        return false;
    /* A function can only answer for keys, so the stores have to suggest some. */
    for (size_t i = 0; !truth->operations->list && i < catalog->store_count; i++)
        if (!oracle->canary_count && store_has_kind(&catalog->stores[i], oracle->kind)
            && !seek_in_store(oracle, truth, &catalog->stores[i], err))
            return false;
    if (oracle->canary_count)
        return true;
    if (sampled && !oracle->lost) {
        error_set(err, ERROR_BLOCKED, "its column holds no %s key",
                  key_type_names[oracle->kind->key_type]);
        return error_hint(err, "Check the truth's \"column\" and the subject's \"key\".");
    }
    error_set(err, ERROR_BLOCKED, "%s",
              oracle->lost ? "it lost the canary, a key known to be alive, and shows no other"
                           : "it is empty, so everyone would look deleted");
    return error_hint(err, "Check its address, table and filter, and that row security hides "
                           "nothing from the sweep's role.");
}

static bool resembles_any(const struct canary *canary, const struct key *keys, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (key_resembles(&canary->key, &keys[i]))
            return true;
    return false;
}

const struct canary *canary_pick(struct oracle *oracle, const struct key *keys, size_t count)
{
    size_t i = 0;

    pthread_mutex_lock(&oracle->canary_mutex);
    while (i < oracle->canary_count && resembles_any(&oracle->canaries[i], keys, count))
        i++;
    const struct canary *canary =
        oracle->canary_count ? &oracle->canaries[i % oracle->canary_count] : oracle->lost;
    pthread_mutex_unlock(&oracle->canary_mutex);
    return canary;
}

bool canary_replace(struct oracle *oracle, struct truth *truth, const struct canary *lost,
                    struct error *err)
{
    bool replaced = false;

    pthread_mutex_lock(&oracle->canary_mutex);
    if (!oracle->lost) {
        oracle->lost = lost;
        replaced = canary_find(oracle, truth, err);
        if (!replaced)
            oracle->failure = *err;
    } else if (!oracle->canary_count) {
        *err = oracle->failure;
    } else if (key_equal(&oracle->lost->key, &lost->key)) {
        replaced = true; /* by another thread */
    } else {
        error_set(err, ERROR_BLOCKED, "its replies lack the canary, a key known to be alive");
        error_hint(err, "Something thins its answers: look at row security, replicas and proxies.");
    }
    pthread_mutex_unlock(&oracle->canary_mutex);
    return replaced;
}
