/* `init` makes the smallest catalog that names the truth and the databases, learns from the truth
 * what it was not told, and leaves the targets to discovery. */
#include "adapters/drivers.h"
#include "base/text.h"
#include "cli/init/address.h"
#include "cli/init/complete.h"
#include "cli/init/templates.h"
#include "core/absence/absence.h"
#include "core/discover/coverage.h"
#include "core/discover/names.h"
#include "core/ports/store_calls.h"

#include <string.h>

struct init_choices {
    struct invocation *call;
    struct address truth;
    struct address *stores;
    size_t store_count;
    const char *schema;
    const char *table;
    const char *column;
    const char *key;
    const char *match;
    const char *question; /* about the truth */
};

static bool is_gateway(const struct address *address)
{
    return text_equal(address->type, "postgrest");
}

static bool is_folder(const struct address *address)
{
    return text_equal(address->type, "files");
}

static cJSON *connection_of(const struct address *address, bool printable)
{
    return cJSON_Duplicate(printable ? address->printable : address->usable, true);
}

static void add_subject(const struct init_choices *choices, cJSON *catalog, bool printable)
{
    struct invocation *call = choices->call;
    const char *table = choices->table ? choices->table : "users";
    const char *name = option_given(call, "subject") ? option_value(call, "subject")
                                                     : name_subject_of(table, &call->arena);
    cJSON *subject = cJSON_AddObjectToObject(cJSON_AddObjectToObject(catalog, "subjects"), name);
    cJSON *truth = connection_of(&choices->truth, printable);

    json_add_string(subject, "key", choices->key ? choices->key : "text");
    cJSON_AddItemToObject(subject, "truth", truth);
    if (choices->schema)
        json_add_string(truth, "schema", choices->schema);
    json_add_string(truth, "table", table);
    json_add_string(truth, "column", choices->column ? choices->column : "id");
    if (option_given(call, "where"))
        json_add_string(truth, is_gateway(&choices->truth) ? "filter" : "where",
                        option_value(call, "where"));
    if (choices->match)
        json_add_string(subject, "match", choices->match);
    if (choices->question)
        json_add_string(subject, "review", choices->question);
}

/* What is not known yet gets a stand-in, so that the catalog can be read and its systems opened. */
static cJSON *make_catalog(const struct init_choices *choices, const struct address *stores,
                           size_t count, bool printable)
{
    cJSON *catalog = cJSON_CreateObject();

    json_add_integer(catalog, "version", 1);
    cJSON *ledger = cJSON_AddObjectToObject(catalog, "ledger");
    json_add_string(ledger, "type", "sqlite");
    json_add_string(ledger, "path",
                    option_given(choices->call, "ledger") ? option_value(choices->call, "ledger")
                                                          : "ledger.db");
    cJSON *undo = cJSON_AddObjectToObject(catalog, "undo");
    json_add_string(undo, "keep", "7d");
    json_add_string(undo, "note",
                    "Rows that a sweep erases stay this long in the ledger, encrypted, so that "
                    "the undo command can put them back. Without this setting they go at once.");
    add_subject(choices, catalog, printable);

    cJSON *map = cJSON_AddObjectToObject(catalog, "stores");
    for (size_t i = 0; i < count; i++) {
        cJSON *store = connection_of(&stores[i], printable);
        cJSON *targets = cJSON_AddArrayToObject(store, "targets");

        if (is_folder(&stores[i]) && !printable)
            json_add_string(json_push_object(targets), "pattern", "{key}/");
        cJSON_AddItemToObject(map, stores[i].name, store);
    }
    return catalog;
}

static bool load(const struct init_choices *choices, const struct address *stores, size_t count,
                 struct catalog *catalog, struct error *err)
{
    cJSON *json = make_catalog(choices, stores, count, false);
    const char *text = json_text(&choices->call->arena, json);

    cJSON_Delete(json);
    return catalog_parse(catalog, text, strlen(text), "/", drivers, err)
           && catalog_try_secrets(catalog, err);
}

static bool load_one(void *choices, const struct address *store, struct catalog *catalog,
                     struct error *err)
{
    return load(choices, store, 1, catalog, err);
}

static bool find_templates(struct init_choices *choices, struct error *err)
{
    struct template_search search = {.stores = choices->stores,
                                     .count = choices->store_count,
                                     .truth = &choices->truth,
                                     .truth_schema = choices->schema,
                                     .arena = &choices->call->arena,
                                     .load = load_one,
                                     .context = choices};
    const bool found = templates_find(&search, err);

    choices->stores = search.stores;
    choices->store_count = search.count;
    return found;
}

