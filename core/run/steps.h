/* The steps of a run, in their order. A store's or a truth's failure is noted in the run, and the
 * others go on; false means that the run as a whole cannot. */
#pragma once

#include "core/run/run.h"

/* Decides whether there is work: a pause, the day's claim, the lease, the approval, the stores.
 * Without work it sets the run's state. */
bool begin_run(struct run *run, bool *work, struct error *err);

/* Takes up the erasure requests that are due or unfinished. */
bool serve_requests(struct run *run, struct error *err);

/* Lists the templates' instances, and closes the intents of killed runs. It cannot fail. */
bool recover_stores(struct run *run);

/* Walks the targets, and leaves each kind's absent keys. For a replay those are the keys with a
 * tombstone. */
bool walk_targets(struct run *run, struct error *err);

/* Drops the keys that only a lookup has, with no children left. */
bool drop_childless(struct run *run, struct error *err);

/* Spares those under a legal hold or `keep`, in their `grace`, or with a request not yet due. */
bool spare_subjects(struct run *run, struct error *err);

/* The last of those alone. Requests arrive during a run, so each store's turn begins with it. */
bool spare_requested(struct run *run, struct error *err);

/* Holds the subjects that a `review` concerns. It cannot fail. */
bool hold_open_questions(struct run *run);

/* Lets the guards judge, and notes what they hold. */
bool apply_guards(struct run *run, struct error *err);

/* For a replay, in place of the guards: spares the subjects that are alive again. */
bool spare_revived(struct run *run, struct error *err);

/* Store by store, children first, erases what is released and counts the rest. A dry run only
 * counts. */
bool erase_stores(struct run *run, struct error *err);

/* Warns of erased subjects who are alive again, while their copies last. It cannot fail. */
bool tell_of_returned(struct run *run);

/* Destroys the copies for undo that have expired, whatever else the run may do. */
void tidy_undo_log(struct run *run);

/* Sets the run's state, writes its entry and finishes the claim. */
void record_run(struct run *run);
