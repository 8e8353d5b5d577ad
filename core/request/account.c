/* A request with --living may erase the account's own row, and so free its key for a newcomer. If
 * that attempt does not end the request, the next must know whether the key is still the same
 * person's. The truth cannot tell; a keyed hash of the account's row can. */
#include "core/request/task.h"

#include "base/bits.h"
#include "base/text.h"
#include "core/erase/plan.h"
#include "core/ports/store_calls.h"

#include <string.h>

struct account_rows {
    const struct session *session;
    struct hash *sums; /* by subject */
    struct bits found;
};

static bool holds_accounts(const struct table_target *target)
{
    return target_has_keys(target->target) && target_changes(target->target)
           && target->column->unique;
}

static void add_row(void *context, const struct exported_row *row)
{
    struct account_rows *rows = context;
    const size_t subject = row->subject;
    SCOPED(buffer) text = {0};

    buffer_puts(&text, row->target->label);
    json_write(&text, row->row);
    const struct hash hash =
        hasher_hash(rows->session->hasher, "\naccount\n", text.bytes, text.size);
    for (size_t i = 0; i < HASH_SIZE; i++)
        rows->sums[subject].bytes[i] ^= hash.bytes[i];
    bits_add(&rows->found, subject);
}

static bool read_rows(struct store *store, struct batch *batch, struct account_rows *rows)
{
    struct spellings *spellings = ARENA_NEW(&batch->arena, struct spellings, store->targets->count);
    struct batch_findings findings = {.batch = batch, .arena = &batch->arena};
    struct error unreported;
    struct plan plan;

    FOR_EACH_TARGET (target, store->targets)
        if (holds_accounts(target))
            spellings[target->target->index] = batch->spellings[target->target->index];
    batch->spellings = spellings;
    batch->keys_only = true;
    const bool read = plan_make(store, &findings, &plan, &unreported)
                      && store_export(store, batch, &plan, add_row, rows, &unreported);
    tally_free(&findings.rows);
    return read;
}

/* For each of the distinct subjects, in `arena`: the hash of its rows in the targets that have one
 * row a subject, or an empty text if it has none. If they cannot be read, a hash that nothing
 * equals. */
static struct hash_text *account_hashes(const struct session *session, struct store *store,
                                        const struct subject *subjects, size_t count,
                                        struct arena *arena)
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

static struct hash_text name_hash(const struct store_config *config)
{
    const struct hash hash = hash_sha256(config->name, strlen(config->name));

    return hash_to_text(&hash);
}

/* An account whose row is not the one that an earlier attempt set out to erase must be absent. */
void accounts_recognize(const struct request_attempt *attempt, const struct store_config *config)
{
    const struct hash_text name = name_hash(config);
    struct task_group group = group_empty(attempt);
    struct store *store = NULL;
    struct error err = {0};

    for (struct request_task *task = attempt->tasks; task < attempt->tasks + attempt->count; task++)
        if (!task->stopped && !task_needs_absence(task) && task->waiting.account.text[0]
            && text_equal(task->waiting.account_store.text, name.text))
            group_add(&group, task);
    if (!group.count || config->is_template)
        return;
    if (!store_open(config, ACCESS_READ, &store, &err))
        diagnostics_fail(&attempt->session->diagnostics, config->name, &err);
    const struct hash_text *now =
        store ? account_hashes(attempt->session, store, group.subjects, group.count, attempt->arena)
              : NULL;
    for (size_t i = 0; i < group.count; i++) {
        struct waiting_state *waiting = &group.tasks[i]->waiting;

        if (now)
            waiting->seen_absent =
                now[i].text[0] && !text_equal(now[i].text, waiting->account.text);
        else
            task_stop(group.tasks[i], task_fate_of_error(&err),
                      arena_string(attempt->arena, err.message));
    }
    store_close(store);
}

/* Written before the batch, since a kill may follow it. A uuid is never given out again. */
bool accounts_remember(const struct request_attempt *attempt, struct task_group group,
                       struct store *store, struct error *err)
{
    if (!group.count || store->config->instance
        || store_rank(store->config, store) <= RANK_ORDINARY)
        return true;
    const struct hash_text *hashes =
        account_hashes(attempt->session, store, group.subjects, group.count, attempt->arena);
    bool *noted = ARENA_NEW(attempt->arena, bool, attempt->count);
    for (size_t i = 0; i < group.count; i++) {
        struct request_task *task = group.tasks[i];

        if (!hashes[i].text[0] || task->subject.key.type == KEY_UUID)
            continue;
        task->waiting.account = hashes[i];
        task->waiting.account_store = name_hash(store->config);
        task->account_is_fresh = true;
        waiting_state_set(task->request, task->waiting, attempt->arena);
        noted[task - attempt->tasks] = true;
    }
    return filing_write_each(
        attempt->session, (struct requests){attempt->tasks->request, attempt->count}, noted, err);
}
