#include "core/evidence/undo_log.h"

#include "base/clock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE_COPIES = 5000, DIGEST_BYTES = 8 };

/* No name has a line break. */
static const char *record_name(const char *part, const struct undo_batch *batch,
                               const struct hash *subject, const struct hash *digest,
                               struct arena *arena)
{
    return arena_printf(arena, "undo %s\n%s\n%s\n%s\n%" PRId64 " %" PRId64 " %s %.*s", part,
                        batch->run, batch->store, batch->instance, batch->saved_at,
                        batch->expires_at, subject ? hash_to_text(subject).text : "",
                        2 * DIGEST_BYTES, digest ? hash_to_text(digest).text : "");
}

/* All of a run's copies expire together, so that none of a subject's pieces goes before the rest.
 */
struct undo_layout undo_log_layout(const struct session *session, const struct store_config *config,
                                   const char *instance, struct saved_tables tables,
                                   const char **sealed_tables, struct arena *arena)
{
    struct undo_layout layout = {
        .batch = {.run = session->id,
                  .store = config->name,
                  .instance = arena_string(arena, instance),
                  .saved_at = session->started,
                  .expires_at = session->started + session->catalog->undo_seconds},
        .tables = tables};
    SCOPED(buffer) bytes = {0};

    saved_write_tables(&bytes, tables);
    layout.digest = hash_sha256(buffer_text(&bytes), bytes.size);
    *sealed_tables = session_seal_bytes(
        session, record_name("tables", &layout.batch, NULL, NULL, arena), &bytes, arena);
    return layout;
}

struct hash undo_log_hash(const struct session *session, struct subject_names names)
{
    return hasher_hash(session->hasher, names.kind, names.key, strlen(names.key));
}

struct undo_copy undo_log_seal(const struct session *session, const struct undo_layout *layout,
                               struct subject_names names, const struct saved_text *rows,
                               struct arena *arena)
{
    struct undo_copy copy = {undo_log_hash(session, names), .batch = layout->batch,
                             .size = (int64_t)rows->size};
    SCOPED(arena) scratch = {0};

    copy.sealed_key =
        session_seal(session, record_name("key", &copy.batch, &copy.subject, NULL, &scratch),
                     arena_printf(&scratch, "%s\n%s", names.kind, names.key), arena);
    copy.sealed_rows = session_seal_bytes(
        session, record_name("rows", &copy.batch, &copy.subject, &layout->digest, &scratch),
        &rows->bytes, arena);
    return copy;
}

/* Each subject's rows, in their order. A link is a number in `links` plus one. */
struct row_chains {
    uint32_t *first; /* by place */
    struct row_link {
        uint32_t row;
        uint32_t next;
    } * links;
    size_t count;
    size_t capacity;
};

static void row_chains_free(struct row_chains *chains)
{
    free(chains->first);
    free(chains->links);
}

static void prepend_row(struct row_chains *chains, size_t place, size_t row)
{
    uint32_t *first = &chains->first[place];

    if (*first && chains->links && chains->links[*first - 1].row == row)
        return;
    chains->links =
        memory_reserve(chains->links, &chains->capacity, chains->count + 1, sizeof *chains->links);
    chains->links[chains->count++] = (struct row_link){(uint32_t)row, *first};
    *first = (uint32_t)chains->count;
}

static struct row_chains chain_rows(const struct batch *batch, const struct saved_rows *saved)
{
    struct row_chains chains = {.first = memory_zeroed(batch->count + 1, sizeof *chains.first)};
    size_t place = 0;

    for (size_t i = saved->count; i--;) {
        const struct saved_row *row = &saved->items[i];

        prepend_row(&chains, row->owner, i);
        for (size_t k = 0; row->after && row->claims && k < row->claims->count; k++)
            if (saved_is_sharer(batch, row, &row->claims->items[k], &place))
                prepend_row(&chains, place, i);
    }
    return chains;
}

struct undo_copies undo_log_seal_batch(const struct session *session,
                                       const struct undo_layout *layout, const struct batch *batch,
                                       const bool *chosen, const struct saved_rows *saved,
                                       struct arena *arena)
{
    struct undo_copies copies = {ARENA_NEW(arena, struct undo_copy, batch->count), 0};
    SCOPED(row_chains) chains = chain_rows(batch, saved);
    struct key_text key;

    for (size_t place = 0; place < batch->count; place++) {
        if (!chosen[place] && !chains.first[place])
            continue;
        SCOPED(saved_text) rows = {0};
        for (size_t link = chains.first[place]; link && chains.links;
             link = chains.links[link - 1].next)
            saved_write_row(&rows, &saved->items[chains.links[link - 1].row]);
        key_to_text(&batch->subjects[place].key, &key);
        copies.items[copies.count++] = undo_log_seal(
            session, layout, (struct subject_names){batch->subjects[place].kind->name, key.text},
            &rows, arena);
    }
    return copies;
}

