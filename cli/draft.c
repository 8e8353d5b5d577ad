#include "cli/draft.h"

#include <string.h>

enum { INDENT = 2 };

static cJSON *name_column(const struct column_name *name)
{
    cJSON *object = cJSON_CreateObject();

    if (name->schema)
        json_add_string(object, "schema", name->schema);
    json_add_string(object, "table", name->table);
    json_add_string(object, "column", name->column);
    return object;
}

static void name_columns(cJSON *object, const char **columns, size_t count)
{
    cJSON_ReplaceItemInObjectCaseSensitive(object, "column",
                                           cJSON_CreateStringArray(columns, (int)count));
}

static void add_assignments(cJSON *target, const struct proposal *proposal)
{
    cJSON *set = proposal->assignment_count ? cJSON_AddObjectToObject(target, "set") : NULL;

    for (const struct assignment *item = proposal->assignments;
         item < proposal->assignments + proposal->assignment_count; item++) {
        if (item->expression)
            json_add_string(cJSON_AddObjectToObject(set, item->column), "sql", item->expression);
        else if (item->value.type == VALUE_INTEGER)
            json_add_integer(set, item->column, item->value.integer);
        else
            json_add_string(set, item->column, value_as_text(item->value));
    }
}

static void add_if_set(cJSON *object, const char *name, const char *text)
{
    if (text)
        json_add_string(object, name, text);
}

cJSON *draft_via(const struct source *source, const char *expression)
{
    cJSON *via = cJSON_CreateObject();

    json_add_string(via, "store", source->store_name);
    add_if_set(via, "schema", source->name.schema);
    json_add_string(via, "table", source->name.table);
    if (expression)
        json_add_string(cJSON_AddObjectToObject(via, "column"), "sql", expression);
    else
        json_add_string(via, "column", source->name.column);
    return via;
}

cJSON *draft_lookup(const struct catalog *catalog, const struct source *source)
{
    cJSON *target =
        name_column(&(struct column_name){source->name.schema, source->name.table, source->key});

    add_if_set(target, "subject", catalog->kind_count > 1 ? source->kind->name : NULL);
    json_add_string(target, "action", action_names[ACTION_LOOKUP]);
    return target;
}

static bool names_files(const struct proposal *proposal)
{
    return proposal->source && proposal->source->role == SOURCE_FILE;
}

static void add_question(cJSON *target, const struct proposal *proposal)
{
    SCOPED(buffer) text = {0};

    buffer_printf(&text,
                  "%s The likely answer, \"%s\", is filled in: remove \"review\" to accept it. Or ",
                  proposal->question, action_names[proposal->action]);
    if (names_files(proposal))
        buffer_puts(&text, "remove this target, and ");
    else if (proposal->action != ACTION_DELETE && !(proposal->path && strchr(proposal->path, '*')))
        buffer_puts(&text, "\"delete\" the rows, or ");
    else if (proposal->action == ACTION_DELETE)
        buffer_printf(&text,
                      "keep the rows with \"%s\" and drop the \"via\" targets below them, or ",
                      proposal->can_unlink ? "unlink" : "anonymize");
    buffer_puts(&text, "list the column under \"ignore\".");
    json_add_string(target, "review", text.bytes);
}

cJSON *draft_target(const struct catalog *catalog, const struct proposal *proposal)
{
    cJSON *target = names_files(proposal) ? cJSON_CreateObject() : name_column(&proposal->place);

    add_if_set(target, "pattern", names_files(proposal) ? "{key}" : NULL);
    if (proposal->source)
        cJSON_AddItemToObject(target, "via", draft_via(proposal->source, proposal->expression));
    if (proposal->kind && catalog->kind_count > 1)
        json_add_string(target, "subject", proposal->kind->name);
    if (proposal->parent.table)
        cJSON_AddItemToObject(target, "via", name_column(&proposal->parent));
    if (proposal->key) {
        name_columns(target, proposal->key->columns, proposal->key->column_count);
        name_columns(json_member(target, "via"), proposal->key->parent_columns,
                     proposal->key->column_count);
    }
    add_if_set(target, "path", proposal->path);
    add_if_set(target, "pattern", proposal->pattern);
    add_if_set(target, "where", proposal->where);
    add_if_set(target, "action",
               proposal->action == ACTION_DELETE ? NULL : action_names[proposal->action]);
    add_assignments(target, proposal);
    add_if_set(target, "reason", proposal->reason);
    add_if_set(target, "others", proposal->includes_others ? "include" : NULL);
    add_if_set(target, "dangling", proposal->counts_dangling ? "warn" : NULL);
    if (proposal->question)
        add_question(target, proposal);
    return target;
}

cJSON *draft_ignore(const struct proposal *proposal, const char *reason)
{
    cJSON *entry = name_column(&proposal->place);

    json_add_string(entry, "reason", reason);
    return entry;
}

static void write_name(struct buffer *out, const cJSON *parent, const cJSON *member)
{
    if (cJSON_IsObject(parent)) {
        json_write_string(out, member->string);
        buffer_puts(out, ": ");
    }
}

void draft_write_line(struct buffer *out, const cJSON *value)
{
    if (!value->child) {
        json_write(out, value);
        return;
    }
    buffer_putc(out, cJSON_IsObject(value) ? '{' : '[');
    FOR_EACH_JSON (member, value) {
        write_name(out, value, member);
        draft_write_line(out, member);
        buffer_puts(out, member->next ? ", " : "");
    }
    buffer_putc(out, cJSON_IsObject(value) ? '}' : ']');
}

const char *draft_line(cJSON *value, struct arena *arena)
{
    struct buffer line = {0};

    draft_write_line(&line, value);
    cJSON_Delete(value);
    return buffer_finish(&line, arena);
}

static bool holds_containers(const cJSON *value)
{
    FOR_EACH_JSON (member, value)
        if (cJSON_IsObject(member) || cJSON_IsArray(member))
            return true;
    return false;
}

/* Each member of a list takes one line, so that a new target is one line of a diff. */
void draft_write_indented(struct buffer *out, const cJSON *value, int depth)
{
    if (!holds_containers(value)) {
        draft_write_line(out, value);
        return;
    }
    buffer_putc(out, cJSON_IsObject(value) ? '{' : '[');
    FOR_EACH_JSON (member, value) {
        buffer_printf(out, "\n%*s", (depth + 1) * INDENT, "");
        write_name(out, value, member);
        if (cJSON_IsObject(value))
            draft_write_indented(out, member, depth + 1);
        else
            draft_write_line(out, member);
        buffer_puts(out, member->next ? "," : "");
    }
    buffer_printf(out, "\n%*s%c", depth * INDENT, "", cJSON_IsObject(value) ? '}' : ']');
}
