#include "adapters/names/store.h"

#include "base/bits.h"
#include "base/stop.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A full page of a listing is taken to cost as much as this many look-ups of one subject. */
enum { LOOKUPS_PER_PAGE = 4, FINGERPRINT_SIZE = 16 };

const struct setting pattern_settings[] = {
    {.name = "pattern", .type = SETTING_TEXT, .required = true},
    {0},
};

/* A pass over the entries that one target holds for a batch. */
struct name_search {
    struct named_store *store;
    const struct batch *batch;
    const struct target *target;
    const struct value *spelling; /* set while one spelling is being looked up */

    /* What to do with them: any of these. */
    struct tally *tally;
    export_visitor *visit;
    void *context;
    bool removes;

    size_t counted; /* the tally's size before this target */
    struct set seen;
    bool changed;
};

static struct value span_value(struct span span)
{
    return value_bytes(VALUE_TEXT, span.bytes, span.size);
}

static bool parse_target(const struct target *target, enum pattern_grammar grammar,
                         struct pattern *pattern, struct error *err)
{
    return pattern_parse(pattern, settings_text(&target->settings, "pattern"), grammar,
                         target->kind->key_type, err)
           || error_context(err, "%s.pattern", target->settings.place);
}

bool named_store_check(const struct store_config *config, enum pattern_grammar grammar,
                       struct error *err)
{
    struct pattern pattern;

    for (size_t i = 0; i < config->target_count; i++)
        if (!parse_target(&config->targets[i], grammar, &pattern, err))
            return false;
    return true;
}

static bool yields(const struct named_store *store, size_t target, struct span name)
{
    for (size_t i = 0; i < store->store.config->target_count; i++)
        if (i != target && pattern_yields(&store->patterns[target], &store->patterns[i], name))
            return true;
    return false;
}

static bool read_key(const struct named_store *store, size_t target,
                     const struct named_entry *entry, struct span *key)
{
    const struct pattern *pattern = &store->patterns[target];
    /* A link in the key's place may lead to anything that the pattern goes on to name. */
    const bool stands_in = entry->link && pattern_admits(pattern, entry->name, key) && key->bytes
                           && !memchr(key->bytes, pattern->separator,
                                      (size_t)(entry->name.bytes + entry->name.size - key->bytes));

    return (stands_in || pattern_match(pattern, entry->name, key))
           && !yields(store, target, entry->name);
}

bool named_store_wants(const struct named_store *store, const struct name_listing *listing,
                       struct span name)
{
    struct span key;
    size_t place = 0;

    if (memcmp(name.bytes, listing->prefix, MIN(name.size, strlen(listing->prefix))) != 0)
        return false;
    if (!listing->target)
        return true;
    return pattern_admits(&store->patterns[listing->target->index], name, &key)
           && (!key.bytes || !listing->batch
               || batch_find(listing->batch, listing->target->kind, span_value(key), &place));
}

void named_store_refused(struct named_store *store, const char *cause)
{
    if (!store->refused++)
        snprintf(store->refusal, sizeof store->refusal, "%s", cause);
}

cJSON *named_store_json(struct span bytes)
{
    const bool plain = text_valid(bytes.bytes, bytes.size);
    SCOPED(buffer) text = {0};

    (plain ? buffer_add : buffer_hex)(&text, bytes.bytes, bytes.size);
    cJSON *json = plain ? cJSON_CreateString(buffer_text(&text)) : cJSON_CreateObject();
    if (!plain)
        json_add_string(json, "hex", buffer_text(&text));
    return json;
}

static char *prefix_of(const struct named_store *store, const struct target *target,
                       const char *key, struct arena *arena)
{
    struct buffer prefix = {0};

    pattern_prefix(&store->patterns[target->index], key, &prefix);
    return buffer_finish(&prefix, arena);
}

static bool inspect(struct store *base, const struct target *target, struct error *err)
{
    struct named_store *store = (struct named_store *)base;
    SCOPED(arena) arena = {0};
    const bool ok = store->system->inspect(store, prefix_of(store, target, NULL, &arena), err);

    return ok || error_context(err, "%s", target->name);
}