static bool check_names(const struct init_choices *choices, struct error *err)
{
    SCOPED(set) names = {0};

    for (size_t i = 0; i < choices->store_count; i++) {
        const char *name = choices->stores[i].name;

        if (set_add(&names, name, strlen(name)) < i) {
            error_format(err, ERROR_USAGE, "two databases would be named \"%s\"", name);
            return error_hint(err, "Write each as NAME=DATABASE.");
        }
    }
    return true;
}

/* Those in the truth's database. */
static struct values list_templates(const struct init_choices *choices)
{
    struct values templates = {0};

    for (size_t i = 0; i < choices->store_count; i++) {
        const cJSON *store = choices->stores[i].usable;

        if (json_string(store, "schemas")
            && cJSON_Compare(json_member(store, "url"), json_member(choices->truth.usable, "url"),
                             true))
            *ARENA_PUSH(&choices->call->arena, templates.items, templates.count) =
                value_text(json_string(store, "schemas"));
    }
    return templates;
}

static bool choose_table(struct init_choices *choices, const struct schema *schema,
                         struct error *err)
{
    struct arena *arena = &choices->call->arena;
    const struct table *named =
        choices->table ? schema_table(schema, choices->schema, choices->table) : NULL;
    const struct table *table =
        choices->table && !named
            ? NULL
            : coverage_find_accounts(schema, choices->schema, named, list_templates(choices), arena,
                                     &choices->question);
    const struct column *key = NULL;
    size_t key_count = 0;

    if (!table) {
        error_format(err, ERROR_USAGE, "the truth has no table \"%s\"",
                     choices->table ? choices->table : "users");
        return error_hint(err, "Name the table of living accounts with --table.");
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].primary) {
            key = &table->columns[i];
            key_count++;
        }
    }
    if (!table->visible)
        choices->schema = arena_string(arena, table->schema);
    choices->table = arena_string(arena, table->name);
    if (!choices->column && key_count == 1)
        choices->column = arena_string(arena, key->name);
    return true;
}

static bool find_table(struct init_choices *choices, struct error *err)
{
    struct catalog catalog = {0};
    struct store *store = NULL;
    const struct schema *schema = NULL;

    if (is_gateway(&choices->truth)) {
        choices->table = choices->table ? choices->table : "live_profiles";
        return true;
    }

    const bool found = load(choices, &choices->truth, 1, &catalog, err)
                       && store_connect(&catalog.stores[0], ACCESS_READ, &store, err)
                       && store_describe(store, &schema, err) && choose_table(choices, schema, err);
    store_close(store);
    catalog_free(&catalog);
    return found;
}

static bool all_are_keys(enum key_type type, struct values living)
{
    size_t valid = 0;

    for (size_t i = 0; i < living.count; i++) {
        enum key_form form = FORM_TEXT;
        struct key key;
        const enum key_verdict verdict = key_parse(type, living.items[i], &key, &form);

        /* "007" and "7" would be one integer, but may be two people. */
        if (verdict == KEY_MALFORMED
            || (verdict == KEY_VALID && type == KEY_INTEGER && form == FORM_UNUSUAL))
            return false;
        valid += verdict == KEY_VALID;
    }
    return valid > 0;
}

/* Keys such as @ann:example.org name their server, and other servers' users will be about. */
static void find_match(struct init_choices *choices, struct values living)
{
    struct arena *arena = &choices->call->arena;
    const char *server = NULL;

    for (size_t i = 0; i < living.count; i++) {
        const char *key = value_as_text(living.items[i]);
        const char *ending = key && *key == '@' ? strpbrk(key + 1, ":@") : NULL;

        if (!ending || (server && !text_equal(server, ending)))
            return;
        server = ending;
    }
    choices->match = arena_printf(arena, "@*%s", server);
    choices->question = arena_printf(
        arena,
        "%s%sAll %zu sampled accounts are of one server. \"match\" keeps other servers' users from "
        "being taken for orphans: is it right?",
        choices->question ? choices->question : "", choices->question ? " " : "", living.count);
}

