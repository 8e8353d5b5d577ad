/* A row whose parent has gone since is in conflict. By a `via`, it may hold the data of the person
 * with whom that parent went, and no night would find it again. The engine sees to its own foreign
 * keys, so they are followed only to learn which rows to give up. */
#include "core/undo/group.h"

#include "base/text.h"
#include "core/ports/id.h"
#include "core/ports/store_calls.h"

struct link {
    const struct table *child;
    const struct table *parent;
    const char *const *columns;
    const char *const *parent_columns;
    size_t column_count;
    const struct table_target *via; /* NULL for a foreign key */
};

struct link_search {
    struct undo_group *group;
    const struct link *link;
    struct set
        coming; /* the ids of the parents that are being put back, and of those that cannot */
    struct set lost;
    struct buffer id;
    struct value *parts; /* of that id */

    struct row_set asked; /* about the others */
    struct undo_row **askers;
    bool *found;
};

static void link_search_free(struct link_search *search)
{
    set_free(&search->coming);
    set_free(&search->lost);
    buffer_free(&search->id);
}

/* Gives the roles of the row's columns of those names together, or 0 unless each has a value. */
static unsigned read_id(struct link_search *search, const struct undo_row *row,
                        const char *const *names)
{
    const struct schema *schema = search->group->database->targets.schema;
    const size_t count = search->link->column_count;
    unsigned roles = 0;

    for (size_t i = 0; i < count; i++) {
        const struct column *column = schema_column(schema, row->table, names[i]);

        if (!column || row->change.to[column - row->table->columns].type == VALUE_NULL)
            return 0;
        search->parts[i] = row->change.to[column - row->table->columns];
        roles |= row->roles[column - row->table->columns];
    }
    buffer_truncate(&search->id, 0);
    id_fold(&search->id, (struct values){search->parts, count});
    return roles;
}

static bool had_parent(const struct undo_row *row, const struct table_target *via,
                       struct arena *arena)
{
    const struct saved_table *table = row->saved->table;

    for (size_t i = 0; i < table->column_count; i++) {
        if (!table->columns[i].link
            || !text_equal(table->columns[i].name, target_id(via->target).text))
            continue;
        struct value *values = ARENA_NEW(arena, struct value, table->column_count);
        saved_unpack(table, row->saved->before, values);
        return values[i].type != VALUE_NULL;
    }
    return false;
}

static bool undoes_work_of(const struct undo_row *row, const struct table_target *via)
{
    for (size_t i = 0; i < via->change_count; i++)
        for (size_t k = 0; via->changes[i].column && k < row->table->column_count; k++)
            if ((row->roles[k] & ROLE_ASSIGNED)
                && text_equal(row->table->columns[k].name, via->changes[i].column->name))
                return true;
    return false;
}

static void list_parents(struct link_search *search)
{
    const struct undo_group *group = search->group;

    for (const struct undo_row *row = group->rows; row < group->rows + group->row_count; row++)
        if (row->fate == ROW_DUE && schema_related(row->table, search->link->parent)
            && (read_id(search, row, search->link->parent_columns) & ROLE_ASSIGNED))
            set_add(row->conflict ? &search->lost : &search->coming, search->id.bytes,
                    search->id.size);
}

static void ask_about(struct link_search *search, struct undo_row *row, unsigned char *roles)
{
    struct arena *arena = &search->group->arena;
    const struct link *link = search->link;
    struct value *image = ARENA_NEW(arena, struct value, IMAGE_SIZE(link->parent));

    for (size_t i = 0; i < link->column_count; i++) {
        const struct column *column = schema_column(search->group->database->targets.schema,
                                                    link->parent, link->parent_columns[i]);

        if (!column)
            return;
        image[column - link->parent->columns] = search->parts[i];
        roles[column - link->parent->columns] = ROLE_KNOWN | ROLE_KEY;
    }
    search->askers =
        arena_extend(arena, search->askers, search->asked.count, sizeof(struct undo_row *));
    search->askers[search->asked.count] = row;
    ARENA_PUSH(arena, search->asked.rows, search->asked.count)->to = image;
}