static bool scan(struct store *base, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err)
{
    struct named_store *store = (struct named_store *)base;
    const struct name_listing listing = {
        .prefix = prefix_of(store, target, NULL, arena), .target = target, .keys_only = true};
    struct named_entries entries = {0};
    struct span last = {"", 0};

    if (!store->system->list(store, &listing, cursor, arena, &entries, err))
        return false;
    base->rows_read += (int64_t)entries.count;
    *page = (struct values){ARENA_NEW(arena, struct value, entries.count), 0};
    for (size_t i = 0; i < entries.count; i++) {
        struct span key;

        if (!read_key(store, target->index, &entries.items[i], &key)
            || (key.size == last.size && memcmp(key.bytes, last.bytes, key.size) == 0))
            continue;
        page->items[page->count++] = value_copy(arena, span_value(key));
        last = key;
    }
    return true;
}

static bool owner_in(const struct name_search *search, size_t target,
                     const struct named_entry *entry, struct span *key, size_t *place)
{
    return read_key(search->store, target, entry, key)
           && batch_find(search->batch, search->batch->config->targets[target].kind,
                         span_value(*key), place);
}

static bool is_repeat(struct name_search *search, const struct named_entry *entry)
{
    const struct hash fingerprint = hash_sha256(entry->name.bytes, entry->name.size);
    const size_t before = search->seen.count;

    return set_add(&search->seen, fingerprint.bytes, FINGERPRINT_SIZE) < before;
}

/* An entry that several targets match is the first one's, so that it counts once. */
static bool is_sought(struct name_search *search, const struct named_entry *entry, size_t *place)
{
    const struct value *spelling = search->spelling;
    struct span key;
    size_t other = 0;

    if (!owner_in(search, search->target->index, entry, &key, place))
        return false;
    if (spelling
        && (key.size != spelling->size || memcmp(key.bytes, spelling->bytes, key.size) != 0))
        return false;
    for (size_t i = 0; i < search->target->index; i++)
        if (owner_in(search, i, entry, &key, &other))
            return false;
    return search->removes || !search->store->system->repeats || !is_repeat(search, entry);
}

static void count_entry(struct name_search *search, size_t place)
{
    struct tally *tally = search->tally;
    struct tally_item *last =
        tally->count > search->counted ? &tally->items[tally->count - 1] : NULL;

    if (last && last->subject == place)
        last->rows++;
    else
        tally_add(tally, search->target->index, place, 1);
}

static bool export_entry(struct name_search *search, const struct named_entry *entry, size_t place,
                         struct error *err)
{
    cJSON *row = cJSON_CreateObject();

    cJSON_AddItemToObject(row, "name", named_store_json(entry->name));
    const bool ok = search->store->system->describe(search->store, entry, row, err);
    if (ok)
        search->visit(search->context, &(struct exported_row){search->target, place, .row = row});
    cJSON_Delete(row);
    return ok;
}

/* Leaves only the sought entries in the page. */
static bool sift(struct name_search *search, struct named_entries *page, struct error *err)
{
    size_t kept = 0;

    for (size_t i = 0; i < page->count; i++) {
        const struct named_entry entry = page->items[i];
        size_t place = 0;

        if (!is_sought(search, &entry, &place))
            continue;
        page->items[kept++] = entry;
        if (search->tally && !entry.container)
            count_entry(search, place);
        if (search->visit && !entry.container && !export_entry(search, &entry, place, err))
            return false;
    }
    page->count = kept;
    return true;
}

static bool remove_entries(struct name_search *search, struct named_entries entries,
                           struct error *err)
{
    if (!search->removes || !entries.count)
        return true;
    search->changed = true;
    return search->store->system->remove(search->store, entries, err);
}

/* Reads at most `most_pages`. A page is removed only after the next has been read, because a
 * system may need the last entry to find its place. */
