#include "adapters/names/store.h"

#include "adapters/names/search.h"
#include "base/bits.h"
#include "base/stop.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const struct setting pattern_settings[] = {
    {.name = "pattern", .type = SETTING_TEXT, .required = true},
    {0},
};

static bool parse_target(const struct target *target, enum pattern_grammar grammar,
                         struct pattern *pattern, struct error *err)
{
    return target->pointer
           || pattern_parse(pattern, settings_text(&target->settings, "pattern"), grammar,
                            target->kind->key_type, err)
           || error_context(err, "%s.pattern", target->settings.place);
}

const char *named_place_on_server(const struct store_config *config, struct arena *arena)
{
    const char *bucket = settings_text(&config->settings, "bucket");

    return arena_printf(arena, "%s %s/",
                        json_text(arena, json_member(config->settings.json, "url")),
                        bucket ? bucket : "");
}

/* Who else holds a value is asked only among one store's targets. */
static bool check_alone(const struct target *follower, const struct store_config *earlier,
                        named_place *place, struct error *err)
{
    SCOPED(arena) arena = {0};
    const char *own =
        arena_printf(&arena, "%s%s", place(follower->store, &arena), follower->pointer->prefix);

    for (const struct target *rival = earlier->targets;
         rival < earlier->targets + earlier->target_count; rival++) {
        if (!rival->pointer)
            continue;
        const char *other =
            arena_printf(&arena, "%s%s", place(earlier, &arena), rival->pointer->prefix);
        if (!text_starts(own, other) && !text_starts(other, own))
            continue;
        settings_format_error(&follower->settings, NULL, err, "its names may also be those of %s",
                              rival->settings.place);
        return error_hint(err, "Put both targets into one store, so that each spares what the "
                               "other's rows hold.");
    }
    return true;
}

bool named_store_check(const struct store_config *config, enum pattern_grammar grammar,
                       named_place *place, struct error *err)
{
    struct pattern pattern;

    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++) {
        if (!parse_target(target, grammar, &pattern, err))
            return false;
        for (const struct store_config *earlier = config->catalog->stores;
             target->pointer && earlier < config; earlier++)
            if (earlier->driver == config->driver && !check_alone(target, earlier, place, err))
                return false;
    }
    return true;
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

static bool inspect(struct store *base, const struct target *target, struct error *err)
{
    struct named_store *store = (struct named_store *)base;
    SCOPED(arena) arena = {0};
    const bool ok = store->system->inspect(store, names_prefix(store, target, NULL, &arena), err);

    return ok || error_context(err, "%s", target->name);
}

static bool scan(struct store *base, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err)
{
    struct named_store *store = (struct named_store *)base;
    const struct name_listing listing = {
        .prefix = names_prefix(store, target, NULL, arena), .target = target, .keys_only = true};
    struct named_entries entries = {0};
    struct span last = {"", 0};

    if (!store->system->list(store, &listing, cursor, arena, &entries, err))
        return false;
    base->rows_read += (int64_t)entries.count;
    *page = (struct values){ARENA_NEW(arena, struct value, entries.count), 0};
    for (size_t i = 0; i < entries.count; i++) {
        struct span key;

        if (!names_read_key(store, target->index, &entries.items[i], &key)
            || (key.size == last.size && memcmp(key.bytes, last.bytes, key.size) == 0))
            continue;
        page->items[page->count++] = value_copy(arena, span_value(key));
        last = key;
    }
    return true;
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
           || names_yield(store, target->index, (struct span){name.bytes, name.size});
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
    const struct name_listing listing = {.prefix = names_prefix(store, target, NULL, arena)};
    struct cursor cursor = {.finished = true};
    SCOPED(bits) claimants = {0};
    bool ok = true;

    for (size_t place = 0; cursor.finished && place < batch->count; place++)
        cursor.finished = !batch->spellings[target->index].count
                          || !is_misread(store, target, &batch->subjects[place]);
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

static bool plan_follower(struct named_store *store, const struct batch *batch,
                          const struct target *follower, struct arena *arena, struct plan *plan,
                          struct error *err)
{
    SCOPED(bits) misled = {0};
    struct name_search search = {store, batch, .misled = &misled, .target = follower};
    const bool can_mislead =
        store->system->examine
        || (store->system->grammar == PATTERN_PATH && !follower->pointer->folder);
    const char *reason = arena_printf(
        arena,
        "under %s, a value of \"%s\" leads to or through a link, through a file, to a file "
        "of the sweep or of a database, or to a %s",
        follower->name, follower->pointer->label, follower->pointer->folder ? "file" : "folder");

    if (can_mislead && !names_search_target(&search, err))
        return error_context(err, "%s", follower->name);
    FOR_EACH_BIT (place, &misled)
        *ARENA_PUSH(arena, plan->obstacles, plan->obstacle_count) = (struct obstacle){
            OBSTACLE_REACHES_OTHERS, place, reason,
            "Only a pattern that ends in / takes a folder, and links are never followed. Correct "
            "the pattern, or remove by hand what is the subject's and clear the value.",
            NO_CANDIDATE};
    return true;
}

/* With a single target, a name has a single owner. */
static bool plan_holds(struct named_store *store, const struct batch *batch, struct arena *arena,
                       struct plan *plan, struct error *err)
{
    SCOPED(bits) on_hold = {0};
    struct name_search search = {store, batch, .on_hold = &on_hold};

    if (batch->held && (batch->config->target_count > 1 || batch->held->beside)
        && !names_search(&search, err))
        return false;
    FOR_EACH_BIT (place, &on_hold)
        *ARENA_PUSH(arena, plan->obstacles, plan->obstacle_count) = LEGAL_HOLD_OBSTACLE(place);
    return true;
}

static bool describe_held(struct store *base, struct batch *held, struct error *err)
{
    const size_t count = base->config->target_count;
    struct pattern *patterns = ARENA_NEW(&held->arena, struct pattern, count);

    (void)err;
    memcpy(patterns, ((struct named_store *)base)->patterns, count * sizeof *patterns);
    held->description = patterns;
    return true;
}

static bool plan_batch(struct store *base, const struct batch *batch, struct arena *arena,
                       struct plan *plan, struct error *err)
{
    const struct store_config *config = base->config;

    for (const struct target *target = config->targets;
         target < config->targets + config->target_count; target++)
        if (!(target->pointer ? plan_follower : plan_target)((struct named_store *)base, batch,
                                                             target, arena, plan, err))
            return false;
    return plan_holds((struct named_store *)base, batch, arena, plan, err);
}

static bool count(struct store *base, const struct batch *batch, const struct plan *plan,
                  struct tally *tally, struct error *err)
{
    struct name_search search = {
        .store = (struct named_store *)base, .batch = batch, .tally = tally};

    (void)plan;
    return names_search(&search, err);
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
                  : names_search(&search, err);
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
    return names_search(&search, err);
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
        .describe_held = describe_held,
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
