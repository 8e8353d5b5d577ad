#include "core/absence/checker.h"

#include "base/retry.h"
#include "core/ports/instances.h"
#include "core/ports/store_calls.h"

enum { SEEK_KEYS = 2000, SEEK_KEYS_PER_REQUEST = 50 };

static void adopt(struct absence_checker *checker, struct values living)
{
    struct arena *arena = &checker->canary_arena;

    for (size_t i = 0; i < living.count; i++) {
        struct canary canary = {.stored = value_copy(arena, living.items[i])};

        if (key_parse(checker->kind->key_type, canary.stored, &canary.key, &canary.form)
                == KEY_VALID
            && !(checker->lost && key_equal(&checker->lost->key, &canary.key)))
            *ARENA_PUSH(arena, checker->canaries, checker->canary_count) = canary;
    }
}

/* Without a canary only the truth's "alive" counts, and that is all that is taken from here. */
static bool seek_in_page(struct absence_checker *checker, struct truth *truth, struct values page,
                         struct arena *arena, struct error *err)
{
    size_t most = SEEK_KEYS_PER_REQUEST;

    for (size_t next = 0; next < page.count && !checker->canary_count;) {
        const size_t first = next;
        struct value asked[SEEK_KEYS_PER_REQUEST];
        struct truth_answer answer;
        size_t count = 0;
        struct key key;

        while (next < page.count && count < most)
            if (key_parse(checker->kind->key_type, page.items[next++], &key, NULL) == KEY_VALID)
                asked[count++] = key_spell(&key, FORM_TEXT, arena);
        if (!count)
            break;
        if (checker_send(checker, truth, (struct values){asked, count}, arena, &answer, err)) {
            adopt(checker, answer.held);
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
static bool seek_in_database(struct absence_checker *checker, struct truth *truth,
                             const struct store_config *config, struct error *err)
{
    struct store *store = NULL;
    struct error unreported;
    bool ok = true;

    if (!store_open(config, ACCESS_READ, &store, &unreported))
        return true;
    for (size_t i = 0; ok && store_lists_keys(store->config) && i < config->target_count; i++) {
        const struct target *target = &config->targets[i];
        struct cursor cursor = {.finished =
                                    !target_has_keys(target) || target->kind != checker->kind};
        SCOPED(arena) arena = {0};
        struct values page = {0};

        for (size_t seen = 0;
             ok && seen < SEEK_KEYS && !cursor.finished && !checker->canary_count
             && store_next_page(store, target, &cursor, &arena, &page, &unreported);
             seen += page.count + 1)
            ok = seek_in_page(checker, truth, page, &arena, err);
        buffer_free(&cursor.position);
    }
    store_close(store);
    return ok;
}

static bool seek_in_store(struct absence_checker *checker, struct truth *truth,
                          const struct store_config *config, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct instances instances = {0};
    struct error unreported;

    instances_list(config, &arena, &instances, &unreported);
    FOR_EACH_INSTANCE (instance, instances)
        if (!checker->canary_count && !seek_in_database(checker, truth, instance, err))
            return false;
    return true;
}

static bool sample(struct absence_checker *checker, struct truth *truth, size_t *sampled,
                   struct error *err)
{
    struct retry retry = {.left = checker_retries(checker)};
    SCOPED(arena) arena = {0};
    struct values living = {0};
    bool ok = false;

    do
        ok = truth->operations->sample(truth, &arena, &living, err);
    while (!ok && retry_wait(&retry, err));
    if (ok)
        adopt(checker, living);
    *sampled = living.count;
    return ok;
}

bool canary_find(struct absence_checker *checker, struct truth *truth, struct error *err)
{
    const struct catalog *catalog = checker->catalog;
    size_t sampled = 0;

    checker->canaries = NULL;
    checker->canary_count = 0;
    if (!sample(checker, truth, &sampled, err))
        return false;
    /* A function can only answer for keys, so the stores have to suggest some. */
    for (size_t i = 0; !truth->operations->list && i < catalog->store_count; i++)
        if (!checker->canary_count && store_has_kind(&catalog->stores[i], checker->kind)
            && !seek_in_store(checker, truth, &catalog->stores[i], err))
            return false;
    if (checker->canary_count)
        return true;
    if (sampled && !checker->lost) {
        error_set(err, ERROR_BLOCKED, "its column holds no %s key",
                  key_type_names[checker->kind->key_type]);
        return error_hint(err, "Check the truth's \"column\" and the subject's \"key\".");
    }
    error_set(err, ERROR_BLOCKED, "%s",
              checker->lost ? "it lost the canary, a key known to be alive, and shows no other"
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

const struct canary *canary_pick(struct absence_checker *checker, const struct key *keys,
                                 size_t count)
{
    size_t i = 0;

    pthread_mutex_lock(&checker->canary_mutex);
    while (i < checker->canary_count && resembles_any(&checker->canaries[i], keys, count))
        i++;
    const struct canary *canary =
        checker->canary_count ? &checker->canaries[i % checker->canary_count] : checker->lost;
    pthread_mutex_unlock(&checker->canary_mutex);
    return canary;
}

bool canary_replace(struct absence_checker *checker, struct truth *truth, const struct canary *lost,
                    struct error *err)
{
    bool replaced = false;

    pthread_mutex_lock(&checker->canary_mutex);
    if (!checker->lost) {
        checker->lost = lost;
        replaced = canary_find(checker, truth, err);
        if (!replaced)
            checker->failure = *err;
    } else if (!checker->canary_count) {
        *err = checker->failure;
    } else if (key_equal(&checker->lost->key, &lost->key)) {
        replaced = true; /* by another thread */
    } else {
        error_set(err, ERROR_BLOCKED, "its replies lack the canary, a key known to be alive");
        error_hint(err, "Something thins its answers: look at row security, replicas and proxies.");
    }
    pthread_mutex_unlock(&checker->canary_mutex);
    return replaced;
}
