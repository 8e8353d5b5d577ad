/* An undo's turn in one database. */
#pragma once

#include "core/ports/store.h"
#include "core/undo/work.h"

/* A subject with copies there. */
struct undo_member {
    size_t number;  /* among the undo's subjects */
    int64_t newest; /* its last batch */
    int64_t size;
    enum undo_state state; /* UNDO_NO_COPY while it waits for its turn */
    const char *cause;     /* if it is left alone */
    bool in_conflict;      /* and a partial undo would get past that */
};

struct undo_database {
    struct undo *undo;
    const char *name; /* of the store, and the tag of any instance */
    const char *instance;
    struct undo_member *members;
    size_t member_count;

    /* During its turn. */
    struct store *store;
    struct table_targets targets; /* whatever the schema lacks is NULL */
    struct set target_ids;        /* likewise by index */
    struct bits settled;          /* the subjects that are done here */
    const char *begun_set;        /* in the ledger: those whose transaction may have been sent */
    bool inspected;
    bool gives_up; /* the rows that are in conflict */
};

/* The copies that are this turn's. */
struct copy_filter undo_copies_in(const struct undo_database *database, struct hashes subjects);

/* Asks each kind's truth about its subjects among these. */
bool undo_confirm(struct undo *undo, const struct subject *subjects, size_t count,
                  enum presence *presences, struct error *err);

/* Whether a night would leave the subject alone although it is absent. */
bool undo_is_spared(const struct undo *undo, const struct subject *subject);

/* Lets the store plan, which it cannot once a target is unfit. */
bool undo_inspect(struct undo_database *database, struct error *err);
