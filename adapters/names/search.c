#include "adapters/names/search.h"

#include "base/stop.h"
#include "core/ports/pointer.h"

#include <string.h>

/* A full page of a listing is taken to cost as much as this many look-ups of one subject. */
enum { LOOKUPS_PER_PAGE = 4, FINGERPRINT_SIZE = 16 };

struct value span_value(struct span span)
{
    return value_bytes(VALUE_TEXT, span.bytes, span.size);
}

bool names_yield(const struct named_store *store, size_t target, struct span name)
{
    for (size_t i = 0; i < store->store.config->target_count; i++)
        if (i != target && !store->store.config->targets[i].pointer
            && pattern_yields(&store->patterns[target], &store->patterns[i], name))
            return true;
    return false;
}

bool names_read_key(const struct named_store *store, size_t target, const struct named_entry *entry,
                    struct span *key)
{
    const struct pattern *pattern = &store->patterns[target];
    /* A link in the key's place may lead to anything that the pattern goes on to name. */
    const bool stands_in = entry->link && pattern_admits(pattern, entry->name, key) && key->bytes
                           && !memchr(key->bytes, pattern->separator,
                                      (size_t)(entry->name.bytes + entry->name.size - key->bytes));

    return (stands_in || pattern_match(pattern, entry->name, key))
           && !names_yield(store, target, entry->name);
}

char *names_prefix(const struct named_store *store, const struct target *target, const char *key,
                   struct arena *arena)
{
    struct buffer prefix = {0};

    if (!target->pointer)
        pattern_prefix(&store->patterns[target->index], key, &prefix);
    else if (key)
        pointer_name(target->pointer, (struct span){key, strlen(key)}, &prefix);
    else
        buffer_puts(&prefix, target->pointer->prefix);
    return buffer_finish(&prefix, arena);
}

/* A row may point anywhere, also to what a key in the name gives to someone else. */
static bool is_anothers_by_key(const struct name_search *search, const struct named_entry *entry)
{
    const struct store_config *config = search->batch->config;
    struct span text;
    struct key key;
    size_t place = 0;

    for (const struct target *keyed = config->targets;
         keyed < config->targets + config->target_count; keyed++)
        if (!keyed->pointer && names_read_key(search->store, keyed->index, entry, &text)
            && key_parse(keyed->kind->key_type, span_value(text), &key, NULL) == KEY_VALID
            && !batch_find(search->batch, keyed->kind, span_value(text), &place))
            return true;
    return false;
}

enum claim { CLAIM_NONE, CLAIM_OWN, CLAIM_MISLED };

/* Of several values that lie in each other, the outermost has the entry. */
static enum claim follower_claim(const struct name_search *search, const struct target *follower,
                                 const struct named_entry *entry, struct span *value, size_t *place)
{
    const struct followed *followed = &search->batch->followed[follower->index];
    const struct name_operations *system = search->store->system;
    struct span head = {0};
    size_t number = 0;

    while (name_next_head(entry->name, follower->store->driver->separator, &head)) {
        if (!pointer_value_in(follower->pointer, head, value)
            || !followed_find(followed, *value, &number))
            continue;
        const bool whole = head.size == entry->name.size;
        *place = followed->owners[number];
        if (entry->vital)
            return CLAIM_MISLED;
        if (whole != follower->pointer->folder && !(whole && entry->link))
            return is_anothers_by_key(search, entry) ? CLAIM_NONE : CLAIM_OWN;
        if (whole ? system->examine != NULL : system->grammar == PATTERN_PATH)
            return CLAIM_MISLED;
    }
    return CLAIM_NONE;
}

static enum claim claim_of(const struct name_search *search, size_t index,
                           const struct named_entry *entry, struct span *key, size_t *place)
{
    const struct target *target = &search->batch->config->targets[index];

    if (target->pointer)
        return follower_claim(search, target, entry, key, place);
    return names_read_key(search->store, index, entry, key)
                   && batch_find(search->batch, target->kind, span_value(*key), place)
               ? CLAIM_OWN
               : CLAIM_NONE;
}

/* One column may name files and folders alike, with a target for each. */
static void note_misled(const struct name_search *search, const struct named_entry *entry,
                        size_t place)
{
    struct span key;
    size_t other = 0;

    for (size_t i = 0; !entry->link && i < search->batch->config->target_count; i++)
        if (search->batch->config->targets[i].pointer
            && claim_of(search, i, entry, &key, &other) == CLAIM_OWN)
            return;
    bits_add(search->misled, place);
}