bool undo_log_open_key(const struct session *session, const struct undo_copy *copy,
                       struct arena *arena, struct subject_names *names)
{
    SCOPED(arena) scratch = {0};
    const char *text =
        session_unseal(session, record_name("key", &copy->batch, &copy->subject, NULL, &scratch),
                       copy->sealed_key, &scratch);
    const char *end = text ? strchr(text, '\n') : NULL;

    if (end)
        *names = (struct subject_names){arena_copy(arena, text, (size_t)(end - text)),
                                        arena_string(arena, end + 1)};
    return end != NULL;
}

bool undo_log_read_layout(const struct session *session, const struct undo_batch *batch,
                          struct arena *arena, struct undo_layout *layout, bool *opened,
                          struct error *err)
{
    SCOPED(buffer) bytes = {0};
    const char *sealed = NULL;

    *layout = (struct undo_layout){.batch = *batch};
    if (!session_sealed_tables(session, batch->seq, arena, &sealed, err))
        return false;
    *opened = sealed
              && session_unseal_bytes(session, record_name("tables", batch, NULL, NULL, arena),
                                      sealed, &bytes);
    layout->digest = hash_sha256(buffer_text(&bytes), bytes.size);
    layout->tables =
        saved_read_tables(arena_copy(arena, buffer_text(&bytes), bytes.size), bytes.size, arena);
    return true;
}

bool undo_log_open_rows(const struct session *session, const struct undo_layout *layout,
                        const struct undo_copy *copy, size_t owner, struct saved_rows *saved)
{
    SCOPED(arena) scratch = {0};
    SCOPED(buffer) bytes = {0};

    if (!session_unseal_bytes(
            session, record_name("rows", &copy->batch, &copy->subject, &layout->digest, &scratch),
            copy->sealed_rows, &bytes))
        return false;
    saved_read_rows(saved, layout->tables,
                    arena_copy(&saved->arena, buffer_text(&bytes), bytes.size), bytes.size, owner);
    return true;
}

int64_t undo_log_expiry(const struct session *session, const struct undo_batch *batch)
{
    const int64_t keep = session->catalog->undo_seconds;

    return keep && batch->saved_at < batch->expires_at - keep ? batch->saved_at + keep
                                                              : batch->expires_at;
}

bool undo_log_each(const struct session *session, struct copy_filter filter,
                   undo_page_visitor *visit, void *context, struct error *err)
{
    struct undo_copy last = {0};

    filter.job = session->catalog->job;
    filter.limit = PAGE_COPIES;
    for (bool more = true; more; filter.after = &last) {
        SCOPED(arena) arena = {0};
        struct undo_copies page;
        size_t kept = 0;

        if (!session_copies(session, filter, &arena, &page, err))
            return false;
        more = page.count == PAGE_COPIES
               && (!filter.after || hash_compare(&last.subject, &page.items[page.count - 1]) <= 0);
        if (more)
            last = page.items[page.count - 1];
        for (size_t i = 0; i < page.count; i++)
            if (undo_log_expiry(session, &page.items[i].batch) > session->started)
                page.items[kept++] = page.items[i];
        if (kept && !visit(context, (struct undo_copies){page.items, kept}, err))
            return false;
    }
    return true;
}

/* Most calls find nothing, and a write would cost them a sync. */
static bool destroy_if_any(const struct session *session, struct copy_filter filter,
                           struct error *err)
{
    SCOPED(arena) arena = {0};
    struct undo_copies found;

    filter.limit = 1;
    return session_copies(session, filter, &arena, &found, err)
           && (!found.count
               || session_write(session, (struct ledger_change){.undo_log.destroy = &filter}, err));
}

bool undo_log_destroy(const struct session *session, struct hashes subjects, struct error *err)
{
    return !subjects.count
           || destroy_if_any(session, (struct copy_filter){.subjects = subjects}, err);
}

/* The fact goes first, so that a copy which is destroyed meanwhile sets it again. */
static bool wipe(struct session *session, struct error *err)
{
    const struct fact wiping = {UNWIPED_COPIES_FACT " in hand", ""};
    const struct fact begun[] = {{UNWIPED_COPIES_FACT, NULL}, wiping};
    SCOPED(arena) arena = {0};
    struct facts due;
    struct error failure = {0};

    if (!session_facts(session, UNWIPED_COPIES_FACT, &arena, &due, err))
        return false;
    if (!due.count)
        return true;
    if (!session_write(session, (struct ledger_change){.facts = begun, .fact_count = LENGTH(begun)},
                       err))
        return false;
    if (session_wipe_copies(session, &failure))
        return session_set_fact(session, (struct fact){wiping.name, NULL}, err);
    diagnostics_warn(&session->diagnostics,
                     "destroyed copies for undo may still be in the ledger's files: %s",
                     failure.message);
    return true;
}

bool undo_log_tidy(struct session *session, struct error *err)
{
    const int64_t keep = session->catalog->undo_seconds;
    const int64_t now = clock_now();
    const struct copy_filter shortened = {.job = session->catalog->job, .saved_by = now - keep};

    return destroy_if_any(session, (struct copy_filter){.expired_by = now}, err)
           && (!keep || keep >= now || destroy_if_any(session, shortened, err))
           && wipe(session, err);
}