static void note_found(void *context, const struct sighting *sighting)
{
    ((struct link_search *)context)->found[sighting->row] = true;
}

static void note_orphan(struct link_search *search, struct undo_row *row, bool *any)
{
    struct arena *arena = &search->group->arena;

    group_note_conflict(search->group, row, "a row of",
                        arena_printf(arena, "has lost its parent in \"%s\"",
                                     schema_label(search->link->parent, arena)));
    *any = true;
}

/* A dry run has not put back the parents that an earlier group would have. */
static bool may_ask(const struct undo_group *group, const struct link *link)
{
    return !(group->database->undo->dry && group->database->settled.count)
           && !(link->via && schema_has_heirs(group->database->targets.schema, link->parent));
}

/* Without `asks`, only the children of rows in conflict are found. */
static bool follow_link(struct undo_group *group, const struct link *link, bool asks, bool *any,
                        struct error *err)
{
    struct arena *arena = &group->arena;
    unsigned char *roles = ARENA_NEW(arena, unsigned char, IMAGE_SIZE(link->parent));
    SCOPED(link_search)
    search = {group, link, .parts = ARENA_NEW(arena, struct value, link->column_count),
              .asked = {link->parent, roles, .keyed = true}};

    list_parents(&search);
    for (struct undo_row *row = group->rows; row < group->rows + group->row_count; row++) {
        if (row->fate != ROW_DUE || row->conflict || !schema_related(row->table, link->child))
            continue;
        const unsigned own = read_id(&search, row, link->columns);
        if (!((own & ROLE_ASSIGNED) || (own && link->via && undoes_work_of(row, link->via)))
            || set_find(&search.coming, search.id.bytes, search.id.size, NULL))
            continue;
        if (group->database->gives_up
            && set_find(&search.lost, search.id.bytes, search.id.size, NULL))
            note_orphan(&search, row, any);
        else if (asks && may_ask(group, link) && (!link->via || had_parent(row, link->via, arena)))
            ask_about(&search, row, roles);
    }
    search.found = ARENA_NEW(arena, bool, search.asked.count);
    if (search.asked.count
        && !store_find_rows(group->database->store, &search.asked, SIDE_TO,
                            (struct sighting_visitor){note_found, &search}, err))
        return false;
    for (size_t i = 0; i < search.asked.count; i++)
        if (!search.found[i])
            note_orphan(&search, search.askers[i], any);
    return true;
}

static size_t list_links(struct undo_group *group, struct link **links)
{
    const struct table_targets *targets = &group->database->targets;
    const struct schema *schema = targets->schema;
    SCOPED(bits) tables = {0};
    size_t count = 0;

    FOR_EACH_TARGET (via, targets)
        if (via->table && via->via_table && table_target_changes(via))
            *ARENA_PUSH(&group->arena, *links, count) = (struct link){via->table,
                                                                      via->via_table,
                                                                      via->target->columns,
                                                                      via->target->via_columns,
                                                                      via->target->column_count,
                                                                      via};
    for (size_t i = 0; group->database->gives_up && i < group->row_count; i++)
        bits_add(&tables, (size_t)(group->rows[i].table - schema->tables));
    FOR_EACH_BIT (number, &tables) {
        const struct table *table = &schema->tables[number];

        for (const struct foreign_key *key = table->foreign_keys;
             key < table->foreign_keys + table->foreign_key_count; key++)
            if (key->parent)
                *ARENA_PUSH(&group->arena, *links, count) =
                    (struct link){table, key->parent, key->columns, key->parent_columns,
                                  .column_count = key->column_count};
    }
    return count;
}

enum group_end group_link(struct undo_group *group, struct error *err)
{
    struct link *links = NULL;
    const size_t count = list_links(group, &links);
    bool asks = true;

    for (bool any = true; any && (asks || group->database->gives_up); asks = false) {
        any = false;
        for (size_t i = 0; i < count; i++)
            if (!follow_link(group, &links[i], asks, &any, err))
                return group_end_of(err);
    }
    return GROUP_OK;
}
