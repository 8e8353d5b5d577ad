/* Each subject's share of a request's batch, as its intent and outcome hold it:
 * {TOMBSTONE: {TARGET ID: [rows, others_rows]}}. A receipt is the sum of these, so it misses
 * nothing when an attempt is killed, and counts nothing twice. */
#pragma once

#include "core/evidence/session.h"

/* Of the targets that erase. A subject whose rows all count for another has an empty share. */
cJSON *shares_of(const struct session *session, const struct batch *batch,
                 const struct tally *tally);

/* Those planned, less those left, which may be NULL. */
cJSON *shares_less(const cJSON *planned, const cJSON *left);

/* Whose they are, sorted, in `arena`. */
struct hashes shares_subjects(const cJSON *shares, struct arena *arena);

struct share {
    int64_t rows;
    int64_t others_rows;
};

/* One member of a subject's share, or NULL for none. */
struct share share_read(const cJSON *member);

/* Adds to a subject's share of the target with that id. */
void share_add(cJSON *subject, const char *target, struct share more);
