/* Documents in Meilisearch. Its filters fold case and trim, so they only find candidates: keys are
 * compared here, and documents are deleted by their ids. */
#include "core/ports/store.h"
#include "adapters/meilisearch/api.h"
#include "adapters/meilisearch/field.h"
#include "base/stop.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEYS_PER_FILTER = 200,
    IDS_PER_TASK = 10000,
    EXPORT_PAGE = 20,
    OVERLAP_DIVISOR = 10,
};

struct search_index {
    const char *path;
    const char *primary_key; /* NULL if it has never held a document */
    bool filterable;
};

struct meilisearch {
    struct store store;
    struct http *http;
    enum access access;
    struct search_index *indexes; /* by target */
    struct arena arena;
};

/* A place in a listing by offset. */
struct page_position {
    int64_t offset;
    int64_t total;
    bool finished;
};

/* A pass over the documents of a batch. */
struct document_search {
    struct meilisearch *meilisearch;
    const struct batch *batch;
    struct tally *tally;
    export_visitor *visit;
    void *context;
    struct set *ids; /* by target: the documents found */

    const struct document_search *held; /* if set, whoever has one of its documents goes to: */
    struct bits on_hold;
};

/* There is no schema, but a field that nothing declares or holds is most likely misspelt. */
static bool check_field(const cJSON *stats, const char *field, struct error *err)
{
    const cJSON *fields = json_member(stats, "fieldDistribution");
    struct nearest nearest = {.wanted = field};

    FOR_EACH_JSON (item, fields) {
        if (field_lies_in(field, item->string))
            return true;
        text_consider(&nearest, item->string ? item->string : "");
    }
    if (!nearest.name)
        return true;
    error_set(err, ERROR_PERMANENT, "no document has the field \"%s\"", field);
    return error_hint(err, "Did you mean \"%s\"? If not, make the field filterable.", nearest.name);
}

static bool inspect(struct store *store, const struct target *target, struct error *err)
{
    struct meilisearch *meilisearch = (struct meilisearch *)store;
    struct search_index *index = &meilisearch->indexes[target->index];
    cJSON *about = NULL;
    cJSON *attributes = NULL;
    cJSON *stats = NULL;
    bool ok = meilisearch_call(meilisearch->http, index->path, "", NULL, &about, err)
              && (json_member(about, "primaryKey")
                  || error_set(err, ERROR_PERMANENT, "the reply does not describe an index"))
              && meilisearch_call(meilisearch->http, index->path, "/settings/filterable-attributes",
                                  NULL, &attributes, err);

    if (ok) {
        const char *primary_key = json_string(about, "primaryKey");
        const struct field_rule rule = field_rule_among(attributes, target->column);

        index->primary_key = primary_key ? arena_string(&meilisearch->arena, primary_key) : NULL;
        index->filterable = rule.filterable;
        ok = rule.named
             || (meilisearch_call(meilisearch->http, index->path, "/stats", NULL, &stats, err)
                 && check_field(stats, target->column, err));
    }
    cJSON_Delete(about);
    cJSON_Delete(attributes);
    cJSON_Delete(stats);
    return ok || error_context(err, "%s", target->name);
}

/* Deleting documents moves the later ones forward. So pages overlap, and if more have gone than
 * the overlap covers, the listing steps back by as many. */
static void advance(struct page_position *position, int64_t received, int64_t total, int64_t limit)
{
    const int64_t overlap = limit / OVERLAP_DIVISOR;
    const int64_t gone = position->total - total;

    position->total = total;
    if (gone > overlap && position->offset)
        position->offset = MAX(position->offset - gone, 0);
    else if (position->offset + received >= total)
        position->finished = true;
    else
        position->offset += received > overlap ? received - overlap : received;
}

/* Documents come whole, or with only their id and key. */
static bool fetch(struct meilisearch *meilisearch, const struct target *target, const char *filter,
                  bool whole, struct page_position *position, cJSON **reply, struct error *err)
{
    const struct search_index *index = &meilisearch->indexes[target->index];
    const int64_t limit = whole ? EXPORT_PAGE : (int64_t)target->store->catalog->page_size;
    cJSON *body = cJSON_CreateObject();

    json_add_integer(body, "offset", position->offset);
    json_add_integer(body, "limit", limit);
    if (filter)
        json_add_string(body, "filter", filter);
    if (!whole) {
        cJSON *fields = cJSON_AddArrayToObject(body, "fields");

        json_push_string(fields, target->column);
        if (index->primary_key && !text_equal(index->primary_key, target->column))
            json_push_string(fields, index->primary_key);
    }
    if (!meilisearch_call(meilisearch->http, index->path, "/documents/fetch", body, reply, err))
        return false;
    const cJSON *results = json_member(*reply, "results");
    const int64_t total = json_integer(*reply, "total");
    if (!cJSON_IsArray(results) || !cJSON_IsNumber(json_member(*reply, "total"))
        || (!results->child && position->offset < total))
        return error_set(err, ERROR_PERMANENT, "the reply is not a whole page of documents");
    advance(position, cJSON_GetArraySize(results), total, limit);
    return true;
}

