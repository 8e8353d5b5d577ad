/* Counting the rows of many subjects in one plan, each as a plan of its own would: a row that two
 * of them share counts for both. */
#pragma once

#include "core/erase/decide.h"

/* A `row_visitor` for findings with `entangled`. */
void apart_count(void *context, const struct row_facts *row);
