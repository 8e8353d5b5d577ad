/* Checks the whole chain of evidence, of every job in the ledger. */
#pragma once

#include "core/evidence/evidence.h"

enum { AUDIT_PROBLEMS_KEPT = 20 };

struct audit {
    int64_t entries;
    int64_t tombstones;
    struct hash_text head;                     /* empty if there are no entries */
    int64_t noted_seq;                         /* the entry that has the noted head; 0 if none */
    const char *problems[AUDIT_PROBLEMS_KEPT]; /* the first ones, in the session's arena */
    size_t problem_count;                      /* of all */
};

/* `noted_head` is the start of a hash, in lower case, or NULL. A problem found is no error. */
bool audit_evidence(struct session *session, const char *noted_head, struct audit *audit,
                    struct error *err);
