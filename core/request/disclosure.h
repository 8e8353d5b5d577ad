/* What an export may show. A subject's own row is given whole. Of another's row, and of all that
 * hangs from it, only the mention is given: the value by which the target found it. */
#pragma once

#include "core/erase/decide.h"

typedef void disclosure_visitor(void *context, const struct target *target, const cJSON *row,
                                bool whole);

/* For a batch of one subject. */
bool disclosure_export(struct store *store, const struct batch_findings *findings,
                       const struct plan *plan, disclosure_visitor *visit, void *context,
                       struct error *err);
