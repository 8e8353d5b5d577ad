/* The copies by which a sweep's erasure can be taken back: one for each subject of a batch.
 *
 * They are written with the batch's intent, so nothing changes before they are durable. One is
 * destroyed with the outcome of a batch that did nothing, by its subject's verified request, by the
 * undo that uses it, or by undo_log_tidy(). Each is sealed for its subject, database, run and
 * expiry, so it cannot be moved or made to last. */
#pragma once

#include "core/evidence/session.h"
#include "core/ports/saved.h"

/* A batch, opened. */
struct undo_layout {
    struct undo_batch batch;
    struct saved_tables tables;
    struct hash digest; /* of the tables: it ties the copies to them */
};

/* That of a batch of this session, without its seq. It borrows the tables. */
struct undo_layout undo_log_layout(const struct session *session, const struct store_config *config,
                                   const char *instance, struct saved_tables tables,
                                   const char **sealed_tables, struct arena *arena);

/* A copy for each chosen subject, even an empty one. A deleted row needs its owner to come back,
 * and lies only there. An updated one is in the copy of each whom it names. */
struct undo_copies undo_log_seal_batch(const struct session *session,
                                       const struct undo_layout *layout, const struct batch *batch,
                                       const bool *chosen, const struct saved_rows *saved,
                                       struct arena *arena);

/* A subject by the names that the ledger keeps, which outlast the catalog. */
struct subject_names {
    const char *kind;
    const char *key;
};

struct hash undo_log_hash(const struct session *session, struct subject_names names);

struct undo_copy undo_log_seal(const struct session *session, const struct undo_layout *layout,
                               struct subject_names names, const struct saved_text *rows,
                               struct arena *arena);

/* These three give false for what was altered. The second also sets `opened` so, if its batch has
 * gone; the third needs a copy that was read with its rows. */
bool undo_log_open_key(const struct session *session, const struct undo_copy *copy,
                       struct arena *arena, struct subject_names *names);
bool undo_log_read_layout(const struct session *session, const struct undo_batch *batch,
                          struct arena *arena, struct undo_layout *layout, bool *opened,
                          struct error *err);
bool undo_log_open_rows(const struct session *session, const struct undo_layout *layout,
                        const struct undo_copy *copy, size_t owner, struct saved_rows *saved);

/* When it is due to go: as was said when it was made, or sooner if `keep` has been shortened. */
int64_t undo_log_expiry(const struct session *session, const struct undo_batch *batch);

/* Visits the job's copies that have not expired, a page at a time, without their rows. A subject's
 * copies are neighbours. */
typedef bool undo_page_visitor(void *context, struct undo_copies page, struct error *err);
bool undo_log_each(const struct session *session, struct copy_filter filter,
                   undo_page_visitor *visit, void *context, struct error *err);

/* Those of every job. */
bool undo_log_destroy(const struct session *session, struct hashes subjects, struct error *err);

/* Destroys what has expired, and takes the bytes of all that was destroyed out of the ledger's
 * files. A failure of the second is a warning, and the next call tries again. */
bool undo_log_tidy(struct session *session, struct error *err);
