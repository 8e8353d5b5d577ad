/* `grace`: a key goes only if an earlier run found it absent long enough ago, and none has found it
 * alive since. Without `grace` no time is kept. */
#pragma once

#include "core/run/run.h"

/* `presences` go by the kind's keys. */
bool grace_forget_living(struct run *run, const struct kind_run *kind,
                         const unsigned char *presences, struct error *err);

/* Spares the orphans whose time has not come, and starts the time of new ones. */
bool grace_spare(struct run *run, struct kind_run *kind, struct error *err);

/* After the erasure: forgets those that came alive or have no rows any more and, if `all_erased`,
 * the orphans too. */
bool grace_forget_ended(struct run *run, const struct kind_run *kind, bool all_erased,
                        struct error *err);

/* Whether no other key has a time that would have to be forgotten if it were alive. */
bool grace_concerns_only(struct run *run, const struct kind_run *kind, const struct bits *keys,
                         bool *only, struct error *err);
