#include "cli/init/complete.h"

#include "base/text.h"
#include "cli/draft.h"
#include "cli/init/ask.h"
#include "cli/init/uploads.h"
#include "core/absence/absence.h"
#include "core/erase/line.h"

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

/* The survey of one store, on its way into the draft. */
struct store_draft {
    const struct store_config *config;
    struct coverage *coverage;
    bool asks;
    cJSON *stores;
    cJSON **homes; /* by table */
    struct arena arena;
};

static bool has_room(const cJSON *store)
{
    return cJSON_GetArraySize(json_member(store, "targets")) < STORE_TARGET_LIMIT;
}

static bool has_target(const cJSON *store, const struct column_name *name, enum action action)
{
    FOR_EACH_JSON (target, json_member(store, "targets")) {
        const char *written = json_string(target, "action");

        if (text_equal(json_string(target, "table"), name->table)
            && text_equal(json_string(target, "schema"), name->schema)
            && text_equal(written ? written : action_names[ACTION_DELETE], action_names[action]))
            return true;
    }
    return false;
}

/* An answer or a full store may have cost the source its parent target, or moved that. */
static bool settle_source(const struct store_draft *draft, struct source *source)
{
    const cJSON *home = draft->homes[source->table];

    if (source->listed)
        return true;
    source->store_name = home->string;
    if (source->key)
        return source->needs_lookup ? has_room(home)
                                    : has_target(home, &source->name, ACTION_SCRUB)
                                          || has_target(home, &source->name, ACTION_ANONYMIZE);
    return has_target(home, &source->name, ACTION_DELETE);
}

/* False if there is no room for it. */
static bool add_lookup(const struct store_draft *draft, const struct source *source)
{
    cJSON *parent = json_member(draft->stores, source->store_name);

    if (!source->needs_lookup || has_target(parent, &source->name, ACTION_LOOKUP))
        return true;
    if (!has_room(parent))
        return false;
    cJSON *lookup = draft_lookup(draft->config->catalog, source);
    json_add_string(lookup, "note", "only read, for the targets of other stores that follow it");
    append(parent, "targets", lookup);
    return true;
}

static void add_proposal(const struct store_draft *draft, const struct proposal *proposal,
                         cJSON *store)
{
    if (proposal->advice == ADVICE_TARGET && has_room(store)
        && (!proposal->source || add_lookup(draft, proposal->source))) {
        cJSON *target = draft_target(draft->config->catalog, proposal);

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
        append(draft->homes[proposal->table], "ignore", draft_ignore(proposal, proposal->note));
    }
}

static bool names_files(const struct proposal *proposal)
{
    return proposal->advice == ADVICE_LEFTOVER && proposal->source;
}

/* It becomes a target only in a store where its files have been seen. */
static void add_files(struct store_draft *draft, struct proposal proposal)
{
    const struct catalog *catalog = draft->config->catalog;
    struct arena *arena = &draft->arena;
    struct source source = *proposal.source;

    if (!settle_source(draft, &source))
        return;
    source.listed = !source.needs_lookup;
    proposal.source = &source;
    const struct upload_place place = uploads_find(catalog, &proposal, arena);
    if (!place.store) {
        proposal.remedy = arena_printf(arena, "Given their folder, init drafts a store. %s",
                                       uploads_advice(catalog, &proposal, place, arena));
        if (!proposal.faint)
            add_proposal(draft, &proposal, NULL);
        return;
    }
    proposal.advice = ADVICE_TARGET;
    proposal.can_unlink = false;
    proposal.expression =
        uploads_cut(line_column(NULL, source.name.column, arena), place.head, arena);
    proposal.note = arena_printf(arena, "%zu of %zu sampled values of %s name a file here",
                                 place.found, place.sampled, proposal.label);
    proposal.question = arena_printf(arena,
                                     "%s. Should a file go when its row is erased? A row that "
                                     "stays keeps it only if its column is followed too.",
                                     proposal.note);
    if (draft->asks)
        ask_about_targets(&(struct proposals){.items = &proposal, .count = 1});
    add_proposal(draft, &proposal, json_member(draft->stores, place.store->name));
}

static void add_proposals(struct store_draft *draft, const struct schema *schema,
                          struct proposals *proposals)
{
    if (draft->asks)
        ask_about_targets(proposals);
    draft->homes = share_out(draft->config, schema, proposals, draft->stores, &draft->arena);
    for (size_t i = 0; i < proposals->count; i++)
        if (!names_files(&proposals->items[i]))
            add_proposal(draft, &proposals->items[i], draft->homes[proposals->items[i].table]);
    for (size_t i = 0; i < proposals->count; i++)
        if (names_files(&proposals->items[i]))
            add_files(draft, proposals->items[i]);
    for (size_t i = 0; i < proposals->source_count; i++)
        if (settle_source(draft, &proposals->sources[i]))
            coverage_offer(draft->coverage, &proposals->sources[i]);
}

static bool complete_store(struct store_draft draft, struct error *err)
{
    struct sampler sampler = {0};
    struct proposals proposals = {0};
    const bool surveyed =
        sampler_open(&sampler, draft.config, err)
        && (!sampler.schema
            || coverage_survey(draft.coverage, &sampler, &draft.arena, &proposals, err));

    log_progress_end();
    for (size_t i = 0; i < proposals.unread_count; i++)
        log_warning("%s", proposals.unread[i]);
    if (surveyed && sampler.schema)
        add_proposals(&draft, sampler.schema, &proposals);
    sampler_close(&sampler);
    arena_free(&draft.arena);
    return surveyed;
}

/* A store without tables must have a target. */
static void drop_unused_folders(const struct catalog *catalog, cJSON *stores)
{
    for (size_t i = 0; i < catalog->store_count; i++) {
        const char *name = catalog->stores[i].name;

        if (catalog->stores[i].driver->has_tables
            || cJSON_GetArraySize(json_member(json_member(stores, name), "targets")))
            continue;
        log_warning("left out the folder \"%s\": no sampled row that is erased names a file in it",
                    name);
        cJSON_DeleteItemFromObjectCaseSensitive(stores, name);
    }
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
    struct coverage coverage = {.checkers = checkers.by_kind};
    const struct store_config **order = coverage_order(catalog, &coverage.arena);
    cJSON *stores = json_member(draft, "stores");
    for (size_t i = 0; done && i < catalog->store_count; i++)
        if (order[i]->driver->has_tables)
            done = complete_store((struct store_draft){order[i], &coverage, asks, .stores = stores},
                                  err);
    coverage_free(&coverage);
    if (done)
        drop_unused_folders(catalog, stores);
    done = done && print_draft(call, catalog, draft, err);
    if (done)
        count_questions(draft);
    checkers_free(&checkers);
    return done;
}
