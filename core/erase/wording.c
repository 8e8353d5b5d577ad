#include "core/erase/wording.h"

static void add_place(cJSON *object, const char *schema, const char *table, const char *column)
{
    if (schema)
        json_add_string(object, "schema", schema);
    json_add_string(object, "table", table);
    json_add_string(object, "column", column);
}

static const char *missing_target(const struct wording *wording, struct arena *arena)
{
    const struct target *parent = wording->target->target;
    const struct table *table = wording->table;
    const struct foreign_key *key = wording->key;

    if (key->column_count > 1)
        return arena_printf(
            arena, "List \"%s\" as a target, by its own key column or with \"via\".", table->name);
    cJSON *line = cJSON_CreateObject();
    add_place(line, table->visible ? NULL : table->schema, table->name, key->columns[0]);
    add_place(cJSON_AddObjectToObject(line, "via"), parent->schema, parent->table,
              key->parent_columns[0]);
    const char *text = json_text(arena, line);
    cJSON_Delete(line);
    return arena_printf(
        arena, "Add this target, with \"action\": \"unlink\" if its rows should stay: %s", text);
}

static void write_reference(struct wording *wording, struct arena *arena)
{
    static const char *const rows[] = {[HARM_RETAINED] = "retained rows",
                                       [HARM_OTHERS] = "rows of other subjects",
                                       [HARM_UNCOVERED] = "rows that no target covers"};
    const char *parent = wording->target->target->name;
    const struct foreign_key *key = wording->key;
    struct obstacle *obstacle = &wording->obstacle;

    obstacle->reason =
        arena_printf(arena, "deleting from \"%s\" would %s \"%s.%s\", in %s", parent,
                     key->on_delete == REACTION_REFUSE ? "be refused by" : "cascade into",
                     schema_label(wording->table, arena), key->columns[0], rows[wording->harm]);
    if (wording->harm == HARM_UNCOVERED) {
        obstacle->kind = OBSTACLE_FOREIGN_KEY;
        obstacle->release = missing_target(wording, arena);
        return;
    }
    obstacle->release = arena_printf(
        arena, "To keep those rows, unlink \"%s.%s\" with a \"via\" target, or anonymize \"%s\".",
        wording->table->name, key->columns[0], parent);
}

void wording_write(struct wording *wording, struct arena *arena)
{
    const struct target *target = wording->target->target;
    const char *name = arena_printf(arena, "\"%s.%s\"", target->name, target->column);
    struct obstacle *obstacle = &wording->obstacle;

    obstacle->kind = OBSTACLE_REACHES_OTHERS;
    if (wording->key) {
        write_reference(wording, arena);
    } else if (wording->harm == HARM_RETAINED) {
        obstacle->reason = arena_printf(arena, "target %s would erase retained rows", name);
        obstacle->release =
            "Give it a \"where\" that leaves the retained rows out, or another \"action\".";
    } else if (wording->harm == HARM_SHARED_ID) {
        obstacle->reason =
            arena_printf(arena, "%s follows values of \"%s.%s\" that other rows there share", name,
                         target->via_table, wording->target->via_column->name);
        obstacle->release =
            "Let \"via\" name a column that is unique, or separate those rows by hand.";
    } else if (target->action == ACTION_UNLINK) {
        obstacle->reason = arena_printf(
            arena,
            "%s unlinks rows of other subjects, and a \"via\" target would erase their children",
            name);
        obstacle->release = arena_printf(arena,
                                         "Say who owns the rows of \"%s\": give that column's "
                                         "target the action \"delete\" or \"anonymize\".",
                                         target->name);
    } else {
        obstacle->reason = arena_printf(arena, "%s leads from \"%s\" to rows of other subjects",
                                        name, target->via_table);
        obstacle->release = arena_printf(arena,
                                         "To keep those rows, give target %s the action "
                                         "\"unlink\"; or anonymize \"%s\" and drop this \"via\".",
                                         name, target->via_table);
    }
}
