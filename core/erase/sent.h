/* Erasures that a store with `confirm_within` has accepted and not yet done. Each subject has a
 * fact in the ledger from the outcome of its batch until a count finds nothing, so that it is not
 * sent again, its key is not lost, and its rows are counted when they have gone. */
#pragma once

#include "core/evidence/session.h"

struct sent_erasure {
    const char *name;  /* of its fact */
    const cJSON *note; /* {at, kind, key, rows: {TARGET ID: count}} */
};

/* A zeroed one is empty. */
struct sent_erasures {
    struct sent_erasure *items;
    struct set names; /* numbers them */
    struct arena arena;
};

bool sent_load(const struct session *session, const struct store_config *config,
               struct sent_erasures *sent, struct error *err);
void sent_erasures_free(struct sent_erasures *sent);

/* NULL if the subject has none. */
const struct sent_erasure *sent_find(const struct sent_erasures *sent,
                                     const struct session *session,
                                     const struct store_config *config,
                                     const struct subject *subject);

/* Its key lives in `arena`. False if the catalog no longer has that kind. */
bool sent_subject(const struct session *session, const struct sent_erasure *erasure,
                  struct arena *arena, struct subject *subject);
bool sent_is_overdue(const struct store_config *config, const struct sent_erasure *erasure);
int64_t sent_rows(const struct sent_erasure *erasure, const struct target *target);

/* `rows` go by target. Sending again does not start the time anew. */
struct fact sent_fact(const struct session *session, const struct store_config *config,
                      const struct subject *subject, const struct sent_erasure *earlier,
                      const int64_t *rows, struct arena *arena);
