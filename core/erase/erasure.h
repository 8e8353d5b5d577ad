/* The one path by which rows go, for sweeps, requests and replays alike. It cuts the candidates
 * into batches (attempt.h says what becomes of one), and narrows a batch that is refused down to
 * the subjects at fault, so that the others go.
 *
 *     erasure_apply()   gives each candidate its fate, also after an error
 *     erasure_cause()   says why one was held or set aside
 *     erasure_free()
 */
#pragma once

#include "core/absence/absence.h"
#include "core/erase/decide.h"
#include "core/erase/readers.h"
#include "core/evidence/evidence.h"

enum erasure_mode {
    ERASURE_COUNT,   /* counts the rows, even of subjects that would be held */
    ERASURE_DRY_RUN, /* everything up to the intent */
    ERASURE_ERASE,
};

/* Which subjects must be confirmed absent. The others go even if they are alive. */
enum confirmation { CONFIRM_ALL, CONFIRM_INTEGER_KEYS, CONFIRM_NONE };

/* Why subjects were held, set aside or left waiting. */
struct cause {
    const char *guard; /* NULL unless they were held */
    bool waits;        /* for their children in another store */
    const char *table; /* may be NULL */
    const char *reason;
    const char *remedy;
    enum error_kind kind;
    size_t subjects;
};

struct erasure {
    struct session *session;
    struct checkers *checkers;
    struct store_readers *readers;
    struct store *store;
    struct candidates candidates;
    enum origin origin;
    enum erasure_mode mode;
    enum confirmation confirmation;
    const struct spelling_hints *hints; /* by target; may be NULL */
    const bool *first;                  /* likewise: whether this is the target's first sweep */
    bool freezes;                       /* it applies only the targets that do */
    bool in_doubt;                      /* the store has an open intent, to be closed afterwards */

    /* Asked before each batch, and may refuse it. May be NULL. */
    bool (*gate)(struct session *session, struct error *err);

    /* Rows are those erased or, if none are to be, counted. */
    int64_t *rows;        /* by target; the caller's */
    int64_t *others_rows; /* likewise, or NULL: those of them that were other people's */
    int64_t returned_rows;
    int64_t restorable_until; /* from backups */
    int64_t undo_until;
    size_t batches;
    bool sent; /* some batch has taken effect, or may have */

    /* If set, it takes the same rows by the candidates' numbers. */
    struct tally *detail;
    struct tally *shared; /* likewise, the followed values that were left to their other holders */
    /* If set, a count adds those whom something would hold, and those whose value has rows that
     * count for another. */
    struct bits *involved;

    struct cause *causes; /* one for each reason */
    size_t cause_count;
    uint32_t *first_causes; /* by candidate: an index, plus one */
    struct arena arena;
};

bool erasure_apply(struct erasure *erasure, struct error *err);
void erasure_free(struct erasure *erasure);

bool erasure_confirms(const struct erasure *erasure, const struct subject_kind *kind);

/* For a candidate that was held, set aside or left waiting. */
const struct cause *erasure_cause(const struct erasure *erasure, size_t number);

/* Notes the subjects set aside, and if asked those left waiting, as errors and under `set_aside`.
 * Gives whether there were any. */
bool erasure_note_set_aside(const struct erasure *erasure, bool with_waiting);

/* A store that waits for its children has their turn and its own again, up to so many in all. The
 * application may add a pointer meanwhile, or a value's other holder may leave. */
enum { MOST_ROUNDS = 3 };

/* Lets the store remove what erased rows left in its files. False after a warning. */
bool erasure_wipe(struct session *session, struct store *store);

/* The error for subjects whose fate is FATE_REMAINS. Gives false. */
bool erasure_remains_error(const struct store_config *config, size_t subjects, struct error *err);
