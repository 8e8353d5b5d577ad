/* The inside of an oracle, for the files of this folder. */
#pragma once

#include "core/absence/absence.h"

#include <pthread.h>

/* A key known to be alive, and its stored spelling. Canaries last as long as the oracle. */
struct canary {
    struct key key;
    struct value stored;
    enum key_form form;
};

struct oracle {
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
bool oracle_borrow(struct oracle *oracle, struct truth **truth, struct error *err);
void oracle_return(struct oracle *oracle, struct truth *truth);

/* One request, retried. */
bool oracle_send(const struct oracle *oracle, struct truth *truth, struct values asked,
                 struct arena *arena, struct truth_answer *answer, struct error *err);
int64_t oracle_retries(const struct oracle *oracle);

/* Puts the truth's name before the error, and gives false. */
bool oracle_error(const struct oracle *oracle, struct error *err);

/* Asking in one given form. A strict question spares every key that an answer resembles. */
struct question {
    enum key_form form;
    bool strict;
};
bool oracle_pose(struct oracle *oracle, struct question question, const struct key *keys,
                 size_t count, enum presence *presences, struct error *err);

bool canary_find(struct oracle *oracle, struct truth *truth, struct error *err);

/* One that resembles none of the keys, if there is such a one. */
const struct canary *canary_pick(struct oracle *oracle, const struct key *keys, size_t count);

/* Finds others, once; the loss of a second canary is ERROR_BLOCKED. */
bool canary_replace(struct oracle *oracle, struct truth *truth, const struct canary *lost,
                    struct error *err);
