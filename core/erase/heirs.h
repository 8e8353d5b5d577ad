/* Asks the truth about those to whom a batch would give rows. */
#pragma once

#include "core/absence/absence.h"
#include "core/erase/decide.h"

/* Adds an obstacle to the findings for each heir who is not alive. */
bool heirs_judge(struct checkers *checkers, struct batch_findings *findings, struct error *err);
