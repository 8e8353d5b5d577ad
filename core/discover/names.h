/* What the name of a table or column says about it. Names are compared as "words": in lower case,
 * with underscores between them, so that userId and user_id are alike. */
#pragma once

#include "base/arena.h"

#include <stdbool.h>

const char *name_words(const char *name, struct arena *arena);

/* The words of a table's or a type's name, in the singular. */
const char *name_singular(const char *name, struct arena *arena);

/* Whom a truth's table lists: "profile" for live_profiles. */
const char *name_subject_of(const char *table, struct arena *arena);

/* The table that a discriminator's value names: "user" for App\Models\User. */
const char *name_of_type(const char *type, struct arena *arena);

/* What a column holds the id of: "user" for user_id, "closed_by" for closedBy. NULL if its name is
 * not an id's. */
const char *name_referent(const char *name, struct arena *arena);

/* Whether `words` is `last`, or ends with it as whole words. */
bool name_ends_with(const char *words, const char *last);

/* These take words. A mention names a person whom a row mentions but does not belong to. */
bool name_is_person(const char *words);
bool name_is_mention(const char *words);
bool name_is_secret(const char *words);
bool name_is_quantity(const char *words);
bool name_is_creator(const char *words);
bool name_is_team(const char *words);

/* A role that applications often give ids of its own, such as a shop's customer. */
bool name_is_loose_role(const char *words);

/* These take a column's words. Bookkeeping is what a row that only links two things may have. */
bool name_is_bookkeeping(const char *words);
bool name_is_money(const char *words);
bool name_is_address(const char *words);
bool name_is_password(const char *words);
bool name_is_personal(const char *words);
bool name_is_file(const char *words);
bool name_is_deletion(const char *words);

/* "inactive" and its like, which mean deletion only where no plainer word is in use. */
bool name_is_dormancy(const char *words);

/* People who are no users of the application, such as its clients. */
bool name_is_party(const char *words);
