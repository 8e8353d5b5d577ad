#include "core/request/account.h"

#include "core/base/bits.h"
#include "core/erase/plan.h"

struct account_rows {
    const struct session *session;
    struct hash *sums; /* by subject */
    struct bits found;
};

static bool holds_accounts(const struct table_target *target)
{
    return target_has_keys(target->target) && target_erases(target->target)
           && target->column->unique;
}

static void add_row(void *context, const struct target *target, size_t subject, const cJSON *row)
{
    struct account_rows *rows = context;
    struct buffer text = {0};

    buffer_puts(&text, target->label);
    json_write(&text, row);
    const struct hash hash =
        hasher_hash(rows->session->hasher, "\naccount\n", text.bytes, text.size);
    for (size_t i = 0; i < HASH_SIZE; i++)
        rows->sums[subject].bytes[i] ^= hash.bytes[i];
    bits_add(&rows->found, subject);
    buffer_free(&text);
}

static bool read_rows(struct store *store, struct batch *batch, struct account_rows *rows)
{
    struct spellings *spellings = ARENA_NEW(&batch->arena, struct spellings, store->targets->count);
    struct findings findings = {.batch = batch, .arena = &batch->arena};
    struct error unreported;
    struct plan plan;

    FOR_EACH_TARGET (target, store->targets)
        if (holds_accounts(target))
            spellings[target->target->index] = batch->spellings[target->target->index];
    batch->spellings = spellings;
    batch->keys_only = true;
    const bool read = plan_make(store, &findings, &plan, &unreported)
                      && store->operations->export(store, batch, &plan, add_row, rows, &unreported);
    tally_free(&findings.rows);
    return read;
}

struct hash_text *account_hashes(const struct session *session, struct store *store,
                                 const struct subject *subjects, size_t count, struct arena *arena)
{
    struct hash_text *hashes = ARENA_NEW(arena, struct hash_text, count);
    struct account_rows rows = {.session = session, .sums = ARENA_NEW(arena, struct hash, count)};
    struct batch batch;

    batch_init(&batch, store->config, subjects, count, NULL);
    const bool read = !store->targets || read_rows(store, &batch, &rows);
    for (size_t i = 0; i < count; i++) {
        if (!read)
            hash_random(&rows.sums[i], sizeof rows.sums[i]);
        if (!read || bits_has(&rows.found, i))
            hashes[i] = hash_to_text(&rows.sums[i]);
    }
    bits_free(&rows.found);
    batch_free(&batch);
    return hashes;
}
