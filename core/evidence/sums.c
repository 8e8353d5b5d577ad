#include "core/evidence/sums.h"

#include "base/bits.h"

#include <stdlib.h>

bool *subjects_with_rows(const struct batch *batch, const struct tally *tally, struct arena *arena)
{
    bool *with_rows = ARENA_NEW(arena, bool, batch->count);

    for (size_t i = 0; i < tally->count; i++)
        if (target_erases(&batch->config->targets[tally->items[i].target]))
            with_rows[tally->items[i].subject] = true;
    return with_rows;
}

int64_t sums_leave_out_dangling(const struct batch *batch, bool *chosen)
{
    int64_t count = 0;

    for (size_t i = 0; i < batch->count; i++) {
        count += chosen[i] && batch->subjects[i].kind->dangling;
        chosen[i] &= !batch->subjects[i].kind->dangling;
    }
    return count;
}

struct hashes sums_hash_chosen(const struct session *session, const struct batch *batch,
                               const bool *chosen, struct arena *arena)
{
    struct hashes hashes = {ARENA_NEW(arena, struct hash, batch->count), 0};

    for (size_t i = 0; i < batch->count; i++)
        if (chosen[i])
            hashes.items[hashes.count++] = session_hash(session, &batch->subjects[i]);
    return hashes;
}

void hashes_sort(struct hashes hashes)
{
    qsort(hashes.items, hashes.count, sizeof *hashes.items, hash_compare);
}

const struct hash *hashes_find(struct hashes sorted, const struct hash *hash)
{
    return sorted.count ? bsearch(hash, sorted.items, sorted.count, sizeof *hash, hash_compare)
                        : NULL;
}

void sums_add_parts(cJSON *item, struct target_sum sum)
{
    if (sum.others_rows)
        json_add_integer(item, "others_rows", MIN(sum.others_rows, sum.rows));
    if (sum.dangling_rows)
        json_add_integer(item, "dangling_rows", MIN(sum.dangling_rows, sum.rows));
}

struct target_sum *sums_by_target(const struct batch *batch, const struct tally *tally,
                                  const bool *retaining, struct arena *arena)
{
    struct target_sum *sums = ARENA_NEW(arena, struct target_sum, batch->config->target_count);
    SCOPED(bits) counted = {0};

    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_item *item = &tally->items[i];
        const size_t pair = item->target * batch->count + item->subject;

        if (!target_erases(&batch->config->targets[item->target]) && !retaining[item->subject])
            continue;
        const bool dangling = batch->subjects[item->subject].kind->dangling;
        sums[item->target].rows += item->rows;
        sums[item->target].others_rows += item->others ? item->rows : 0;
        sums[item->target].dangling_rows += dangling ? item->rows : 0;
        if (dangling || !item->rows)
            continue;
        sums[item->target].subjects += !bits_has(&counted, pair);
        bits_add(&counted, pair);
    }
    return sums;
}
