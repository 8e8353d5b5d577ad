#include "core/erase/decide.h"

#include "core/erase/wording.h"

#define FOR_EACH_MENTION(item, row)                      \
    for (const struct mention *(item) = (row)->mentions; \
         (item) < (row)->mentions + (row)->mention_count; (item)++)

/* The candidate outside the batch whom a key of the row names. */
static size_t other_in(const struct batch_findings *findings, const struct mention *mention)
{
    const struct candidates *candidates = findings->candidates;
    const struct target *target = mention->target->target;
    struct subject subject = {.kind = target->kind};
    size_t number = 0;

    if (!candidates || !mention->covered || mention->matched || !target_has_keys(target)
        || key_parse(target->kind->key_type, mention->value, &subject.key, NULL) != KEY_VALID
        || subject_index_find(&findings->batch->places, &subject, NULL)
        || !candidates->find(candidates->context, &subject, &number))
        return NO_CANDIDATE;
    return number;
}

/* In a dry run, the rows of the earlier batches are still there. */
static bool would_be_gone(const struct batch_findings *findings, const struct mention *mention)
{
    const size_t other = other_in(findings, mention);

    return other != NO_CANDIDATE && findings->candidates->fates[other] == FATE_COUNTED
           && !table_target_retains(mention->target);
}

static struct obstacle word(struct batch_findings *findings, struct wording wanted)
{
    for (size_t i = 0; i < findings->wording_count; i++) {
        const struct wording *known = &findings->wordings[i];

        if (known->harm == wanted.harm && known->target == wanted.target
            && known->key == wanted.key)
            return known->obstacle;
    }
    wording_write(&wanted, findings->arena);
    *ARENA_PUSH(findings->arena, findings->wordings, findings->wording_count) = wanted;
    return wanted.obstacle;
}

static void add_obstacle(struct batch_findings *findings, struct obstacle obstacle, size_t other)
{
    const size_t count = findings->obstacle_count;
    const struct obstacle *last = count ? &findings->obstacles[count - 1] : NULL;

    obstacle.other = other;
    if (!last || last->reason != obstacle.reason || last->subject != obstacle.subject
        || last->other != other)
        *ARENA_PUSH(findings->arena, findings->obstacles, findings->obstacle_count) = obstacle;
}

static void obstruct(struct batch_findings *findings, const struct row_facts *row, enum harm harm,
                     const struct table_target *target, size_t subject)
{
    struct obstacle obstacle = word(
        findings,
        (struct wording){.harm = harm, .target = target, .key = row->key, .table = row->table});
    bool named = false;

    obstacle.subject = subject;
    FOR_EACH_MENTION (mention, row) {
        const size_t other = harm == HARM_RETAINED ? NO_CANDIDATE : other_in(findings, mention);

        if (other != NO_CANDIDATE)
            add_obstacle(findings, obstacle, other);
        named |= other != NO_CANDIDATE;
    }
    if (!named)
        add_obstacle(findings, obstacle, NO_CANDIDATE);
}

/* A record that must outlive its subject must also last until then, so it is protected whoever it
 * belongs to. A subject of another kind, such as its tenant, may take it along. */
static bool retains_from(const struct mention *mention, const struct table_target *reaching)
{
    const struct subject_kind *kind = mention->target->target->kind;
    const bool other_kind = kind && reaching->target->kind && kind != reaching->target->kind;

    return table_target_retains(mention->target)
           && (other_kind ? mention->matched : mention->covered);
}

static bool loses_retained(const struct row_facts *row, const struct table_target *reaching)
{
    const bool takes_all =
        table_target_deletes(reaching) || (reaching->via_column && table_target_destroys(reaching));

    FOR_EACH_MENTION (mention, row)
        if (retains_from(mention, reaching)
            && (takes_all || table_target_assigns(reaching, mention->target->column)))
            return true;
    return false;
}

/* Whether one of the row's keys names someone else of the subject's kind. A malformed one might. */
static bool names_stranger(const struct batch_findings *findings, const struct row_facts *row,
                           const struct table_target *reaching, size_t subject)
{
    const struct subject *owner = &findings->batch->subjects[subject];
    const struct subject_kind *kind = owner->kind;
    size_t place = 0;
    struct key key;

    FOR_EACH_MENTION (mention, row)
        if (mention->covered && table_target_names_owner(mention->target, reaching)
            && mention->target->target->kind == kind
            && key_parse(owner->key.type, mention->value, &key, NULL) != KEY_NOBODY
            && !batch_find(findings->batch, kind, mention->value, &place)
            && !would_be_gone(findings, mention))
            return true;
    return false;
}

/* Such a row goes whoever else it names. */
static bool is_deleted_by_key(const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row)
        if (mention->matched && table_target_deletes(mention->target)
            && target_has_keys(mention->target->target))
            return true;
    return false;
}