/* A held subject's value protects whatever lies under it, whoever else has a claim. */
static bool is_held(const struct name_search *search, const struct batch *held,
                    const struct named_entry *entry)
{
    struct named_store view = *search->store;
    struct span key;
    size_t number = 0;

    view.store.config = held->config;
    view.patterns = held->description ? held->description : view.patterns;
    for (const struct target *target = held->config->targets;
         target < held->config->targets + held->config->target_count; target++) {
        struct span head = {0};

        if (!target->pointer && names_read_key(&view, target->index, entry, &key)
            && batch_find(held, target->kind, span_value(key), &number))
            return true;
        while (target->pointer
               && name_next_head(entry->name, target->store->driver->separator, &head))
            if (pointer_value_in(target->pointer, head, &key)
                && followed_find(&held->followed[target->index], key, &number))
                return true;
    }
    return held->beside && is_held(search, held->beside, entry);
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
    const struct span *sought = search->sought;
    struct span key;
    size_t other = 0;
    const enum claim claim = claim_of(search, search->target->index, entry, &key, place);

    if (claim == CLAIM_MISLED && search->misled)
        note_misled(search, entry, *place);
    if (claim != CLAIM_OWN)
        return false;
    if (search->on_hold && is_held(search, search->batch->held, entry))
        bits_add(search->on_hold, *place);
    if (sought && (key.size != sought->size || memcmp(key.bytes, sought->bytes, key.size) != 0))
        return false;
    for (size_t i = 0; i < search->target->index; i++)
        if (claim_of(search, i, entry, &key, &other) == CLAIM_OWN)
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
    const struct name_listing listing = {prefix, search->target->pointer ? NULL : search->target,
                                         search->batch, false};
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

/* A folder's entries are listed; anything else is its own only entry. */
static bool examine(struct name_search *search, const char *name, struct arena *arena,
                    struct error *err)
{
    struct named_entries found = {0};
    bool finished = false;

    if (!search->store->system->examine(search->store, name, arena, &found, err))
        return false;
    if (found.count && found.items->container && search->target->pointer->folder)
        return search_prefix(search, found.items->name.bytes, SIZE_MAX, &finished, err);
    return sift(search, &found, err) && remove_entries(search, found, err);
}

static bool look_up(struct name_search *search, struct span sought, struct error *err)
{
    const struct pointer *pointer = search->target->pointer;
    SCOPED(arena) arena = {0};
    const char *prefix = names_prefix(search->store, search->target,
                                      arena_copy(&arena, sought.bytes, sought.size), &arena);
    bool finished = false;
    bool ok = true;

    search->sought = &sought;
    if (pointer && search->store->system->examine)
        ok = examine(search, prefix, &arena, err);
    else
        ok = search_prefix(
            search, pointer && pointer->folder ? arena_printf(&arena, "%s/", prefix) : prefix,
            SIZE_MAX, &finished, err);
    search->sought = NULL;
    return ok;
}

static bool look_each_up(struct name_search *search, struct error *err)
{
    const struct spellings spellings = search->batch->spellings[search->target->index];
    const struct followed *followed = &search->batch->followed[search->target->index];

    for (const struct spelling *item = spellings.items; item < spellings.items + spellings.count;
         item++)
        if (item->value.type == VALUE_TEXT
            && !look_up(search, (struct span){item->value.bytes, item->value.size}, err))
            return false;
    FOR_EACH_FOLLOWED (number, followed)
        if (!look_up(search, followed_value(followed, number), err))
            return false;
    return true;
}

/* Lists the whole target, unless that proves dearer than looking each subject up. */
bool names_search_target(struct name_search *search, struct error *err)
{
    struct named_store *store = search->store;
    const size_t index = search->target->index;
    const struct pointer *pointer = search->target->pointer;
    const size_t sought =
        search->batch->spellings[index].count + followed_count(&search->batch->followed[index]);
    const bool can_seek =
        store->system->seeks && (pointer || !pattern_scatters(&store->patterns[index]));
    const size_t budget = can_seek ? 1 + sought / LOOKUPS_PER_PAGE : SIZE_MAX;
    struct arena arena = {0};
    bool finished = false;
    bool ok = true;

    if (!sought)
        return true;
    /* An export cannot take back what it has printed. */
    if (budget >= store->known_pages[index] && !(can_seek && search->visit)
        && !(pointer && store->system->examine)) {
        ok = search_prefix(search, names_prefix(store, search->target, NULL, &arena), budget,
                           &finished, err);
        if (ok && !finished)
            store->known_pages[index] = budget + 1;
        if (!finished && search->tally)
            search->tally->count = search->counted;
    }
    arena_free(&arena);
    return ok && (finished || look_each_up(search, err));
}

bool names_search(struct name_search *search, struct error *err)
{
    const struct store_config *config = search->batch->config;
    bool ok = true;

    search->seen.width = FINGERPRINT_SIZE;
    for (size_t i = 0; ok && i < config->target_count; i++) {
        search->target = &config->targets[i];
        search->counted = search->tally ? search->tally->count : 0;
        ok = names_search_target(search, err) || error_context(err, "%s", search->target->name);
        set_free(&search->seen);
    }
    return ok;
}
