/* A run's findings in the terms that people and scripts read. */
#pragma once

#include "core/run/run.h"

enum target_state {
    TARGET_FAILED,
    TARGET_BLOCKED,
    TARGET_SKIPPED,
    TARGET_PLANNED,
    TARGET_PENDING,
    TARGET_VERIFIED
};
extern const char *const target_state_names[];

/* A template's figures are the sums of its instances', and its state is the worst of theirs. */

/* Only the counts and `forms` are set. */
struct target_run result_sum(const struct run *run, const struct target *target);

/* Adds `instances` for a template. */
void result_add_instances(const struct run *run, const struct store_config *config, cJSON *object);

enum target_state result_target_state(const struct run *run, const struct target *target);

/* The worst of its targets. */
enum target_state result_store_state(const struct run *run, const struct store_config *config);

/* Whether the store is failed or blocked only because a truth is out of reach or not trusted. */
bool result_waits_for_truth(const struct run *run, const struct store_config *config);
int64_t result_orphan_keys(const struct run *run, const struct target *target);
int64_t result_orphans_in(const struct run *run, const struct store_run *store,
                          const struct target *target); /* or dangling values */
int64_t result_orphan_subjects(const struct run *run);

/* The subjects and the requests that wait for a provider. */
int64_t result_pending(const struct run *run);

/* The rows that went or, for a reader of a dry or blocked run, would go. The total leaves retained
 * ones out. */
int64_t result_target_rows(const struct run *run, const struct target *target, enum audience use);
int64_t result_others_rows(const struct run *run, const struct target *target, enum audience use);
int64_t result_rows(const struct run *run, enum audience use);

/* Adds the totals, the diagnostics and the targets. */
void result_to_json(const struct run *run, enum audience use, cJSON *object);
