/* The ledger, written once over a SQL connection. These are the drivers' `open_ledger`. */
#pragma once

#include "core/ports/ledger.h"

bool sqlite_ledger_open(const struct settings *settings, enum access access, struct ledger **ledger,
                        struct error *err);
bool postgres_ledger_open(const struct settings *settings, enum access access,
                          struct ledger **ledger, struct error *err);
