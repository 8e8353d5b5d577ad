/* Fields of Meilisearch documents: reading one, and filtering on one. */
#pragma once

#include "core/ports/batch.h"

/* Whether `field` is `attribute` or lies inside it. */
bool field_lies_in(const char *field, const char *attribute);

/* A dot in a field's name may be part of it, or step into an object. */
const cJSON *field_find(const cJSON *document, const char *field);

/* A list of owners, like any other thing that is no key, reads as a malformed one. */
struct value field_value(const cJSON *document, const char *field);

/* A quoted number finds numbers too. NULL if the spellings cannot all go into a filter. */
const char *field_filter(const char *field, const struct spelling *spellings, size_t count,
                         struct arena *arena);

/* What the first of an index's `filterableAttributes` that matches the field says of it. */
struct field_rule {
    bool filterable; /* by equality */
    bool named;      /* and not just by a wildcard */
};
struct field_rule field_rule_among(const cJSON *attributes, const char *field);