static bool search_prefix(struct name_search *search, const char *prefix, size_t most_pages,
                          bool *finished, struct error *err)
{
    const struct name_listing listing = {prefix, search->target, search->batch, false};
    struct named_store *store = search->store;
    struct cursor cursor = {0};
    struct arena former_arena = {0};
    struct named_entries former = {0};
    bool ok = true;

    for (size_t pages = 0; ok && !cursor.finished && pages < most_pages; pages++) {
        struct arena arena = {0};
        struct named_entries page = {0};

        ok = (!pages || stop_check(err))
             && store->system->list(store, &listing, &cursor, &arena, &page, err)
             && sift(search, &page, err) && remove_entries(search, former, err);
        arena_free(&former_arena);
        former_arena = arena;
        former = page;
    }
    ok = ok && (!cursor.finished || remove_entries(search, former, err));
    *finished = cursor.finished;
    arena_free(&former_arena);
    buffer_free(&cursor.position);
    return ok;
}

static bool search_spellings(struct name_search *search, struct spellings spellings,
                             struct error *err)
{
    bool ok = true;
    bool finished = false;

    for (size_t i = 0; ok && i < spellings.count; i++) {
        SCOPED(arena) arena = {0};

        search->spelling = &spellings.items[i].value;
        if (search->spelling->type != VALUE_TEXT)
            continue;
        const char *prefix =
            prefix_of(search->store, search->target, search->spelling->bytes, &arena);
        ok = search_prefix(search, prefix, SIZE_MAX, &finished, err);
    }
    search->spelling = NULL;
    return ok;
}

/* Lists the whole target, unless that proves dearer than looking each subject up. */
static bool search_target(struct name_search *search, struct error *err)
{
    struct named_store *store = search->store;
    const size_t index = search->target->index;
    const struct spellings spellings = search->batch->spellings[index];
    const bool can_seek = store->system->seeks && !pattern_scatters(&store->patterns[index]);
    const size_t budget = can_seek ? 1 + spellings.count / LOOKUPS_PER_PAGE : SIZE_MAX;
    struct arena arena = {0};
    bool finished = false;
    bool ok = true;

    /* An export cannot take back what it has printed. */
    if (budget >= store->known_pages[index] && !(can_seek && search->visit)) {
        ok = search_prefix(search, prefix_of(store, search->target, NULL, &arena), budget,
                           &finished, err);
        if (ok && !finished)
            store->known_pages[index] = budget + 1;
        if (!finished && search->tally)
            search->tally->count = search->counted;
    }
    arena_free(&arena);
    return ok && (finished || search_spellings(search, spellings, err));
}

static bool search_targets(struct name_search *search, struct error *err)
{
    const struct store_config *config = search->batch->config;
    bool ok = true;

    search->seen.width = FINGERPRINT_SIZE;
    for (size_t i = 0; ok && i < config->target_count; i++) {
        search->target = &config->targets[i];
        search->counted = search->tally ? search->tally->count : 0;
        if (search->batch->spellings[i].count)
            ok = search_target(search, err) || error_context(err, "%s", search->target->name);
        set_free(&search->seen);
    }
    return ok;
}

/* Whether a name made from this subject's key would be read as someone else's, or as nobody's. */
static bool is_misread(const struct named_store *store, const struct target *target,
                       const struct subject *subject)
{
    const struct pattern *pattern = &store->patterns[target->index];
    SCOPED(buffer) name = {0};
    struct key_text key;

    if (subject->kind != target->kind || subject->key.type != KEY_TEXT)
        return false;
    key_to_text(&subject->key, &key);
    pattern_example(pattern, key.text, &name);
    return strchr(key.text, pattern->separator)
           || yields(store, target->index, (struct span){name.bytes, name.size});
}

static void mark_claimants(const struct named_store *store, const struct batch *batch,
                           const struct target *target, struct named_entries page,
                           struct bits *marks)
{
    for (size_t i = 0; i < page.count; i++) {
        struct span key = {0};
        size_t place = 0;

        while (pattern_next_reading(&store->patterns[target->index], page.items[i].name, &key))
            if (batch_find(batch, target->kind, span_value(key), &place))
                bits_add(marks, place);
    }
}

/* avatars/a/b/ may be the folder of "a/b" or part of the folder of "a". Erasing it could harm the
 * one, and passing over it would falsely clear the other, so the subject is held. */
