#include "core/evidence/shares.h"

#include "core/evidence/sums.h"

#include <string.h>

struct share share_read(const cJSON *member)
{
    const cJSON *rows = cJSON_GetArrayItem(member, 0);
    const cJSON *others = cJSON_GetArrayItem(member, 1);

    return (struct share){rows ? (int64_t)rows->valuedouble : 0,
                          others ? (int64_t)others->valuedouble : 0};
}

void share_add(cJSON *subject, const char *target, struct share more)
{
    const struct share before = share_read(json_member(subject, target));
    const double counts[] = {(double)(before.rows + more.rows),
                             (double)(before.others_rows + more.others_rows)};

    cJSON_DeleteItemFromObjectCaseSensitive(subject, target);
    if (counts[0] > 0)
        cJSON_AddItemToObject(subject, target, cJSON_CreateDoubleArray(counts, LENGTH(counts)));
}

cJSON *shares_of(const struct session *session, const struct batch *batch,
                 const struct tally *tally)
{
    SCOPED(arena) arena = {0};
    cJSON *shares = cJSON_CreateObject();
    cJSON **subjects = ARENA_NEW(&arena, cJSON *, batch->count);
    struct target_id *ids = ARENA_NEW(&arena, struct target_id, batch->config->target_count);

    for (size_t i = 0; i < tally->count; i++) {
        const struct tally_item *item = &tally->items[i];
        const struct target *target = &batch->config->targets[item->target];

        if (!target_erases(target))
            continue;
        if (!subjects[item->subject]) {
            const struct hash hash = session_hash(session, &batch->subjects[item->subject]);

            subjects[item->subject] = cJSON_AddObjectToObject(shares, hash_to_text(&hash).text);
        }
        if (!ids[item->target].text[0])
            ids[item->target] = target_id(target);
        share_add(subjects[item->subject], ids[item->target].text,
                  (struct share){item->rows, item->others ? item->rows : 0});
    }
    return shares;
}

cJSON *shares_less(const cJSON *planned, const cJSON *left)
{
    SCOPED(arena) arena = {0};
    SCOPED(set) names = {0};
    cJSON *went = cJSON_CreateObject();
    const cJSON **rests = ARENA_NEW(&arena, const cJSON *, (size_t)cJSON_GetArraySize(left));
    size_t number = 0;

    FOR_EACH_JSON (subject, left)
        rests[set_add(&names, subject->string, strlen(subject->string))] = subject;
    FOR_EACH_JSON (subject, planned) {
        const bool stays = set_find(&names, subject->string, strlen(subject->string), &number);
        cJSON *own = cJSON_AddObjectToObject(went, subject->string);

        FOR_EACH_JSON (member, subject) {
            const struct share all = share_read(member);
            const struct share rest =
                share_read(stays ? json_member(rests[number], member->string) : NULL);

            share_add(
                own, member->string,
                (struct share){all.rows - rest.rows, MAX(all.others_rows - rest.others_rows, 0)});
        }
    }
    return went;
}

struct hashes shares_subjects(const cJSON *shares, struct arena *arena)
{
    struct hashes hashes = {ARENA_NEW(arena, struct hash, (size_t)cJSON_GetArraySize(shares)), 0};

    FOR_EACH_JSON (subject, shares)
        hashes.count += hash_from_text(&hashes.items[hashes.count], subject->string);
    hashes_sort(hashes);
    return hashes;
}
