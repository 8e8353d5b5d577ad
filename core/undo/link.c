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
    struct target_id via_id;
    struct set coming; /* the ids of the parents that are being put back */
    struct set lost;   /* and of those that cannot be */
    struct buffer id;
    struct value *parts; /* of that id */

    struct row_set asked; /* about the others */
    unsigned char *roles;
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

/* What the copy says of a row's parent. */
struct saved_link {
    enum link_state state;     /* 0 if it had none */
    const struct column *owns; /* the parent's column that held `owner`; may be NULL */
    struct value owner;
};

static struct saved_link read_link(struct link_search *search, const struct undo_row *row)
{
    const struct link *link = search->link;
    const struct saved_table *table = row->saved->table;
    struct saved_link saved = {.state = link->via ? LINK_UNCHECKED : LINK_FOUND};
    struct value *values = NULL;

    for (size_t i = 0; link->via && i < table->column_count; i++) {
        const struct saved_column *column = &table->columns[i];

        if (!column->link || !text_equal(column->name, search->via_id.text))
            continue;
        if (!values) {
            values = ARENA_NEW(&search->group->arena, struct value, table->column_count);
            saved_unpack(table, row->saved->before, values);
        }
        if (*column->type) {
            saved.owns =
                schema_column(search->group->database->targets.schema, link->parent, column->type);
            saved.owner = values[i];
        } else {
            saved.state = (enum link_state)value_as_integer(values[i]);
        }
    }
    return saved;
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

static void ask_about(struct link_search *search, struct undo_row *row, struct saved_link saved)
{
    struct arena *arena = &search->group->arena;
    const struct link *link = search->link;
    struct value *image = ARENA_NEW(arena, struct value, IMAGE_SIZE(link->parent));

    if (saved.owns) {
        image[saved.owns - link->parent->columns] = saved.owner;
        search->roles[saved.owns - link->parent->columns] = ROLE_KNOWN;
    }
    for (size_t i = 0; i < link->column_count; i++) {
        const struct column *column = schema_column(search->group->database->targets.schema,
                                                    link->parent, link->parent_columns[i]);

        if (!column)
            return;
        image[column - link->parent->columns] = search->parts[i];
        search->roles[column - link->parent->columns] = ROLE_KNOWN | ROLE_KEY;
    }
    search->askers =
        arena_extend(arena, search->askers, search->asked.count, sizeof(struct undo_row *));
    search->askers[search->asked.count] = row;
    ARENA_PUSH(arena, search->asked.rows, search->asked.count)->to = image;
}

static void note_found(void *context, const struct sighting *sighting)
{
    struct link_search *search = context;
    const struct value *image = search->asked.rows[sighting->row].to;
    bool same = true;

    for (size_t i = 0; i < search->link->parent->column_count; i++)
        same &= search->roles[i] != ROLE_KNOWN || image[i].type == VALUE_NULL || sighting->same[i];
    search->found[sighting->row] |= same;
}

/* Such a target would have let the row outlive its parent. Gives whether it now does. */
static bool let_go(struct undo_row *row, const struct table_target *via)
{
    bool plain = via && via->table == row->table && table_target_updates(via) && !row->change.from;

    for (size_t i = 0; plain && i < via->change_count; i++)
        plain = via->changes[i].column && !via->changes[i].expression;
    for (size_t i = 0; plain && i < via->change_count; i++)
        row->change.to[via->changes[i].column - row->table->columns] = via->changes[i].value;
    return plain;
}

static void note_orphan(struct link_search *search, struct undo_row *row, bool *any)
{
    struct arena *arena = &search->group->arena;

    if (search->group->database->gives_up && let_go(row, search->link->via))
        return;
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
              .asked = {link->parent, roles, .keyed = true}, .roles = roles};

    if (link->via)
        search.via_id = target_id(link->via->target);
    list_parents(&search);
    for (struct undo_row *row = group->rows; row < group->rows + group->row_count; row++) {
        if (row->fate != ROW_DUE || row->conflict || !schema_related(row->table, link->child))
            continue;
        const unsigned own = read_id(&search, row, link->columns);
        if (!((own & ROLE_ASSIGNED) || (own && link->via && undoes_work_of(row, link->via)))
            || set_find(&search.coming, search.id.bytes, search.id.size, NULL))
            continue;
        const struct saved_link saved = read_link(&search, row);
        if (saved.state && group->database->gives_up
            && set_find(&search.lost, search.id.bytes, search.id.size, NULL))
            note_orphan(&search, row, any);
        else if (asks && saved.state == LINK_FOUND && may_ask(group, link))
            ask_about(&search, row, saved);
    }
    search.found = ARENA_NEW(arena, bool, search.asked.count);
    /* The parent's type may be unable to read the child's values. That is left to the engine. */
    if (search.asked.count
        && !store_find_rows(group->database->store, &search.asked, SIDE_TO,
                            (struct sighting_visitor){note_found, &search}, err))
        return group_end_of(err) == GROUP_REFUSED;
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
                return GROUP_FAILED;
    }
    return GROUP_OK;
}