static void judge_matched(struct batch_findings *findings, const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row) {
        const struct table_target *target = mention->target;

        if (!mention->matched || table_target_retains(target))
            continue;
        if (loses_retained(row, target))
            obstruct(findings, row, HARM_RETAINED, target, mention->subject);
        if (!is_deleted_by_key(row) && names_stranger(findings, row, target, mention->subject)
            && table_target_reaches_others(findings->targets, target))
            obstruct(findings, row, HARM_OTHERS, target, mention->subject);
    }
}

static bool stands_in_the_way(const struct batch_findings *findings, const struct row_facts *row)
{
    const struct schema *schema = findings->targets->schema;
    bool harmed = !row->key_lets_go;

    FOR_EACH_MENTION (mention, row) {
        if ((mention->matched || would_be_gone(findings, mention))
            && table_target_clears(schema, mention->target, row->key))
            return false;
        harmed |= retains_from(mention, row->through)
                  && table_target_refers_by(schema, mention->target, row->key);
    }
    return harmed;
}

static void judge_referring(struct batch_findings *findings, const struct row_facts *row)
{
    enum harm harm = HARM_UNCOVERED;

    if (!stands_in_the_way(findings, row))
        return;
    if (loses_retained(row, row->through))
        harm = HARM_RETAINED;
    else if (row->key->on_delete != REACTION_REFUSE
             && names_stranger(findings, row, row->through, row->subject))
        harm = HARM_OTHERS;
    obstruct(findings, row, harm, row->through, row->subject);
}

void decide_count(void *findings, const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row) {
        bool first = mention->matched && row->relation == ROW_MATCHED;

        FOR_EACH_MENTION (other, row)
            first &= !other->matched || !table_target_precedes(other->target, mention->target);
        if (first)
            tally_add(&((struct batch_findings *)findings)->rows, mention->target->target->index,
                      mention->subject, row->rows);
    }
}

void decide_row(void *findings, const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row)
        if (table_target_deletes(mention->target) && would_be_gone(findings, mention))
            return;
    decide_count(findings, row);
    if (row->relation == ROW_MATCHED)
        judge_matched(findings, row);
    else if (row->relation == ROW_REFERS)
        judge_referring(findings, row);
    else
        obstruct(findings, row, HARM_SHARED_ID, row->through, row->subject);
}

enum fate decide_obstacle(const struct batch_findings *findings, const struct obstacle *obstacle)
{
    if (obstacle->other == NO_CANDIDATE)
        return FATE_HELD;
    const enum fate other = (enum fate)findings->candidates->fates[obstacle->other];
    return other == FATE_UNDECIDED || other == FATE_SET_ASIDE ? other : FATE_HELD;
}

/* A hold is the last word only if no other candidate's fate could still lift it. */
const enum fate *decide_subjects(const struct batch_findings *findings)
{
    enum fate *fates = ARENA_NEW(findings->arena, enum fate, findings->batch->count);

    for (size_t i = 0; i < findings->batch->count; i++)
        fates[i] = FATE_ERASE;
    for (size_t i = 0; i < findings->obstacle_count; i++) {
        const enum fate fate = decide_obstacle(findings, &findings->obstacles[i]);
        enum fate *so_far = &fates[findings->obstacles[i].subject];

        if (*so_far == FATE_ERASE || *so_far == FATE_HELD || fate == FATE_UNDECIDED)
            *so_far = fate;
    }
    return fates;
}

bool decide_reference_holds(const struct table_targets *targets, const struct table *table,
                            const struct foreign_key *key)
{
    const struct batch_findings findings = {.targets = targets};
    SCOPED(arena) arena = {0};
    struct mention *mentions = ARENA_NEW(&arena, struct mention, targets->count);
    struct row_facts row = {.relation = ROW_REFERS,
                            .mentions = mentions,
                            .key = key,
                            .key_lets_go = schema_lets_go(targets->schema, table, key)};
    bool holds = false;

    FOR_EACH_TARGET (target, targets)
        if (target->table == table_targets_listing(targets, table))
            mentions[row.mention_count++] =
                (struct mention){.target = target, .covered = true, .matched = true};
    FOR_EACH_TARGET (parent, targets) {
        row.through = parent;
        holds |= key->parent && parent->table && table_target_deletes(parent)
                 && schema_related(key->parent, parent->table)
                 && stands_in_the_way(&findings, &row);
    }
    return holds;
}

const struct table_target *decide_owner_column(const struct table_targets *targets,
                                               const struct table_target *target)
{
    FOR_EACH_TARGET (keyed, targets)
        if (keyed != target && keyed->table == target->table
            && table_target_names_owner(keyed, target)
            && table_target_reaches_others(targets, target))
            return keyed;
    return NULL;
}
