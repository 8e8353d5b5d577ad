/* What a command has to tell besides its counts. Warnings and errors are printed when they are
 * noted, and kept for the result. Any thread may add to the diagnostics. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

#include <pthread.h>

struct noted_error {
    const char *store; /* NULL if it is not one store's */
    const char *class;
    const char *message;
    bool of_truth;
};

/* Why a person must look, and what would let the work go on. */
struct block {
    const char *guard;
    const char *reason;
    const char *release;
};

/* Subjects whom a store refused, and who are tried again next time. */
struct set_aside {
    const char *store;
    const char *title;
    const char *table; /* NULL if it is not known */
    const char *cause;
    const char *remedy;
    size_t subjects;
};

struct diagnostics {
    const char **warnings;
    size_t warning_count;
    size_t uncatalogued; /* how many of the warnings name a column that no target covers */
    struct noted_error *failures;
    size_t failure_count;
    struct block *blocks;
    size_t block_count;
    struct set_aside *set_aside;
    size_t set_aside_count;

    pthread_mutex_t mutex;
    struct arena arena;
};

void diagnostics_init(struct diagnostics *diagnostics);
void diagnostics_free(struct diagnostics *diagnostics);

/* A note that is there already is not added again; the first call says whether it was new. An error
 * of the truth is no store's. */
bool diagnostics_warn(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2);
void diagnostics_fail(struct diagnostics *diagnostics, const char *store, const struct error *err);
void diagnostics_block(struct diagnostics *diagnostics, const char *guard, const char *reason,
                       const char *release);

/* This is an error as well. */
void diagnostics_set_aside(struct diagnostics *diagnostics, struct set_aside note,
                           enum error_kind kind);

/* Adds `warnings`, `errors`, `blocks` and, to a result, `set_aside`. The evidence keeps only the
 * class of an error. */
enum audience { FOR_RESULT, FOR_EVIDENCE };
void diagnostics_to_json(const struct diagnostics *diagnostics, enum audience use, cJSON *object);