static bool try_key_type(struct init_choices *choices, enum key_type type, struct error *err)
{
    struct catalog catalog = {0};
    struct values living = {0};

    choices->key = key_type_names[type];
    bool fits = load(choices, choices->stores, choices->store_count, &catalog, err)
                && (absence_sample(&catalog.kinds[0], &catalog.arena, &living, err)
                    || error_context(err, "could not read the truth"));

    if (fits && !all_are_keys(type, living)) {
        error_format(err, ERROR_USAGE, "could not tell the type of the keys in \"%s\": %s",
                     choices->table, living.count ? "they are mixed" : "it shows no row");
        fits =
            error_hint(err, "Check --table, --column and the right to read them, or give --key.");
    }
    if (fits && type == KEY_TEXT)
        find_match(choices, living);
    catalog_free(&catalog);
    return fits;
}

static bool find_key_type(struct init_choices *choices, struct error *err)
{
    static const enum key_type narrowest_first[] = {KEY_UUID, KEY_INTEGER, KEY_TEXT};

    if (choices->key)
        return true;
    for (size_t i = 0; i < LENGTH(narrowest_first); i++) {
        if (try_key_type(choices, narrowest_first[i], err))
            return true;
        /* A passing fault must not choose the next type. */
        if (err->kind != ERROR_USAGE && err->kind != ERROR_PERMANENT)
            break;
    }
    return false;
}

static bool read_addresses(struct init_choices *choices, struct error *err)
{
    struct invocation *call = choices->call;
    size_t first = 0; /* the first database, from 1 */

    for (size_t i = 0; i < call->operand_count; i++) {
        struct address *store = ARENA_PUSH(&call->arena, choices->stores, choices->store_count);

        if (!address_read(call, call->operands[i], store, err))
            return false;
        if (is_gateway(store))
            return error_set(err, ERROR_USAGE, "PostgREST can only be the truth: use --truth");
        if (!first && !is_folder(store))
            first = i + 1;
    }
    if (!first)
        return error_set(err, ERROR_USAGE, "a folder needs a database whose rows name its files");
    if (option_given(call, "truth"))
        return address_read(call, option_value(call, "truth"), &choices->truth, err)
               && (!is_folder(&choices->truth)
                   || error_set(err, ERROR_USAGE, "a folder cannot be the truth"));
    choices->truth = choices->stores[first - 1];
    choices->truth.usable = connection_of(&choices->stores[first - 1], false);
    choices->truth.printable = connection_of(&choices->stores[first - 1], true);
    return true;
}

static bool print_catalog(const struct init_choices *choices, struct error *err)
{
    struct catalog catalog = {0};
    cJSON *draft = make_catalog(choices, choices->stores, choices->store_count, true);
    const bool printed = load(choices, choices->stores, choices->store_count, &catalog, err)
                         && draft_complete(choices->call, &catalog, draft, err);

    cJSON_Delete(draft);
    catalog_free(&catalog);
    return printed;
}

static bool init(struct invocation *call, struct error *err)
{
    struct init_choices choices = {
        .call = call,
        .schema = option_value(call, "schema"),
        .table = option_value(call, "table"),
        .column = option_value(call, "column"),
        .key = option_value(call, "key"),
    };
    const bool printed = read_addresses(&choices, err) && find_templates(&choices, err)
                         && check_names(&choices, err) && find_table(&choices, err)
                         && find_key_type(&choices, err) && print_catalog(&choices, err);

    address_free(&choices.truth);
    for (size_t i = 0; i < choices.store_count; i++)
        address_free(&choices.stores[i]);
    return printed;
}

static const struct command_option init_options[] = {
    {"ask", NULL, "on a terminal, go through the draft's questions one at a time", 0, false},
    {"truth", "ADDRESS", "where the living accounts are; else the first DATABASE", 0, false},
    {"schema", "NAME", "the schema of their table", 0, false},
    {"table", "NAME", "their table; else one named like users, or live_profiles", 0, false},
    {"column", "NAME", "its key; else the primary key, or id", 0, false},
    {"where", "CONDITION", "which of its rows are alive; else all", 0, false},
    {"key", "TYPE", "uuid, integer or text; else judged from a sample", 0, false},
    {"subject", "KIND", "what to call an account; else after the table", 0, false},
    {"ledger", "PATH", "the ledger's file; else ledger.db beside the catalog", 0, false},
    {"token-env", "NAME", "the variable that holds the PostgREST token", 0, false},
    {"d1-url", "URL", "where Cloudflare's API is", 0, false},
    {0},
};

const struct command init_command = {
    .name = "init",
    .operands = "[NAME=]DATABASE... [FOLDER...]",
    .summary = "Print a first catalog for SQLite files, postgres:// URLs or d1:ACCOUNT/ID.",
    .options = init_options,
    .least_operands = 1,
    .most_operands = OPERANDS_ANY,
    .without_catalog = true,
    .run = init,
};
