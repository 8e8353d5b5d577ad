/* A batch's tally as the evidence needs it: by target, and by subject. */
#pragma once

#include "core/evidence/session.h"

struct target_sum {
    int64_t rows;
    int64_t subjects;
    int64_t others_rows;
    int64_t dangling_rows;
};

/* For each subject of the batch, whether the tally has rows of it that are to be erased. */
bool *subjects_with_rows(const struct batch *batch, const struct tally *tally, struct arena *arena);

/* A dangling value is nobody, and so gets no tombstone. Gives how many were taken out. */
int64_t sums_leave_out_dangling(const struct batch *batch, bool *chosen);

struct hashes sums_hash_chosen(const struct session *session, const struct batch *batch,
                               const bool *chosen, struct arena *arena);

void hashes_sort(struct hashes hashes);

/* NULL if the list does not have it. */
const struct hash *hashes_find(struct hashes sorted, const struct hash *hash);

/* The parts of a target's `rows` that the evidence tells apart, where there are any. */
void sums_add_parts(cJSON *item, struct target_sum sum);

/* Retained rows count only for the subjects in `retaining`. */
struct target_sum *sums_by_target(const struct batch *batch, const struct tally *tally,
                                  const bool *retaining, struct arena *arena);
