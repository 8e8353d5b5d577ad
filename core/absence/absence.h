/* The Absence rule. A checker asks one kind's truth, with retries, and calls a key absent only on a
 * whole reply that holds the canary and nothing that was not asked for. Threads may share
 * absence_ask(). Errors name the truth and are `upstream`; ERROR_BLOCKED means that it cannot be
 * trusted at all. */
#pragma once

#include "core/ports/truth.h"

enum presence {
    PRESENCE_UNKNOWN,
    PRESENCE_ALIVE,
    PRESENCE_ABSENT,
    PRESENCE_REFUSED,   /* the truth's column could not hold it, so it is no key */
    PRESENCE_UNDECIDED, /* its condition of being alive is NULL, or it lies outside `match` */
    PRESENCES
};

struct absence_checker;

/* The first contacts nothing, and the second accepts NULL. */
struct absence_checker *absence_new(const struct catalog *catalog, const struct subject_kind *kind);
void absence_free(struct absence_checker *checker);

/* A checker for each kind, made when it is first needed. Start with only `catalog` set. */
struct checkers {
    const struct catalog *catalog;
    struct absence_checker **by_kind;
};
struct absence_checker *checkers_get(struct checkers *checkers, const struct subject_kind *kind);
void checkers_free(struct checkers *checkers);

/* A few dozen living keys as the truth stores them, in one try and without a canary. */
bool absence_sample(const struct subject_kind *kind, struct arena *arena, struct values *living,
                    struct error *err);

/* Connects and finds a canary. Later calls give the same result at once. */
bool absence_prepare(struct absence_checker *checker, struct error *err);

/* These four need a prepared checker. */
struct truth_identity absence_identity(const struct absence_checker *checker);
bool absence_reuses_keys(const struct absence_checker *checker);
size_t absence_concurrency(const struct absence_checker *checker);

/* How many members of the set, from `first` on, fill one request; at least one. */
size_t absence_fit(struct absence_checker *checker, const struct set *keys, size_t first);

/* A first look at distinct keys, the living among them. Where the truth may spell a key in its own
 * way, an absence holds only after absence_check_spellings(). */
bool absence_ask(struct absence_checker *checker, const struct key *keys, size_t count,
                 enum presence *presences, struct error *err);

/* Reads such a truth in full, and adds to `living` the numbers of the `keys` that it holds. */
struct bits;
bool absence_check_spellings(struct absence_checker *checker, const struct set *keys,
                             struct bits *living, struct error *err);

/* The full test, for distinct keys that are thought absent: any answer that resembles one of them
 * spares it. */
bool absence_confirm(struct absence_checker *checker, const struct key *keys, size_t count,
                     enum presence *presences, struct error *err);

/* The same for those of the subjects that are of the checker's kind. The others' presences stay. */
bool absence_confirm_subjects(struct absence_checker *checker, const struct subject *subjects,
                              size_t count, enum presence *presences, struct error *err);