static bool plan_target(struct named_store *store, const struct batch *batch,
                        const struct target *target, struct arena *arena, struct plan *plan,
                        struct error *err)
{
    const struct name_listing listing = {.prefix = prefix_of(store, target, NULL, arena)};
    struct cursor cursor = {.finished = true};
    SCOPED(bits) claimants = {0};
    bool ok = true;

    for (size_t place = 0; cursor.finished && place < batch->count; place++)
        cursor.finished = !is_misread(store, target, &batch->subjects[place]);
    while (ok && !cursor.finished) {
        SCOPED(arena) page_arena = {0};
        struct named_entries page = {0};

        ok = stop_check(err)
             && store->system->list(store, &listing, &cursor, &page_arena, &page, err);
        if (ok)
            mark_claimants(store, batch, target, page, &claimants);
    }
    const char *reason = arena_printf(
        arena, "names under %s could be the subject's or another's: its key holds \"%c\", or %s",
        target->name, store->patterns[target->index].separator, "another target's fixed text");
    for (size_t place = 0; ok && place < batch->count; place++)
        if (bits_has(&claimants, place) && is_misread(store, target, &batch->subjects[place]))
            *ARENA_PUSH(arena, plan->obstacles, plan->obstacle_count) = (struct obstacle){
                OBSTACLE_REACHES_OTHERS, place, reason,
                "Find out whose they are, then remove or rename them by hand.", NO_CANDIDATE};
    buffer_free(&cursor.position);
    return ok || error_context(err, "%s", target->name);
}

static bool plan_batch(struct store *base, const struct batch *batch, struct arena *arena,
                       struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < base->config->target_count; i++)
        if (!plan_target((struct named_store *)base, batch, &base->config->targets[i], arena, plan,
                         err))
            return false;
    return true;
}

static bool count(struct store *base, const struct batch *batch, const struct plan *plan,
                  struct tally *tally, struct error *err)
{
    struct name_search search = {
        .store = (struct named_store *)base, .batch = batch, .tally = tally};

    (void)plan;
    return search_targets(&search, err);
}

static bool erase(struct store *base, const struct batch *batch, const struct plan *plan,
                  const struct erase_terms *terms, struct erase_result *result, struct error *err)
{
    struct named_store *store = (struct named_store *)base;
    struct name_search search = {.store = store, .batch = batch, .removes = true};

    (void)plan;
    (void)terms;
    store->refused = 0;
    bool ok = store->access == ACCESS_READ
                  ? error_set(err, ERROR_PERMANENT, "the store is open for reading only")
                  : search_targets(&search, err);
    result->outcome = ok ? ERASE_DONE : search.changed ? ERASE_UNKNOWN : ERASE_NOT_DONE;
    if (ok && store->refused) {
        result->outcome = ERASE_PARTLY;
        ok = error_set(err, ERROR_PERMANENT, "%" PRId64 " removal%s refused: %s", store->refused,
                       text_plural(store->refused), store->refusal);
    }
    return ok;
}

static bool export(struct store *base, const struct batch *batch, const struct plan *plan,
                   export_visitor *visit, void *context, struct error *err)
{
    struct name_search search = {
        .store = (struct named_store *)base, .batch = batch, .visit = visit, .context = context};

    (void)plan;
    return search_targets(&search, err);
}

static void close_store(struct store *base)
{
    struct named_store *store = (struct named_store *)base;

    free(store->patterns);
    free(store->known_pages);
    store->system->close(store);
}

bool named_store_open(size_t size, const struct name_operations *system,
                      const struct store_config *config, enum access access, struct store **opened,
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
    struct named_store *store = memory_zeroed(1, size);

    *store = (struct named_store){
        .store = {.operations = &operations, .config = config},
        .system = system,
        .access = access,
        .patterns = memory_zeroed(config->target_count, sizeof *store->patterns),
        .known_pages = memory_zeroed(config->target_count, sizeof *store->known_pages),
    };
    bool ok = system->open(store, &config->settings, err);
    for (size_t i = 0; ok && i < config->target_count; i++)
        ok = parse_target(&config->targets[i], system->grammar, &store->patterns[i], err);
    if (!ok)
        close_store(&store->store);
    *opened = ok ? &store->store : NULL;
    return ok;
}
