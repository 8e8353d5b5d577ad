/* Once a parent row has gone, its id is the only way to its children. So the ids that a batch
 * follows are kept in the ledger, encrypted with their subjects' keys, from its intent until a
 * query has found no child left. Each batch has one fact for them. In a store with followers it
 * also keeps the subjects themselves, since no walk there would find their keys again.
 *
 *     parent_ids_load()     before each plan
 *     parent_ids_attach()   the plan follows the kept ids too
 *     parent_ids_fact()     is written with the intent
 *     parent_ids_forget()   after the verification
 */
#pragma once

#include "core/evidence/session.h"
#include "core/ports/store.h"

struct kept_subject {
    struct subject subject;
    bool living; /* it was erased without regard to the truth */
};

struct kept_id {
    size_t subject;   /* among those of its record */
    const char *link; /* the columns of child and parent, which outlast a change of `action` */
    struct value value;
};

struct kept_record {
    const char *name;
    struct kept_subject *subjects;
    size_t subject_count;
    struct kept_id *ids;
    size_t id_count;
};

struct parent_ids {
    struct kept_record *records;
    size_t count;
};

bool parent_ids_load(struct session *session, const struct store_config *config,
                     struct arena *arena, struct parent_ids *kept, struct error *err);

/* Sets the batch's `kept_ids`, which borrow from `kept`. */
void parent_ids_attach(const struct parent_ids *kept, struct batch *batch);

/* The plan's ids, but not those of the subjects in `ended`, which goes by place and may be NULL.
 * A NULL `name` asks for a new one. The value is NULL if there is nothing to keep. */
struct fact parent_ids_fact(const struct session *session, const char *name,
                            const struct batch *batch, const struct plan *plan, const bool *ended,
                            bool living, struct arena *arena);

/* Takes the ended subjects and the plan's reused ids out of the loaded records, and writes `own`
 * with them if it has a name. */
bool parent_ids_forget(struct session *session, struct parent_ids *kept, const struct batch *batch,
                       const struct plan *plan, const bool *ended, struct fact own,
                       struct error *err);
