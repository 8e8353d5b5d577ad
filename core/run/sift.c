#include "core/run/sift.h"

#include "base/log.h"
#include "base/stop.h"
#include "base/thread.h"
#include "core/ports/connections.h"
#include "core/run/grace.h"
#include "core/run/guard.h"
#include "core/run/subject_sets.h"

#include <stdatomic.h>

struct sifting {
    struct key_queue *queues;
    struct store_run *store;
    atomic_size_t next_target;
    atomic_bool failed;
};

static bool sift_target(const struct sifting *sifting, const struct target *target,
                        struct error *err)
{
    struct target_run *found = &sifting->store->targets[target->index];
    struct cursor cursor = {0};
    bool ok = true;

    log_detail("sifting \"%s\"", target->label);
    for (bool open = true; ok && open && !cursor.finished;) {
        SCOPED(arena) arena = {0};
        struct sifted_page page = {0};

        ok = stop_check(err)
             && store_sift(sifting->store->store, target, &cursor, &arena, &page, err);
        open =
            ok
            && key_queue_add(&sifting->queues[target->kind->number], target, found, page.doubtful);
        found->sifted_living += page.living;
    }
    buffer_free(&cursor.position);
    return ok;
}

static void *sift_targets(void *argument)
{
    struct sifting *sifting = argument;
    const struct store_config *config = sifting->store->config;
    struct error err = {0};

    for (size_t i = sifting->next_target++; i < config->target_count && !sifting->failed;
         i = sifting->next_target++) {
        if (sifting->store->targets[i].sifted && !sift_target(sifting, &config->targets[i], &err)) {
            log_detail("could not sift \"%s\": %s", config->targets[i].label, err.message);
            sifting->failed = true;
        }
    }
    return NULL;
}

/* The keys that it has left in the queue are found again, and do not count twice. */
static void take_back(struct target_run *found)
{
    found->malformed_keys = 0;
    found->sifted_living = 0;
}

/* After a failure the walk tells whose fault it is, the store's or the truth's. */
void sift_store(struct key_queue *queues, struct store_run *store)
{
    const struct store_config *config = store->config;
    struct sifting sifting = {.queues = queues, .store = store};
    SCOPED(arena) arena = {0};
    pthread_t *threads = NULL;
    size_t count = 0;

    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];

        store->targets[i].sifted = target_has_keys(target) && queues[target->kind->number].checker
                                   && !target->kind->match && store_can_sift(store->store, target);
    }
    for (size_t i = 0; i < config->target_count; i++)
        if (store->targets[i].sifted && count < connections_tables_at_once(config->catalog))
            *ARENA_PUSH(&arena, threads, count) = thread_start(sift_targets, &sifting);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; sifting.failed && i < config->target_count; i++) {
        take_back(&store->targets[i]);
        store->targets[i].sifted = false;
    }
}

/* The targets' counts do not tell how many keys they have in common, only how many there are at
 * least. And a `grace` ends when its key is seen alive. */
static bool counts_suffice(const struct key_queue *queue, int64_t most_living)
{
    struct run *run = queue->run;
    const struct kind_run *kind = queue->kind;
    SCOPED(bits) absent = {0};
    int64_t earlier = 0;
    bool all_absent = false;
    struct error met_again;

    FOR_EACH_BIT (number, &kind->erasable)
        if (queue->presences[number] == PRESENCE_ABSENT)
            bits_add(&absent, number);
    return session_set_size(run->session, days_orphans(run, kind).name, &earlier, &met_again)
           && guard_allows_share(&kind->kind->guard, absent.count + earlier,
                                 most_living + absent.count)
           && grace_concerns_only(run, kind, &absent, &all_absent, &met_again) && all_absent;
}

void sift_conclude(struct key_queue *queue)
{
    struct kind_run *kind = queue->kind;
    int64_t most_living = 0;
    bool any = false;

    FOR_EACH_STORE_RUN (store, queue->run) {
        for (size_t i = 0; i < store->config->target_count; i++) {
            const struct target *target = &store->config->targets[i];
            const int64_t living = target->kind == kind->kind ? store->targets[i].sifted_living : 0;

            any |= living > 0;
            most_living = MAX(most_living, target_erases(target) && !target->review ? living : 0);
        }
    }
    kind->needs_all_keys = any && !kind->failed && !counts_suffice(queue, most_living);
    kind->sifted_living = kind->needs_all_keys ? 0 : most_living;
    FOR_EACH_STORE_RUN (store, queue->run) {
        for (size_t i = 0; i < store->config->target_count; i++) {
            struct target_run *found = &store->targets[i];

            if (!found->sifted || store->config->targets[i].kind != kind->kind)
                continue;
            if (kind->needs_all_keys)
                take_back(found);
            found->keys += found->sifted_living;
            found->living_keys += found->sifted_living;
        }
    }
}
