/* A truth behind PostgREST, as Supabase serves it. */
#pragma once

#include "core/driver.h"

extern const struct driver postgrest_driver;
