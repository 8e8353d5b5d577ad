#include "core/run/result.h"

const char *const target_state_names[] = {"failed",  "blocked",  "skipped",
                                          "planned", "verified", NULL};

static const struct store_run *store_of(const struct run *run, const struct target *target)
{
    return &run->stores[target->store->number];
}

static bool has_held_orphans(const struct run *run, const struct target *target)
{
    const struct store_run *store = store_of(run, target);
    const struct kind_run *kind = &run->kinds[target->kind->number];

    for (size_t i = 0; i < kind->keys.count; i++)
        if (bits_has(&store->targets[target->index].seen, i) && run_is_orphan(kind, i)
            && (bits_has(&kind->withheld, i) || bits_has(&store->held[target->kind->number], i)))
            return true;
    return false;
}

/* What the truths of its kind, or of every kind in its store, leave of a target's best state. */
static enum target_state state_by_truth(const struct run *run, const struct target *target,
                                        enum target_state best)
{
    for (size_t i = 0; i < target->store->target_count; i++) {
        const struct subject_kind *kind = target->store->targets[i].kind;

        if (!kind || (target->kind && kind != target->kind))
            continue;
        if (run->kinds[kind->number].distrusted)
            best = MIN(best, TARGET_BLOCKED);
        else if (run->kinds[kind->number].failed)
            best = TARGET_FAILED;
    }
    return best;
}

enum target_state result_target_state(const struct run *run, const struct target *target)
{
    const struct store_run *store = store_of(run, target);

    if (store->failed)
        return TARGET_FAILED;
    if (!store->chosen)
        return TARGET_SKIPPED;
    if (!store->finished)
        return run->halted ? TARGET_BLOCKED : TARGET_FAILED;
    const bool held =
        store->targets[target->index].withheld_rows
        || (target_has_keys(target) && target_erases(target) && has_held_orphans(run, target));
    if (held)
        return TARGET_BLOCKED;
    return state_by_truth(run, target, run->options.dry ? TARGET_PLANNED : TARGET_VERIFIED);
}

enum target_state result_store_state(const struct run *run, const struct store_config *config)
{
    const struct store_run *store = &run->stores[config->number];
    enum target_state worst = run->options.dry ? TARGET_PLANNED : TARGET_VERIFIED;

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

bool result_waits_for_truth(const struct run *run, const struct store_config *config)
{
    const struct store_run *store = &run->stores[config->number];

    if (result_store_state(run, config) >= TARGET_SKIPPED)
        return false;
    if (store->failed)
        return store->lacks_truth;
    if (!store->finished)
        return run->halted_by_truth;
    for (size_t i = 0; i < config->target_count; i++)
        if (result_target_state(run, &config->targets[i]) < TARGET_SKIPPED
            && !has_truth_in_trouble(run, &config->targets[i]))
            return false;
    return true;
}

int64_t result_orphan_keys(const struct run *run, const struct target *target)
{
    const struct bits *seen = &store_of(run, target)->targets[target->index].seen;
    int64_t count = 0;

    if (!target_has_keys(target))
        return 0;
    const struct kind_run *kind = &run->kinds[target->kind->number];
    for (size_t i = 0; i < kind->keys.count; i++)
        count += bits_has(seen, i) && !bits_has(&kind->spared, i);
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

int64_t result_target_rows(const struct run *run, const struct target *target, enum audience use)
{
    const struct target_run *found = &store_of(run, target)->targets[target->index];

    return found->rows + (use == FOR_RESULT ? found->withheld_rows : 0);
}

int64_t result_others_rows(const struct run *run, const struct target *target, enum audience use)
{
    const struct target_run *found = &store_of(run, target)->targets[target->index];

    return found->others_rows + (use == FOR_RESULT ? found->withheld_others_rows : 0);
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
    const struct target_run *found = &store_of(run, target)->targets[target->index];

    target_to_json(target, item);
    json_add_string(item, "state", target_state_names[result_target_state(run, target)]);
    json_add_integer(item, "keys", found->keys);
    json_add_integer(item, "orphan_keys", result_orphan_keys(run, target));
    json_add_integer(item, "malformed_keys", found->malformed_keys);
    json_add_integer(item, "rows", result_target_rows(run, target, use));
    if (target_has_keys(target))
        return;
    json_add_integer(item, "others_rows", result_others_rows(run, target, use));
    if (target->dangling != DANGLING_IGNORE)
        json_add_integer(item, "dangling_rows", found->dangling_rows);
}

void result_to_json(const struct run *run, enum audience use, cJSON *object)
{
    const struct catalog *catalog = run->session->catalog;

    json_add_integer(object, "orphan_subjects", result_orphan_subjects(run));
    json_add_integer(object, "rows", result_rows(run, use));
    diagnostics_to_json(&run->session->diagnostics, use, object);
    cJSON *targets = cJSON_AddArrayToObject(object, "targets");
    for (size_t s = 0; s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            describe_target(run, &catalog->stores[s].targets[i], use, json_push_object(targets));
}
