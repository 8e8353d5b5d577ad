/* The handles by which one store's batch looks into others. They only read, and are opened when
 * first needed. An instance is closed again at once, since there may be thousands. */
#pragma once

#include "core/evidence/holds.h"
#include "core/evidence/job_state.h"
#include "core/ports/instances.h"
#include "core/ports/store.h"

struct store_reader {
    struct instances instances; /* once they are listed */
    struct store *store;
    struct error *failure; /* once it is given up */
    bool seen_filled;      /* so if it is bare now, an erasure has emptied it */
};

/* Set the first three members. Without a ledger the second and third are NULL. */
struct store_readers {
    const struct catalog *catalog;
    struct session *session;
    const struct job_state *job_state;

    bool any_batch;            /* has been sent to any store, by the work that these serve */
    struct held_subjects held; /* as of that work's last plan */

    struct store_reader *items;
    struct arena arena;
};

struct store_reader *readers_get(struct store_readers *readers, const struct store_config *config);

/* A store's databases, the same at each call. */
bool readers_instances(struct store_readers *readers, const struct store_config *config,
                       struct instances *instances, struct error *err);

/* Visits each of those or, with `afresh`, each that there is now. */
typedef bool reader_visitor(void *context, struct store *store, struct error *err);
bool readers_visit(struct store_readers *readers, const struct store_config *config, bool afresh,
                   reader_visitor *visit, void *context, struct error *err);

/* Visits the one with this name; an ordinary store's is NULL. */
bool readers_visit_one(struct store_readers *readers, const struct store_config *config,
                       const char *instance_name, reader_visitor *visit, void *context,
                       struct error *err);

/* From now on, a visit of that store fails at once with this error. */
void readers_give_up(struct store_readers *readers, const struct store_config *config,
                     const struct error *err);
void readers_free(struct store_readers *readers);
