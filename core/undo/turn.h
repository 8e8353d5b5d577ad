/* Works through a database's members, and narrows a group that is refused down to those at fault.
 */
#pragma once

#include "core/undo/database.h"

/* Gives each member a state. False is the store's failure, or the ledger's or a truth's. */
bool undo_take_turn(struct undo_database *database, const struct store_config *config,
                    struct error *err);
