#include "cli/init/complete.h"

#include "base/text.h"
#include "cli/draft.h"
#include "cli/init/ask.h"
#include "core/absence/absence.h"
#include "core/ports/store_calls.h"

#include <stdio.h>

static void append(cJSON *store, const char *list, cJSON *item)
{
    cJSON *items = json_member(store, list);

    cJSON_AddItemToArray(items ? items : cJSON_AddArrayToObject(store, list), item);
}

static size_t group_of(size_t *groups, size_t table)
{
    while (groups[table] != table)
        table = groups[table] = groups[groups[table]];
    return table;
}

static cJSON *further_store(const struct store_config *config, cJSON *stores, struct arena *arena)
{
    cJSON *store = cJSON_Duplicate(json_member(stores, config->name), true);
    const char *name = config->name;

    for (size_t number = 2; json_member(stores, name); number++)
        name = arena_printf(arena, "%s_%zu", config->name, number);
    cJSON_DeleteItemFromObjectCaseSensitive(store, "ignore");
    cJSON_DeleteItemFromObjectCaseSensitive(store, "targets");
    cJSON_AddItemToObject(stores, name, store);
    log_warning(
        "a store takes %d targets, so \"%s\" has the next; each is a transaction of its own",
        STORE_TARGET_LIMIT, name);
    return store;
}

/* By table: the store that takes its targets. Tables that follow each other stay together. */
static cJSON **share_out(const struct store_config *config, const struct schema *schema,
                         const struct proposals *proposals, cJSON *stores, struct arena *arena)
{
    size_t *groups = ARENA_NEW(arena, size_t, schema->table_count);
    size_t *sizes = ARENA_NEW(arena, size_t, schema->table_count);
    cJSON **homes = ARENA_NEW(arena, cJSON *, schema->table_count);
    cJSON *store = json_member(stores, config->name);
    size_t used = config->target_count;

    for (size_t i = 0; i < schema->table_count; i++)
        groups[i] = i;
    for (const struct proposal *item = proposals->items; item < proposals->items + proposals->count;
         item++)
        if (item->parent.table)
            groups[group_of(groups, item->table)] = group_of(groups, item->parent_table);
    for (size_t i = 0; i < proposals->count; i++)
        sizes[group_of(groups, proposals->items[i].table)] +=
            proposals->items[i].advice == ADVICE_TARGET;
    for (size_t i = 0; i < schema->table_count; i++) {
        if (used && used + sizes[i] > STORE_TARGET_LIMIT) {
            store = further_store(config, stores, arena);
            used = 0;
        }
        homes[i] = store;
        used += sizes[i];
    }
    for (size_t i = 0; i < schema->table_count; i++)
        homes[i] = homes[group_of(groups, i)];
    return homes;
}

static void add_proposal(const struct store_config *config, const struct proposal *proposal,
                         cJSON *store)
{
    const bool fits = cJSON_GetArraySize(json_member(store, "targets")) < STORE_TARGET_LIMIT;

    if (proposal->advice == ADVICE_TARGET && fits) {
        cJSON *target = draft_target(config->catalog, proposal);

        json_add_string(target, "note", proposal->note);
        append(store, "targets", target);
    } else if (proposal->advice == ADVICE_TARGET || proposal->advice == ADVICE_DECIDE) {
        log_warning("left out \"%s\", %s: %s", proposal->label,
                    proposal->advice == ADVICE_TARGET ? "since its store is full"
                                                      : "for you to decide",
                    proposal->note);
    } else if (proposal->advice == ADVICE_LEFTOVER) {
        log_warning("\"%s\" %s. %s", proposal->label, proposal->note, proposal->remedy);
    } else if (proposal->advice != ADVICE_NONE) {
        log_warning("put \"%s\" under \"ignore\": %s", proposal->label, proposal->note);
        append(store, "ignore", draft_ignore(proposal, proposal->note));
    }
}

