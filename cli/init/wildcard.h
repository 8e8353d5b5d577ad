/* Patterns, with * as their only wildcard, that cover a list of names. */
#pragma once

#include "core/ports/value.h"

/* From the widest, which lets the most newcomers in, to the narrowest. */
enum wildcard_width { WILDCARD_WORDS, WILDCARD_LETTERS, WILDCARD_BYTES, WILDCARD_WIDTHS };

/* The names are texts with the same number of slashes. */
const char *wildcard_cover(struct values names, enum wildcard_width width, struct arena *arena);

/* The last word before the first wildcard, as a name for a store; or NULL. */
const char *wildcard_name(const char *pattern, struct arena *arena);
