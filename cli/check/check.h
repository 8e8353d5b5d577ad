/* `check` tests everything that it can reach and gathers findings; nothing in it stops at the first
 * failure. */
#pragma once

#include "cli/command.h"
#include "core/discover/coverage.h"

enum severity {
    SEVERITY_OK,
    SEVERITY_WARNING, /* worth knowing; leaves the exit status alone */
    SEVERITY_GAP,     /* personal data that the catalog may miss */
    SEVERITY_PROBLEM, /* a run would fail, or lose its evidence */
    SEVERITY_COUNT,
};

struct check_finding {
    enum severity severity;
    const char *check; /* a fixed word for scripts */
    const char *place;
    const char *message;
    const char *remedy; /* NULL with SEVERITY_OK */
};

struct checks {
    const struct catalog *catalog;
    struct absence_checker **checkers; /* by kind; NULL where the truth cannot be asked */
    struct coverage *coverage;
    struct check_finding *findings;
    size_t finding_count;
    struct set *undo_limits; /* see core/undo/limits.h */
    bool unfit_catalog;      /* an expression does not compile */
    struct arena *arena;
};

/* Copies the finding's texts. */
void checks_add(struct checks *checks, struct check_finding finding);

/* A problem from an error, whose hint is a better remedy than `remedy`. */
void checks_fail(struct checks *checks, const char *check, const char *place,
                 const struct error *err, const char *remedy);

/* Prints the findings, and sets the exit status. */
void checks_print(const struct checks *checks, struct invocation *call);

/* Gives whether it found no problem. */
bool checks_store(struct checks *checks, const struct store_config *config);
void checks_template(struct checks *checks, const struct store_config *config,
                     struct instances instances);

/* An ordinary store or an instance. The caller closes `store`. */
struct checked_database {
    struct store *store;
    const struct schema *schema; /* NULL without tables */
    bool *sound;                 /* by target */
    bool silent;                 /* it did not answer, but may later */
};

/* Its connection, targets and privileges. False if nothing more can be asked of it. */
bool checks_inspect(struct checks *checks, const struct store_config *config,
                    struct checked_database *database);

/* Part of that, for a catalog with `undo`. */
void checks_undo(struct checks *checks, const struct checked_database *database);

/* Then what samples of its targets show. */
void checks_rows(struct checks *checks, const struct checked_database *database);
bool checks_sample_target(struct store *store, const struct target *target, struct arena *arena,
                          struct values *sample, struct error *err);

/* For a follower whose store and whose parent's have no problem. */
void checks_follower(struct checks *checks, const struct target *follower);

/* What only the rows show about a target that has been inspected. */
void checks_target_rows(struct checks *checks, struct store *store, const struct target *target);

/* The open questions of the whole catalog. */
void checks_reviews(struct checks *checks);

/* What the schema alone shows about a target. False if the target cannot work. */
bool checks_target_schema(struct checks *checks, const struct target *target,
                          const struct schema *schema);

void checks_coverage(struct checks *checks, const struct sampler *sampler);
void checks_coverage_by_names(struct checks *checks, const struct store_config *config,
                              const struct schema *schema);

/* Search indexes, stored views and tables that triggers fill. Only warnings. */
void checks_copies(struct checks *checks, struct store *store, const struct schema *schema);

/* Warns if the kind's truth, which has a checker, can give a deleted key to a newcomer. */
void checks_reused_keys(struct checks *checks, const struct subject_kind *kind);

/* Whether the entry is one that ends that warning. The truth need not be in the entry's store. */
bool checks_accepts_reuse(const struct ignored *ignored, const struct subject_kind *kind);

/* What it shows about the store as a whole. */
void checks_store_schema(struct checks *checks, const struct store_config *config,
                         const struct schema *schema);