static bool complete_store(const struct store_config *config,
                           struct absence_checker *const *checkers, bool asks, cJSON *draft,
                           struct error *err)
{
    SCOPED(arena) arena = {0};
    struct store *store = NULL;
    const struct schema *schema = NULL;
    struct proposals proposals = {0};
    const bool surveyed =
        store_connect(config, ACCESS_READ, &store, err) && store_describe(store, &schema, err)
        && (!schema || coverage_survey(store, schema, checkers, &arena, &proposals, err));

    log_progress_end();
    for (size_t i = 0; i < proposals.unread_count; i++)
        log_warning("%s", proposals.unread[i]);
    if (surveyed && asks)
        ask_about_targets(&proposals);
    cJSON **homes = surveyed && schema ? share_out(config, schema, &proposals,
                                                   json_member(draft, "stores"), &arena)
                                       : NULL;
    for (size_t i = 0; homes && i < proposals.count; i++)
        add_proposal(config, &proposals.items[i], homes[proposals.items[i].table]);
    store_close(store);
    return surveyed;
}

/* Notes and the wording of questions give way before the limit on a catalog's size. */
static void shorten(cJSON *draft, const struct catalog *catalog)
{
    FOR_EACH_JSON (store, json_member(draft, "stores")) {
        const cJSON *written = json_member(
            json_member(json_member(catalog->written, "stores"), store->string), "targets");

        for (cJSON *target =
                 cJSON_GetArrayItem(json_member(store, "targets"), cJSON_GetArraySize(written));
             target; target = target->next) {
            cJSON_DeleteItemFromObjectCaseSensitive(target, "note");
            if (json_member(target, "review"))
                cJSON_ReplaceItemInObjectCaseSensitive(target, "review",
                                                       cJSON_CreateString("Is this right?"));
        }
    }
}

static bool print_draft(const struct invocation *call, const struct catalog *catalog, cJSON *draft,
                        struct error *err)
{
    SCOPED(buffer) text = {0};

    for (int tries = 0; tries < 2; tries++) {
        if (call->json)
            json_write(&text, draft);
        else
            draft_write_indented(&text, draft, 0);
        if (text.size < CATALOG_LIMIT) {
            puts(buffer_text(&text));
            return true;
        }
        buffer_truncate(&text, 0);
        shorten(draft, catalog);
    }
    error_format(err, ERROR_USAGE, "the draft would be larger than a catalog's %d KiB",
                 CATALOG_LIMIT / 1024);
    return error_hint(err,
                      "Draft one catalog for each database, or use a role that sees fewer tables.");
}

static void count_questions(const cJSON *draft)
{
    long long count = 0;

    FOR_EACH_JSON (subject, json_member(draft, "subjects"))
        count += json_member(subject, "review") != NULL;
    FOR_EACH_JSON (store, json_member(draft, "stores"))
        FOR_EACH_JSON (target, json_member(store, "targets"))
            count += json_member(target, "review") != NULL;
    if (count)
        log_warning("the draft has %lld open question%s under \"review\"; on a terminal, --ask "
                    "goes through them",
                    count, text_plural(count));
}

bool draft_complete(const struct invocation *call, const struct catalog *catalog, cJSON *draft,
                    struct error *err)
{
    struct checkers checkers = {.catalog = catalog};
    const bool asks = option_given(call, "ask") && ask_has_terminal();
    bool done = catalog_try_secrets(catalog, err);

    for (size_t i = 0; done && i < catalog->kind_count; i++)
        done = absence_prepare(checkers_get(&checkers, &catalog->kinds[i]), err);
    if (done && asks)
        ask_about_subjects(json_member(draft, "subjects"));
    for (size_t i = 0; done && i < catalog->store_count; i++)
        if (catalog->stores[i].driver->has_tables)
            done = complete_store(&catalog->stores[i], checkers.by_kind, asks, draft, err);
    done = done && print_draft(call, catalog, draft, err);
    if (done)
        count_questions(draft);
    checkers_free(&checkers);
    return done;
}
