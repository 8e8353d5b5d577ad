/* The inside of a checker, for the files of this folder. */
#pragma once

#include "core/absence/absence.h"

#include <pthread.h>

/* A key known to be alive, and its stored spelling. Canaries last as long as the checker. */
struct canary {
    struct key key;
    struct value stored;
    enum key_form form;
};

struct absence_checker {
    const struct catalog *catalog;
    const struct subject_kind *kind;
    bool tried;
    bool prepared;
    struct error failure;

    /* Fixed once it is prepared. */
    const struct truth *first;
    enum key_form form; /* in which keys are sent */
    bool loose;         /* the truth may spell keys in other forms too */

    /* What its last whole listing held. */
    size_t listed;
    unsigned listed_forms;

    pthread_mutex_t mutex; /* guards the rest */
    struct truth **idle;
    size_t idle_count;
    size_t idle_capacity;
    size_t budget;
    size_t refusals;

    pthread_mutex_t canary_mutex; /* held while another canary is sought */
    struct arena canary_arena;
    struct canary *canaries;
    size_t canary_count;
    const struct canary *lost;
};

/* Takes a handle for one thread's use, and gives it back. */
bool checker_borrow(struct absence_checker *checker, struct truth **truth, struct error *err);
void checker_return(struct absence_checker *checker, struct truth *truth);

/* One request, retried. */
bool checker_send(const struct absence_checker *checker, struct truth *truth, struct values asked,
                  struct arena *arena, struct truth_answer *answer, struct error *err);
int64_t checker_retries(const struct absence_checker *checker);

/* Puts the truth's name before the error, and gives false. */
bool checker_error(const struct absence_checker *checker, struct error *err);

/* Asking in one given form. A strict question spares every key that an answer resembles. */
struct truth_question {
    enum key_form form;
    bool strict;
    bool alone; /* without a canary, so it proves no absence; any answer at all spares */
};
bool checker_ask_in_form(struct absence_checker *checker, struct truth_question question,
                         const struct key *keys, size_t count, enum presence *presences,
                         struct error *err);

bool canary_find(struct absence_checker *checker, struct truth *truth, struct error *err);

/* One that resembles none of the keys, if there is such a one. */
const struct canary *canary_pick(struct absence_checker *checker, const struct key *keys,
                                 size_t count);

/* Finds others, once; the loss of a second canary is ERROR_BLOCKED. */
bool canary_replace(struct absence_checker *checker, struct truth *truth, const struct canary *lost,
                    struct error *err);
