/* Tells erased subjects from all others, for many keys and in bounded memory. A subject is erased
 * if it has a tombstone and the truth does not show it alive again. */
#pragma once

#include "base/bits.h"
#include "core/absence/absence.h"
#include "core/evidence/session.h"

/* Start with the first three members set, and `keys` as key_set() gives it. */
struct erased_filter {
    struct session *session;
    const struct subject_kind *kind;
    struct absence_checker *checker;
    struct set keys;
    size_t judged;
    struct bits erased; /* by the numbers of `keys` */
};

/* Judges the keys added since the last call. */
bool erased_filter_judge(struct erased_filter *filter, struct error *err);

/* Forgets all keys if there are many; their numbers then start again. */
void erased_filter_trim(struct erased_filter *filter);
void erased_filter_free(struct erased_filter *filter);
