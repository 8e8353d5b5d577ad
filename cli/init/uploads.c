#include "cli/init/uploads.h"

#include "base/text.h"
#include "cli/draft.h"
#include "core/erase/line.h"
#include "core/erase/sharing.h"
#include "core/ports/store_calls.h"

#include <string.h>

enum { MOST_HEADS = 12 };

/* A store with that one follower, so that no other target claims a name first. */
struct lone_follower {
    struct store_config config;
    struct target target;
    struct store *store;
};

static bool open_alone(struct lone_follower *lone, const struct target *follower, struct error *err)
{
    *lone = (struct lone_follower){.config = *follower->store, .target = *follower};
    lone->config.targets = &lone->target;
    lone->config.target_count = 1;
    lone->target.store = &lone->config;
    lone->target.index = 0;
    return store_open(&lone->config, ACCESS_READ, &lone->store, err);
}

/* Each value gets a place of its own in the batch, so the tally tells them apart. */
static bool count_names(struct lone_follower *lone, struct values values, const char *head,
                        size_t *found, struct error *err)
{
    const struct pointer *pointer = lone->target.pointer;
    SCOPED(buffer) scratch = {0};
    SCOPED(bits) places = {0};
    struct tally tally = {0};
    struct batch batch;

    batch_init(&batch, &lone->config, NULL, 0, NULL);
    for (size_t i = 0; i < values.count; i++) {
        struct span value = followed_bytes(values.items[i], &scratch);

        if (head && value.size && text_starts(value.bytes, head))
            value = (struct span){value.bytes + strlen(head), value.size - strlen(head)};
        value.size -= pointer->folder && value.size > 1 && value.bytes[value.size - 1] == '/';
        if (value.size && sharing_is_fit(&lone->target, value))
            followed_add(batch.followed, value, i);
    }
    const bool counted =
        store_count(lone->store, &batch, &(struct plan){0}, (struct row_visitor){0}, &tally, err);
    for (size_t i = 0; i < tally.count; i++)
        bits_add(&places, tally.items[i].subject);
    *found = places.count;
    tally_free(&tally);
    batch_free(&batch);
    return counted;
}

bool uploads_count(const struct target *follower, struct values values, size_t *found,
                   struct error *err)
{
    struct lone_follower lone;
    const bool counted =
        open_alone(&lone, follower, err) && count_names(&lone, values, NULL, found, err);

    store_close(lone.store);
    return counted;
}

/* The beginnings, up to a slash, that several values share, or the only one has. */
static struct values find_heads(struct values values, struct arena *arena)
{
    SCOPED(set) seen = {0};
    struct values heads = {0};

    for (size_t i = 0; i < values.count; i++) {
        const char *text = values.items[i].type == VALUE_TEXT ? values.items[i].bytes : "";

        for (const char *end = text; heads.count < MOST_HEADS && (end = strchr(end, '/')); end++) {
            const struct value head = value_text(arena_copy(arena, text, (size_t)(end - text) + 1));
            size_t sharing = 0;

            for (size_t k = 0; k < values.count; k++)
                sharing += values.items[k].type == VALUE_TEXT
                           && text_starts(values.items[k].bytes, head.bytes);
            if (sharing >= MIN(values.count, 2) && text_valid(head.bytes, head.size)
                && value_set_add(&seen, head))
                *ARENA_PUSH(arena, heads.items, heads.count) = head;
        }
    }
    return heads;
}

struct upload_place uploads_try(const struct target *follower, struct values values,
                                struct arena *arena)
{
    const struct values heads = find_heads(values, arena);
    struct upload_place best = {.sampled = values.count};
    struct lone_follower lone = {0};
    struct error ignored;
    bool read = values.count && open_alone(&lone, follower, &ignored)
                && count_names(&lone, values, NULL, &best.found, &ignored);

    for (size_t i = 0; read && i < heads.count && best.found < values.count; i++) {
        size_t found = 0;

        read = count_names(&lone, values, heads.items[i].bytes, &found, &ignored);
        /* Cut short enough, one name may meet another file by chance. */
        if (read && found > best.found && found >= MIN(values.count, 2)) {
            best.found = found;
            best.head = heads.items[i].bytes;
        }
    }
    store_close(lone.store);
    best.store = best.found ? follower->store : NULL;
    return best;
}

struct upload_place uploads_find(const struct catalog *catalog, const struct proposal *proposal,
                                 struct arena *arena)
{
    struct pointer pointer = {.label = proposal->label, .prefix = "", .suffix = ""};
    struct upload_place best = {0};

    for (const struct store_config *store = catalog->stores;
         store < catalog->stores + catalog->store_count; store++) {
        if (store->driver->separator != '/')
            continue;
        const struct target follower = {.store = store, .name = "{key}", .pointer = &pointer};
        const struct upload_place place = uploads_try(&follower, proposal->source->sample, arena);
        if (place.found > best.found && (!proposal->faint || 2 * place.found >= place.sampled))
            best = place;
    }
    return best;
}

const char *uploads_cut(const char *term, const char *head, struct arena *arena)
{
    struct buffer sql = {0};

    if (!head)
        return NULL;
    buffer_printf(&sql, "CASE WHEN substr(%s, 1, %zu) = ", term, text_width(head));
    buffer_quote(&sql, '\'', head);
    buffer_printf(&sql, " THEN substr(%s, %zu) ELSE %s END", term, text_width(head) + 1, term);
    return buffer_finish(&sql, arena);
}

const char *uploads_parent_advice(const struct catalog *catalog, const struct source *source,
                                  struct arena *arena)
{
    if (source->listed)
        return "";
    if (!source->key)
        return arena_printf(arena, "To follow it, first make \"%s\" a target of store \"%s\". ",
                            source->name.table, source->store_name);
    return arena_printf(
        arena, "To follow it, and unless it is there, add to \"targets\" of store \"%s\": %s ",
        source->store_name, draft_line(draft_lookup(catalog, source), arena));
}

static const char *unused_name(const struct catalog *catalog, struct arena *arena)
{
    const cJSON *stores = json_member(catalog->written, "stores");
    const char *name = "uploads";

    for (size_t number = 2; json_member(stores, name); number++)
        name = arena_printf(arena, "uploads_%zu", number);
    return name;
}

const char *uploads_advice(const struct catalog *catalog, const struct proposal *proposal,
                           struct upload_place place, struct arena *arena)
{
    const struct source *source = proposal->source;
    const struct proposal follower = {
        .source = source,
        .expression =
            uploads_cut(line_column(NULL, source->name.column, arena), place.head, arena)};
    const char *first = uploads_parent_advice(catalog, source, arena);
    const char *line = draft_line(draft_target(catalog, &follower), arena);

    if (place.store)
        return arena_printf(arena,
                            "%s%zu of %zu sampled values are there, so add to \"targets\" of store "
                            "\"%s\": %s",
                            first, place.found, place.sampled, place.store->name, line);
    for (size_t i = 0; i < catalog->store_count; i++)
        if (catalog->stores[i].driver->separator == '/')
            return arena_printf(
                arena,
                "%sNo sampled value was found there, but with the right pattern add "
                "to \"targets\" of store \"%s\": %s",
                first, catalog->stores[i].name, line);
    return arena_printf(arena,
                        "%sWith their folder, or as a store of type \"s3\", add to \"stores\": "
                        "\"%s\": {\"type\": \"files\", \"path\": \"FOLDER\", \"targets\": [%s]}",
                        first, unused_name(catalog, arena), line);
}