static const cJSON *first_result(const cJSON *reply)
{
    return json_member(reply, "results")->child;
}

static bool scan(struct store *store, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err)
{
    struct page_position position = {0};
    cJSON *reply = NULL;

    if (cursor->position.size)
        memcpy(&position, cursor->position.bytes, sizeof position);
    const bool ok = fetch((struct meilisearch *)store, target, NULL, false, &position, &reply, err);
    *page = (struct values){0};
    if (ok) {
        for (const cJSON *document = first_result(reply); document; document = document->next)
            *ARENA_PUSH(arena, page->items, page->count) =
                value_copy(arena, field_value(document, target->column));
        store->rows_read += (int64_t)page->count;
        buffer_truncate(&cursor->position, 0);
        buffer_add(&cursor->position, &position, sizeof position);
        cursor->finished = position.finished;
    }
    cJSON_Delete(reply);
    return ok;
}

/* By any target of that one's index. */
static bool has_found(const struct document_search *search, const struct target *target,
                      const char *id)
{
    for (size_t i = 0; i < target->store->target_count; i++)
        if (text_equal(target->store->targets[i].name, target->name)
            && set_find(&search->ids[i], id, strlen(id), NULL))
            return true;
    return false;
}

static bool take(struct document_search *search, const struct target *target, const cJSON *document,
                 struct error *err)
{
    const char *primary_key = search->meilisearch->indexes[target->index].primary_key;
    size_t place = 0;

    if (!batch_find_owner(search->batch, target, field_value(document, target->column), &place))
        return true;
    const cJSON *id = primary_key ? field_find(document, primary_key) : NULL;
    if (!id || !id->valuestring)
        return error_set(err, ERROR_PERMANENT, "a document has no id");
    if (search->held && has_found(search->held, target, id->valuestring))
        bits_add(&search->on_hold, place);
    /* A document counts once, however many pages or targets show it. */
    if (has_found(search, target, id->valuestring))
        return true;
    set_add(&search->ids[target->index], id->valuestring, strlen(id->valuestring));
    if (search->tally)
        tally_add(search->tally, target->index, place, 1);
    if (search->visit) {
        cJSON *row = json_exact_copy(document);

        search->visit(search->context, &(struct exported_row){target, place, .row = row});
        cJSON_Delete(row);
    }
    return true;
}

static bool search_filter(struct document_search *search, const struct target *target,
                          const char *filter, struct error *err)
{
    struct page_position position = {0};
    bool ok = true;

    while (ok && !position.finished) {
        cJSON *reply = NULL;

        ok = (!position.offset || stop_check(err))
             && fetch(search->meilisearch, target, filter, search->visit != NULL, &position, &reply,
                      err);
        for (const cJSON *item = ok ? first_result(reply) : NULL; ok && item; item = item->next)
            ok = take(search, target, item, err);
        cJSON_Delete(reply);
    }
    return ok;
}

/* Where a filter will not do, the whole index is read. */
static bool search_target(struct document_search *search, const struct target *target,
                          struct error *err)
{
    const struct spellings spellings = search->batch->spellings[target->index];
    const bool filterable = search->meilisearch->indexes[target->index].filterable;
    bool read_all = false;
    bool ok = true;

    for (size_t done = 0; ok && !read_all && done < spellings.count; done += KEYS_PER_FILTER) {
        SCOPED(arena) arena = {0};
        const size_t count = MIN(spellings.count - done, KEYS_PER_FILTER);
        const char *filter =
            filterable ? field_filter(target->column, spellings.items + done, count, &arena) : NULL;

        ok = search_filter(search, target, filter, err);
        read_all = !filter;
    }
    return ok || error_context(err, "%s", target->name);
}

static bool search_targets(struct document_search *search, struct error *err)
{
    const struct store_config *config = search->batch->config;
    bool ok = true;

    search->ids = memory_zeroed(config->target_count, sizeof *search->ids);
    for (size_t i = 0; ok && i < config->target_count; i++)
        ok = search_target(search, &config->targets[i], err);
    return ok;
}

static void search_free(struct document_search *search)
{
    for (size_t i = 0; search->ids && i < search->batch->config->target_count; i++)
        set_free(&search->ids[i]);
    free(search->ids);
    bits_free(&search->on_hold);
}

static bool plan_batch(struct store *store, const struct batch *batch, struct arena *arena,
                       struct plan *plan, struct error *err)
{
    struct document_search held = {(struct meilisearch *)store, .batch = batch->held};
    struct document_search search = {held.meilisearch, batch, .held = &held};
    const bool ok = !batch->held || store->config->target_count == 1
                    || (search_targets(&held, err) && search_targets(&search, err));

