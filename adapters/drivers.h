#pragma once

#include "core/ports/driver.h"

/* Every kind of outside system. Ends with NULL. */
extern const struct driver *const drivers[];
