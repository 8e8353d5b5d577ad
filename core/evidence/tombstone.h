#pragma once

#include "core/evidence/session.h"

/* For each key, whether its subject has been erased, or was about to be. Any thread may call it. */
bool tombstones_find(const struct session *session, const struct subject_kind *kind,
                     const struct key *keys, size_t count, bool *tombstoned, struct error *err);
