/* The readers of the catalog's parts, private to this folder. Each checks what it reads, fills in
 * its struct from the catalog's arena, and fails with a usage error at the place. */
#pragma once

#include "core/ports/config.h"

enum role { ROLE_STORE, ROLE_TRUTH, ROLE_LEDGER };

/* Finds the driver that `type` names, and checks the object against the driver's tables for the
 * role and the catalog's own. */
bool connection_read(const struct catalog *catalog, const struct settings *settings, enum role role,
                     const struct driver **driver, struct error *err);

/* These read one member of `subjects` and of `stores`; the kinds must be read first. */
bool subject_read(struct catalog *catalog, const struct settings *settings,
                  struct subject_kind *kind, struct error *err);
bool store_read(struct catalog *catalog, const struct settings *settings,
                struct store_config *store, struct error *err);

/* The target's `store`, `index` and `settings` are set already. */
bool target_read(struct catalog *catalog, struct target *target, struct error *err);

/* The part of a table's target that says how a row's owner is found. It needs kind and action. */
extern const struct setting place_settings[];
extern const struct setting owner_settings[];
bool owner_read(struct arena *arena, struct target *target, struct error *err);

/* Once a store's targets are read: every `via` must lead to a key, and none in a circle. */
bool via_check(struct store_config *store, struct error *err);

/* One `via`, in its store or across: it must have a target to follow. */
bool via_check_parents(const struct target *child, struct error *err);

/* pointer.c: reads a `via` that names a store and, once all stores are read, links those. */
bool pointer_read(struct arena *arena, struct target *target, struct error *err);
bool pointers_link(struct catalog *catalog, struct error *err);

/* freeze.c: then marks the targets that freeze, with all that must go along. */
extern const struct setting phase_settings[];
bool freeze_link(struct catalog *catalog, struct error *err);

/* Then: gives each target that erases its dangling rows a kind for their values. */
bool dangling_add_kinds(struct catalog *catalog, struct store_config *store, struct error *err);

/* Before the kinds are read: how many such kinds the catalog may need. */
size_t dangling_most_kinds(const struct catalog *catalog);

/* Reads {"sql": ...}. */
bool expression_read(const struct settings *value, const char **expression, struct error *err);

/* False for a list or an object. Text is borrowed from the item. */
bool scalar_read(const cJSON *item, struct value *value);

/* Why the text is not one SQL condition that stays inside parentheses put around it, in every
 * dialect; NULL if it is. */
const char *sql_text_condition_flaw(const char *text);

/* Why the text is not one statement that can run inside a transaction; NULL if it is. */
const char *sql_text_statement_flaw(const char *text);

/* Checks the object's `where`, if it has one. */
bool where_check(const struct settings *settings, struct error *err);