    FOR_EACH_BIT (place, &search.on_hold)
        *ARENA_PUSH(arena, plan->obstacles, plan->obstacle_count) = LEGAL_HOLD_OBSTACLE(place);
    search_free(&held);
    search_free(&search);
    return ok;
}

static bool count(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct tally *tally, struct error *err)
{
    struct document_search search = {(struct meilisearch *)store, batch, .tally = tally};
    const bool ok = search_targets(&search, err);

    (void)plan;
    search_free(&search);
    return ok;
}

static bool export(struct store *store, const struct batch *batch, const struct plan *plan,
                   export_visitor *visit, void *context, struct error *err)
{
    struct document_search search = {(struct meilisearch *)store, batch, .visit = visit,
                                     .context = context};
    const bool ok = search_targets(&search, err);

    (void)plan;
    search_free(&search);
    return ok;
}

static bool delete_documents(struct meilisearch *meilisearch, const struct target *target,
                             const struct set *ids, struct error *err)
{
    bool ok = true;

    for (size_t done = 0; ok && done < ids->count;) {
        cJSON *body = cJSON_CreateArray();
        cJSON *receipt = NULL;
        struct arena arena = {0};

        for (const size_t end = MIN(done + IDS_PER_TASK, ids->count); done < end; done++) {
            size_t size = 0;
            const char *id = set_member(ids, done, &size);

            json_push_string(body, arena_copy(&arena, id, size));
        }
        arena_free(&arena);
        ok = meilisearch_call(meilisearch->http, meilisearch->indexes[target->index].path,
                              "/documents/delete-batch", body, &receipt, err)
             && meilisearch_await(meilisearch->http, receipt,
                                  settings_ms(&target->store->settings, "task_timeout"), err);
        cJSON_Delete(receipt);
    }
    return ok || error_context(err, "%s", target->name);
}

static bool erase(struct store *store, const struct batch *batch, const struct plan *plan,
                  const struct erase_terms *terms, struct erase_result *result, struct error *err)
{
    struct meilisearch *meilisearch = (struct meilisearch *)store;
    struct document_search search = {meilisearch, .batch = batch};

    (void)plan;
    (void)terms;
    result->outcome = ERASE_NOT_DONE;
    if (meilisearch->access == ACCESS_READ)
        return error_set(err, ERROR_PERMANENT, "the store is open for reading only");
    bool ok = search_targets(&search, err);
    for (size_t i = 0; ok && i < store->config->target_count; i++) {
        result->outcome = ERASE_UNKNOWN;
        ok = delete_documents(meilisearch, &store->config->targets[i], &search.ids[i], err);
    }
    if (ok)
        result->outcome = ERASE_DONE;
    search_free(&search);
    return ok;
}

static void close_store(struct store *store)
{
    struct meilisearch *meilisearch = (struct meilisearch *)store;

    http_close(meilisearch->http);
    arena_free(&meilisearch->arena);
    free(meilisearch);
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    static const struct store_operations operations = {
        .inspect = inspect,
        .scan = scan,
        .plan = plan_batch,
        .count = count,
        .erase = erase,
        .export = export,
        .close = close_store,
    };
    struct meilisearch *meilisearch = memory_zeroed(1, sizeof *meilisearch);
    struct arena *arena = &meilisearch->arena;
    const char *token = NULL;

    meilisearch->store = (struct store){.operations = &operations, .config = config};
    meilisearch->access = access;
    meilisearch->indexes = ARENA_NEW(arena, struct search_index, config->target_count);
    for (size_t i = 0; i < config->target_count; i++)
        meilisearch->indexes[i].path = arena_printf(arena, "/indexes/%s", config->targets[i].name);
    if (!settings_secret(&config->settings, "token", arena, &token, err)
        || !http_open(&config->settings, &meilisearch->http, err)
        || (token
            && !http_add_credential(meilisearch->http, "Authorization", "Bearer ", token, err))) {
        close_store(&meilisearch->store);
        return false;
    }
    *store = &meilisearch->store;
    return true;
}

static bool check_store(const struct store_config *config, struct error *err)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";

    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];

        if (target->name[strspn(target->name, allowed)])
            return settings_error(&target->settings, "index", err,
                                  "an index's name holds only letters, digits, - and _");
    }
    return true;
}

static const struct setting connection[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {.name = "token", .type = SETTING_SECRET},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "task_timeout", .type = SETTING_DURATION, .fallback = "\"10m\""},
    {0},
};

static const struct setting target_settings[] = {
    {.name = "index", .type = SETTING_TEXT, .required = true},
    {.name = "field", .type = SETTING_TEXT, .required = true},
    {0},
};

const struct driver meilisearch_driver = {
    .type = "meilisearch",
    .transport = http_settings,
    .connection = connection,
    .store_settings = store_settings,
    .target_settings = target_settings,
    .target_name = "index",
    .target_column = "field",
    .check_store = check_store,
    .open_store = open_store,
};
