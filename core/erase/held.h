/* Giving a batch the subjects under a legal hold, with all the values that lead from them. */
#pragma once

#include "core/erase/readers.h"

/* As the batch's own store sees them. Does nothing without holds. */
bool held_attach(struct store_readers *readers, struct store *store, struct batch *batch,
                 struct error *err);

/* After that: as the other stores of the same database do, whose targets may share its rows. */
bool held_attach_beside(struct store_readers *readers, const struct store *store,
                        struct batch *batch, struct error *err);
