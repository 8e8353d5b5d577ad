/* How targets and stores hang from each other, and what a follower's value names. */
#pragma once

#include "base/bits.h"
#include "core/ports/config.h"

/* A folder's value may be stored with its last separator; this is the value without. */
struct span follower_value(const struct target *follower, struct span stored);

/* In a store of names: from a value to its name, without a folder's last separator, and back. */
void pointer_name(const struct pointer *pointer, struct span value, struct buffer *name);
bool pointer_value_in(const struct pointer *pointer, struct span name, struct span *value);

/* Steps through the folders that a name lies in, from the outermost, and then the name itself.
 * `head` starts zeroed. */
bool name_next_head(struct span name, char separator, struct span *head);

/* Whether the rows stay findable when all is erased, so that only their children can tell whether
 * something is left: a lookup, or a scrub that leaves a pointer or a lookup's row as it is. */
bool target_outlasts_children(const struct target *target);

/* Adds the numbers of all the targets, in any store, that it follows near or far. */
void target_add_ancestors(const struct target *target, struct bits *numbers);

/* Whether it is a follower of that store, or of the template of that instance. */
bool target_points_from(const struct target *target, const struct store_config *parent);

/* Whether a target of `child` follows `parent` directly. The second also counts chains. */
bool store_follows(const struct store_config *child, const struct store_config *parent);
bool store_descends(const struct store_config *child, const struct store_config *ancestor);

/* Whether one descends from the other. */
bool store_is_linked(const struct store_config *a, const struct store_config *b);
