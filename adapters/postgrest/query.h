/* PostgREST's URL grammar. Everything is added percent-encoded. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "core/ports/value.h"

/* A value as PostgreSQL reads it from text, not encoded. */
void postgrest_spell(struct buffer *out, struct value value);

void postgrest_add_column(struct buffer *out, const char *name);

/* One member of an in.() list, without its comma. */
void postgrest_add_item(struct buffer *out, struct value value);

/* Adds "&name=value" for each condition of a catalog's `filter`. Errors give only the cause. */
bool postgrest_add_filter(struct buffer *out, const char *filter, struct error *err);

/* A column whose NULL would leave a valid filter neither true nor false; NULL if there is none. */
const char *postgrest_undecided_column(const char *filter, struct arena *arena);
