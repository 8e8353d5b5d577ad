#include "core/run/result.h"

#include "base/text.h"

const char *const target_state_names[] = {"failed",  "blocked",  "skipped", "planned",
                                          "pending", "verified", NULL};

struct target_run result_sum(const struct run *run, const struct target *target)
{
    struct target_run sum = {0};

    FOR_EACH_RUN_OF (store, run, target->store) {
        const struct target_run *found = &store->targets[target->index];

        sum.forms |= found->forms;
        sum.keys += found->keys;
        sum.malformed_keys += found->malformed_keys;
        sum.rows += found->rows;
        sum.withheld_rows += found->withheld_rows;
        sum.others_rows += found->others_rows;
        sum.withheld_others_rows += found->withheld_others_rows;
        sum.shared_values += found->shared_values;
        sum.dangling_rows += found->dangling_rows;
        sum.left_rows += found->left_rows;
    }
    return sum;
}

void result_add_instances(const struct run *run, const struct store_config *config, cJSON *object)
{
    int64_t count = 0;

    FOR_EACH_RUN_OF (store, run, config)
        count += store->config->instance != NULL;
    if (config->is_template)
        json_add_integer(object, "instances", count);
}

/* A follower's value may hold its subject without a row to show for it. */
static bool has_held_orphans(const struct run *run, const struct store_run *store,
                             const struct target *target)
{
    for (size_t k = 0; target->pointer && k < run->session->catalog->swept_kind_count; k++)
        if (store->held[k].count)
            return true;
    if (!target_has_keys(target))
        return false;
    const struct kind_run *kind = &run->kinds[target->kind->number];
    FOR_EACH_BIT (i, &store->targets[target->index].seen)
        if (run_is_orphan(kind, i)
            && (bits_has(&kind->withheld, i) || bits_has(&store->held[target->kind->number], i)))
            return true;
    return false;
}

/* What the truths of its kinds leave of a target's best state. */
static enum target_state state_by_truth(const struct run *run, const struct target *target)
{
    enum target_state best = run->options.dry ? TARGET_PLANNED : TARGET_VERIFIED;

    for (const struct kind_run *kind = run->kinds;
         kind < run->kinds + run->session->catalog->kind_count; kind++)
        if ((kind->distrusted || kind->failed) && target_concerns(target, kind->kind))
            best = kind->distrusted ? MIN(best, TARGET_BLOCKED) : TARGET_FAILED;
    return best;
}

static enum target_state state_in(const struct run *run, const struct store_run *store,
                                  const struct target *target)
{
    if (store->failed)
        return TARGET_FAILED;
    if (!store->chosen)
        return TARGET_SKIPPED;
    if (!store->finished)
        return run->halted ? TARGET_BLOCKED : TARGET_FAILED;
    const bool held = store->targets[target->index].withheld_rows
                      || (target_erases(target) && has_held_orphans(run, store, target));
    enum target_state best = held ? TARGET_BLOCKED : state_by_truth(run, target);

    for (size_t k = 0; target_erases(target) && k < run->session->catalog->swept_kind_count; k++)
        if (store->sent[k].count)
            best = MIN(best, TARGET_PENDING);
    return best;
}

enum target_state result_target_state(const struct run *run, const struct target *target)
{
    enum target_state worst = TARGET_VERIFIED;

    FOR_EACH_RUN_OF (store, run, target->store) {
        const enum target_state state = state_in(run, store, target);

        worst = MIN(worst, state);
    }
    return worst;
}

enum target_state result_store_state(const struct run *run, const struct store_config *config)
{
    enum target_state worst = run->options.dry ? TARGET_PLANNED : TARGET_VERIFIED;

    FOR_EACH_RUN_OF (store, run, config)
        if (!store->chosen || store->failed)
            return store->failed ? TARGET_FAILED : TARGET_SKIPPED;
    for (size_t i = 0; i < config->target_count; i++) {
        const enum target_state state = result_target_state(run, &config->targets[i]);

        worst = MIN(worst, state);
    }
    return worst;
}

static bool has_truth_in_trouble(const struct run *run, const struct target *target)
{
    for (size_t k = 0; k < run->session->catalog->kind_count; k++)
        if ((run->kinds[k].unanswered || run->kinds[k].distrusted)
            && target_concerns(target, run->kinds[k].kind))
            return true;
    return false;
}

