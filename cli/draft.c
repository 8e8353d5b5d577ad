#include "cli/draft.h"

#include "core/absence/absence.h"
#include "core/ports/store_calls.h"

#include <stdio.h>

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

cJSON *draft_target(const struct catalog *catalog, const struct proposal *proposal)
{
    cJSON *target = name_column(&proposal->place);

    if (proposal->kind && catalog->kind_count > 1)
        json_add_string(target, "subject", proposal->kind->name);
    if (proposal->parent.table)
        cJSON_AddItemToObject(target, "via", name_column(&proposal->parent));
    if (proposal->where)
        json_add_string(target, "where", proposal->where);
    if (proposal->action != ACTION_DELETE)
        json_add_string(target, "action", action_names[proposal->action]);
    if (proposal->action == ACTION_ANONYMIZE)
        json_add_integer(cJSON_AddObjectToObject(target, "set"), proposal->place.column,
                         proposal->stand_in);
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

static bool holds_containers(const cJSON *value)
{
    FOR_EACH_JSON (member, value)
        if (cJSON_IsObject(member) || cJSON_IsArray(member))
            return true;
    return false;
}

/* Each member of a list takes one line, so that a new target is one line of a diff. */
static void write_indented(struct buffer *out, const cJSON *value, int depth)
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
            write_indented(out, member, depth + 1);
        else
            draft_write_line(out, member);
        buffer_puts(out, member->next ? "," : "");
    }
    buffer_printf(out, "\n%*s%c", depth * INDENT, "", cJSON_IsObject(value) ? '}' : ']');
}

static void append(cJSON *store, const char *list, cJSON *item)
{
    cJSON *items = json_member(store, list);

    cJSON_AddItemToArray(items ? items : cJSON_AddArrayToObject(store, list), item);
}

static void add_proposal(const struct store_config *config, const struct proposal *proposal,
                         cJSON *store)
{
    if (proposal->advice == ADVICE_TARGET) {
        cJSON *target = draft_target(config->catalog, proposal);

        json_add_string(target, "note", proposal->note);
        append(store, "targets", target);
    } else if (proposal->advice == ADVICE_DECIDE) {
        log_warning("left out \"%s\", for you to decide: %s", proposal->label, proposal->note);
    } else {
        log_warning("put \"%s\" under \"ignore\": %s", proposal->label, proposal->note);
        append(store, "ignore", draft_ignore(proposal, proposal->note));
    }
}

static bool complete_store(const struct store_config *config,
                           struct absence_checker *const *checkers, cJSON *draft, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct store *store = NULL;
    const struct schema *schema = NULL;
    struct proposals proposals = {0};
    const bool surveyed =
        store_connect(config, ACCESS_READ, &store, err) && store_describe(store, &schema, err)
        && (!schema || coverage_survey(store, schema, checkers, &arena, &proposals, err));

    for (size_t i = 0; i < proposals.unread_count; i++)
        log_warning("%s", proposals.unread[i]);
    for (size_t i = 0; surveyed && i < proposals.count; i++)
        add_proposal(config, &proposals.items[i],
                     json_member(json_member(draft, "stores"), config->name));
    store_close(store);
    return surveyed;
}

static void print_draft(const struct invocation *call, const cJSON *draft)
{
    SCOPED(buffer) text = {0};

    if (call->json)
        json_write(&text, draft);
    else
        write_indented(&text, draft, 0);
    puts(buffer_text(&text));
}

bool draft_complete(const struct invocation *call, const struct catalog *catalog, cJSON *draft,
                    struct error *err)
{
    struct checkers checkers = {.catalog = catalog};
    bool done = catalog_try_secrets(catalog, err);

    for (size_t i = 0; done && i < catalog->kind_count; i++)
        done = absence_prepare(checkers_get(&checkers, &catalog->kinds[i]), err);
    for (size_t i = 0; done && i < catalog->store_count; i++)
        if (catalog->stores[i].driver->has_tables)
            done = complete_store(&catalog->stores[i], checkers.by_kind, draft, err);
    log_progress_end();
    if (done)
        print_draft(call, draft);
    checkers_free(&checkers);
    return done;
}
