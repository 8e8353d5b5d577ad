#include "core/undo/claimants.h"

#include "base/text.h"
#include "core/request/filing.h"
#include "core/request/waiting.h"

void claimants_free(struct claimants *claimants)
{
    set_free(&claimants->index);
}

struct claimant *claimant_of(struct claimants *claimants, const struct row_claim *claim)
{
    struct undo_group *group = claimants->group;
    const struct session *session = group->database->undo->session;
    const struct subject_names names = {claim->kind, claim->key};
    const struct hash hash = undo_log_hash(session, names);
    const size_t number = set_add(&claimants->index, &hash, sizeof hash);
    size_t count = claimants->hashes.count;

    if (number < group->count)
        return NULL;
    if (number - group->count < count)
        return &claimants->items[number - group->count];
    struct claimant *claimant = ARENA_PUSH(&group->arena, claimants->items, count);
    *ARENA_PUSH(&group->arena, claimants->hashes.items, claimants->hashes.count) = hash;
    claimant->names = names;
    if (!subject_from_text(session->catalog, names.kind, names.key, &claimant->subject))
        claimant->subject.kind = NULL;
    return claimant;
}

static bool ask_truth(struct claimants *claimants, struct error *err)
{
    struct undo *undo = claimants->group->database->undo;
    const size_t count = claimants->hashes.count;
    struct subject *subjects = ARENA_NEW(&claimants->group->arena, struct subject, count);
    enum presence *presences = ARENA_NEW(&claimants->group->arena, enum presence, count);

    for (size_t i = 0; i < count; i++)
        subjects[i] = claimants->items[i].subject;
    if (!undo_confirm(undo, subjects, count, presences, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        size_t number = 0;
        const bool returns =
            set_find(&undo->hashes, &claimants->hashes.items[i], sizeof(struct hash), &number)
            && undo->subjects[number].may_return;

        claimants->items[i].absent =
            presences[i] == PRESENCE_ABSENT && !returns && !undo_is_spared(undo, &subjects[i]);
        claimants->items[i].held =
            subjects[i].kind && holds_cover(&undo->readers.held, &subjects[i]);
    }
    return true;
}

static bool ask_ledger(struct claimants *claimants, struct error *err)
{
    struct undo_group *group = claimants->group;
    const struct undo *undo = group->database->undo;
    struct copy_filter filter = undo_copies_in(group->database, claimants->hashes);
    struct past_erasures erasures;
    struct undo_copies copies;
    size_t number = 0;

    filter.run = NULL;
    if (!session_erasures(undo->session, claimants->hashes, &group->arena, &erasures, err)
        || !session_copies(undo->session, filter, &group->arena, &copies, err))
        return false;
    for (const struct past_erasure *past = erasures.items; past < erasures.items + erasures.count;
         past++) {
        if (past->requested)
            claimants->items[past->subject].requested = past->outcome;
        if (!past->undone_at && text_equal(past->store, group->database->name))
            claimants->items[past->subject].erased = past->outcome;
    }
    for (const struct undo_copy *copy = copies.items; copy < copies.items + copies.count; copy++) {
        /* A dry run leaves the copies of those who would be back by now. */
        if (undo->dry && set_find(&undo->hashes, &copy->subject, sizeof copy->subject, &number)
            && bits_has(&group->database->settled, number))
            continue;
        if (!copy->handed_by
            && set_find(&claimants->index, &copy->subject, sizeof copy->subject, &number))
            claimants->items[number - group->count].saved = copy->batch.seq;
    }
    return true;
}

static bool ask_requests(struct claimants *claimants, struct error *err)
{
    struct undo_group *group = claimants->group;
    struct subject *subjects = ARENA_NEW(&group->arena, struct subject, claimants->hashes.count);
    struct claimant *end = claimants->items + claimants->hashes.count;
    struct requests requests = {0};
    size_t count = 0;

    for (const struct claimant *claimant = claimants->items; claimant < end; claimant++)
        if (claimant->subject.kind)
            subjects[count++] = claimant->subject;
    if (count
        && !filing_read(group->database->undo->session, subjects, count, &group->arena, &requests,
                        err))
        return false;
    const struct request *next = requests.items;
    for (struct claimant *claimant = claimants->items; next && claimant < end; claimant++) {
        const struct request *request = claimant->subject.kind ? next++ : NULL;

        if (!request || !request->version || waiting_was_filed_by_sweep(request))
            continue;
        claimant->asks = request_is_unfinished(request);
        claimant->verified = request_state(request) == REQUEST_VERIFIED ? request->ended_at : 0;
    }
    return true;
}

bool claimant_is_final(const struct claimant *claimant, const struct undo_row *row)
{
    return claimant->requested > row->layout->batch.seq
           || claimant->verified >= row->layout->batch.saved_at;
}

bool claimant_left_since(const struct claimant *claimant, const struct undo_row *row)
{
    return claimant->erased > row->as_of;
}

bool claimant_stays_erased(const struct claimant *claimant, const struct undo_row *row)
{
    return claimant->absent || claimant->asks || claimant->saved >= row->layout->batch.seq
           || claimant_is_final(claimant, row);
}

bool claimants_load(struct claimants *claimants, struct error *err)
{
    const struct undo_group *group = claimants->group;

    claimants->index.width = sizeof(struct hash);
    for (size_t i = 0; i < group->count; i++)
        set_add(&claimants->index, &group->hashes.items[i], sizeof(struct hash));
    for (const struct undo_row *row = group->rows; row < group->rows + group->row_count; row++)
        for (size_t i = 0; row->saved->claims && i < row->saved->claims->count; i++)
            claimant_of(claimants, &row->saved->claims->items[i]);
    return !claimants->items
           || (ask_truth(claimants, err) && ask_ledger(claimants, err)
               && ask_requests(claimants, err));
}
