/* One try at one batch. Its rows are settled once, by the plan, and all that follows acts on those.
 *
 *     plan -> decide -> confirm -> save -> intent -> erase -> outcome -> verify
 *       ^________|_________|                  |________|
 *     a subject has left or joined    after a wait: check the lease, confirm again
 *
 * A legal hold that is placed at any point before the erasure starts the try over.
 *
 * The store refuses a plan that no longer holds, so a try erases the planned rows or nothing. What
 * the verification finds is for a further batch, with a plan of its own. */
#pragma once

#include "base/retry.h"
#include "core/erase/erasure.h"
#include "core/erase/follow.h"
#include "core/erase/parent_ids.h"
#include "core/erase/pieces.h"
#include "core/erase/sent.h"

enum attempt_end {
    ATTEMPT_FAILED,   /* the erasure must stop */
    ATTEMPT_SET_BACK, /* nothing is known to have gone: see `setback` and the error */
    ATTEMPT_AGAIN,    /* worth another try at once */
    ATTEMPT_READY,    /* planned, decided and confirmed */
    ATTEMPT_ENDED,    /* each member has a fate, or is due for a further batch */
};

/* How much one try may take on. Subjects who need each other are not bound by it. */
struct try_terms {
    int64_t budget_ms; /* these three as in `struct lock_time` */
    int64_t limit_ms;
    bool guessed;
    enum extent extent; /* and these as in `struct batch` */
    size_t most_rows;
    bool may_shrink; /* fewer subjects or a smaller piece can follow */
};

/* It lasts for a whole erasure. */
struct batch_attempt {
    struct erasure *erasure;

    /* Set for each try. The chosen come first; the try adds the candidates whom they need. */
    size_t *members;
    size_t member_count;
    size_t member_capacity;
    size_t chosen;
    struct try_terms terms;
    bool isolating;
    bool patient; /* all the same */
    struct retry retry;
    int64_t waiting_since; /* of the first try that waited too long; 0 if none has */

    /* A spared value's other holder may be a candidate of another batch. So those who have one are
     * put off, and then go together. */
    bool may_put_off;
    struct bits put_off;
    bool any_sharer; /* some batch has had a value that others hold */

    struct pieces pieces; /* of the last subject that was split */

    /* After ATTEMPT_SET_BACK. */
    enum setback setback;
    const char *table;
    bool legal_hold;
    bool planned;

    /* The subjects of batches that may yet take effect. */
    struct subject *doubted;
    size_t doubted_count;
    unsigned char *commits; /* by candidate: how many of its batches were verified in vain */

    /* The try's own. */
    struct arena arena;
    struct parent_ids kept;
    struct sent_erasures sent;
    struct following following;
    struct kin kin;
    struct batch batch;
    struct plan plan;
    struct batch_findings findings;
    struct saved_rows saved;
    struct freshness freshness;
    struct lock_time lock_time;
    struct tally left;
    int64_t planned_after; /* the evidence's newest entry before the plan */
};

void attempt_add(struct batch_attempt *attempt, size_t number);

/* The two halves of a try, in attempt.c and commit.c. The second follows only ATTEMPT_READY. */
enum attempt_end attempt_prepare(struct batch_attempt *attempt, struct error *err);
enum attempt_end attempt_commit(struct batch_attempt *attempt, struct error *err);

/* Gives a candidate the fate that goes with the cause. */
void attempt_blame(struct batch_attempt *attempt, size_t number, struct cause cause);
void attempt_free(struct batch_attempt *attempt);

/* What the halves share. */
/* `spared` is set if a subject or a followed value has dropped out. */
bool attempt_confirm(struct batch_attempt *attempt, bool *spared, struct error *err);
bool attempt_has_work(const struct batch_attempt *attempt, const struct tally *tally);
int64_t attempt_rows(const struct batch_attempt *attempt); /* that its plan would erase */

/* Around the calls of the store that the try's terms bind. */
void attempt_start_clock(struct batch_attempt *attempt);
void attempt_stop_clock(struct batch_attempt *attempt);
void attempt_credit(const struct batch_attempt *attempt, const struct tally_item *item,
                    int64_t rows);
void attempt_end_with(struct batch_attempt *attempt, size_t place, enum fate fate);

/* deferral.c: these take out of the batch whoever is under a legal hold, before it is gathered; and
 * whoever must wait for one or for a provider, once it is planned. */
bool attempt_spare_held(struct batch_attempt *attempt, struct error *err);
bool attempt_defer(struct batch_attempt *attempt, bool *changed, struct error *err);

/* Likewise. The first forgets what was sent for those who have come alive. The second gives the
 * notes on those whom a provider has accepted and not yet erased; the third, their fate. */
bool attempt_forget_sent(struct batch_attempt *attempt, struct error *err);
struct facts attempt_note_sent(struct batch_attempt *attempt);
enum fate attempt_fate_when_sent(const struct batch_attempt *attempt, size_t place);

/* Drops the kept ids that have served their purpose. `own` names the batch's, and may be NULL. */
bool attempt_forget_ids(struct batch_attempt *attempt, const char *own, struct error *err);