static bool waits_for_truth(const struct run *run, const struct store_run *store)
{
    const struct store_config *config = store->config;

    if (store->failed)
        return store->lacks_truth;
    if (!store->finished)
        return run->halted_by_truth;
    for (size_t i = 0; i < config->target_count; i++)
        if (state_in(run, store, &config->targets[i]) < TARGET_SKIPPED
            && !has_truth_in_trouble(run, &config->targets[i]))
            return false;
    return true;
}

bool result_waits_for_truth(const struct run *run, const struct store_config *config)
{
    if (result_store_state(run, config) >= TARGET_SKIPPED)
        return false;
    FOR_EACH_RUN_OF (store, run, config)
        if (!waits_for_truth(run, store))
            return false;
    return true;
}

int64_t result_orphans_in(const struct run *run, const struct store_run *store,
                          const struct target *target)
{
    const struct subject_kind *kind = target_listed_kind(target);
    int64_t count = 0;

    FOR_EACH_BIT (i, &store->targets[target->index].seen)
        count += !bits_has(&run->kinds[kind->number].spared, i);
    return count;
}

int64_t result_orphan_keys(const struct run *run, const struct target *target)
{
    int64_t count = 0;

    FOR_EACH_RUN_OF (store, run, target->store)
        count += target_has_keys(target) ? result_orphans_in(run, store, target) : 0;
    return count;
}

int64_t result_orphan_subjects(const struct run *run)
{
    int64_t count = 0;

    for (size_t k = 0; k < run->session->catalog->kind_count; k++)
        for (size_t i = 0; i < run->kinds[k].keys.count; i++)
            count += run_is_orphan(&run->kinds[k], i);
    return count;
}

int64_t result_pending(const struct run *run)
{
    int64_t count = 0;

    for (size_t k = 0; k < run->session->catalog->swept_kind_count; k++) {
        SCOPED(bits) sent = {0};

        FOR_EACH_STORE_RUN (store, run)
            bits_add_all(&sent, &store->sent[k]);
        count += sent.count;
    }
    FOR_EACH_JSON (request, run->requests)
        count += text_equal(json_string(request, "state"), "pending");
    return count;
}

int64_t result_target_rows(const struct run *run, const struct target *target, enum audience use)
{
    const struct target_run sum = result_sum(run, target);

    return sum.rows + (use == FOR_RESULT ? sum.withheld_rows : 0);
}

int64_t result_others_rows(const struct run *run, const struct target *target, enum audience use)
{
    const struct target_run sum = result_sum(run, target);

    return sum.others_rows + (use == FOR_RESULT ? sum.withheld_others_rows : 0);
}

int64_t result_rows(const struct run *run, enum audience use)
{
    const struct catalog *catalog = run->session->catalog;
    int64_t rows = 0;

    for (size_t s = 0; s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            if (target_erases(&catalog->stores[s].targets[i]))
                rows += result_target_rows(run, &catalog->stores[s].targets[i], use);
    return rows;
}

static void describe_target(const struct run *run, const struct target *target, enum audience use,
                            cJSON *item)
{
    const struct target_run sum = result_sum(run, target);

    target_to_json(target, item);
    json_add_string(item, "state", target_state_names[result_target_state(run, target)]);
    result_add_instances(run, target->store, item);
    json_add_integer(item, "keys", sum.keys);
    json_add_integer(item, "orphan_keys", result_orphan_keys(run, target));
    json_add_integer(item, "malformed_keys", sum.malformed_keys);
    json_add_integer(item, "rows", result_target_rows(run, target, use));
    if (target_has_keys(target))
        return;
    json_add_integer(item, "others_rows", result_others_rows(run, target, use));
    if (target->pointer)
        json_add_integer(item, "shared_values", sum.shared_values);
    if (target->dangling != DANGLING_IGNORE)
        json_add_integer(item, "dangling_rows", sum.dangling_rows);
}

void result_to_json(const struct run *run, enum audience use, cJSON *object)
{
    const struct catalog *catalog = run->session->catalog;

    json_add_integer(object, "orphan_subjects", result_orphan_subjects(run));
    json_add_integer(object, "rows", result_rows(run, use));
    json_add_integer(object, "pending_subjects", result_pending(run));
    diagnostics_to_json(&run->session->diagnostics, use, object);
    cJSON *targets = cJSON_AddArrayToObject(object, "targets");
    for (size_t s = 0; s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            describe_target(run, &catalog->stores[s].targets[i], use, json_push_object(targets));
}
