#include "core/erase/decide.h"

#include "core/erase/wording.h"

#include <inttypes.h>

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

/* In a dry run, and before a parent's turn, the rows of the earlier batches are still there. */
static bool would_be_gone(const struct batch_findings *findings, const struct mention *mention)
{
    const size_t other = other_in(findings, mention);

    if (other == NO_CANDIDATE || table_target_retains(mention->target))
        return false;
    const enum fate fate = (enum fate)findings->candidates->fates[other];
    return fate == FATE_COUNTED || (fate == FATE_GONE && findings->ahead);
}

static struct obstacle word(struct batch_findings *findings, struct wording wanted)
{
    for (size_t i = 0; i < findings->wording_count; i++) {
        const struct wording *known = &findings->wordings[i];

        if (known->harm == wanted.harm && known->target == wanted.target && known->key == wanted.key
            && known->cause == wanted.cause)
            return known->obstacle;
    }
    wording_write(&wanted, findings->targets, findings->arena);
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

/* Some harms end if another candidate, whom the row names, goes in the same batch. */
static void obstruct(struct batch_findings *findings, const struct row_facts *row,
                     struct wording wording, size_t subject)
{
    const bool may_end = wording.harm == HARM_OTHERS || wording.harm == HARM_UNCOVERED
                         || wording.harm == HARM_SHARED_ID;
    bool named = false;

    wording.key = row->key;
    wording.table = row->table;
    struct obstacle obstacle = word(findings, wording);
    obstacle.subject = subject;
    FOR_EACH_MENTION (mention, row) {
        const size_t other = may_end ? other_in(findings, mention) : NO_CANDIDATE;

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

/* The target whose retained row would be lost, or NULL. */
static const struct table_target *lost_retained(const struct row_facts *row,
                                                const struct table_target *reaching)
{
    const bool takes_all =
        table_target_deletes(reaching)
        || (!target_has_keys(reaching->target) && table_target_destroys(reaching));

    FOR_EACH_MENTION (mention, row)
        if (retains_from(mention, reaching)
            && (takes_all || table_target_overwrites(reaching, mention->target)))
            return mention->target;
    return NULL;
}

/* Where a target has the account's key, its mention tells, and knows of the other candidates. */
static bool is_anothers_account(const struct batch *batch, const struct row_facts *row,
                                const struct subject_kind *owners)
{
    size_t place = 0;

    for (size_t k = 0; row->accounts && k < batch->config->catalog->kind_count; k++) {
        const struct subject_kind *kind = &batch->config->catalog->kinds[k];
        bool untold = row->accounts[k].type != VALUE_NULL && (kind == owners || owners->dangling);

        FOR_EACH_MENTION (mention, row)
            untold &= !mention->covered || !target_has_keys(mention->target->target)
                      || mention->target->column != mention->target->accounts[k];
        if (untold && !batch_find(batch, kind, row->accounts[k], &place))
            return true;
    }
    return false;
}

/* An address of nobody in the batch may be anyone's, unless another makes the row theirs. */
static bool has_strangers_value(const struct row_facts *row)
{
    bool any = false;

    FOR_EACH_MENTION (mention, row) {
        if (!mention->target->target->pointer)
            continue;
        if (mention->matched && table_target_deletes(mention->target))
            return false;
        any |= mention->covered && !mention->matched;
    }
    return any;
}

/* Whether one of the row's keys names someone else of the subject's kind. A malformed one might. A
 * dangling value is of no kind, so there anyone counts. */
static bool names_stranger(const struct batch_findings *findings, const struct row_facts *row,
                           const struct table_target *reaching, size_t subject)
{
    const struct subject_kind *owners = findings->batch->subjects[subject].kind;
    size_t place = 0;
    struct key key;

    FOR_EACH_MENTION (mention, row) {
        const struct subject_kind *kind = mention->target->target->kind;

        if (mention->covered && target_has_keys(mention->target->target)
            && (kind == owners ? table_target_names_owner(mention->target, reaching)
                               : owners->dangling != NULL)
            && key_parse(kind->key_type, mention->value, &key, NULL) != KEY_NOBODY
            && !batch_find(findings->batch, kind, mention->value, &place)
            && !would_be_gone(findings, mention))
            return true;
    }
    return is_anothers_account(findings->batch, row, owners)
           || (reaching->via_table && has_strangers_value(row));
}

static bool is_matched_by(const struct row_facts *row, bool (*sort)(const struct table_target *))
{
    FOR_EACH_MENTION (mention, row)
        if (mention->matched && sort(mention->target))
            return true;
    return false;
}

static bool deletes_by_key(const struct table_target *target)
{
    return table_target_deletes(target) && target_has_keys(target->target);
}

static bool takes_others(const struct table_target *target)
{
    return target->target->includes_others
           && (table_target_destroys(target) || target->target->action == ACTION_LOOKUP);
}

/* Its rows go whoever else they name. */
static bool deletes_outright(const struct table_target *target)
{
    return deletes_by_key(target) || (table_target_deletes(target) && takes_others(target));
}

/* A pattern finds the text of a key that holds its separator, but cannot read that key back. */
static bool is_misread(const struct batch_findings *findings, const struct mention *mention)
{
    const struct target *target = mention->target->target;
    size_t place = 0;

    return target->pattern && !batch_find(findings->batch, target->kind, mention->value, &place);
}

static void judge_matched(struct batch_findings *findings, const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row) {
        const struct table_target *target = mention->target;
        const size_t subject = mention->subject;

        if (mention->matched && target->target->review)
            obstruct(findings, row, (struct wording){HARM_REVIEW, .target = target}, subject);
        if (!mention->matched || target->target->review || table_target_retains(target))
            continue;
        const struct table_target *retained = lost_retained(row, target);
        if (retained)
            obstruct(findings, row, (struct wording){HARM_RETAINED, target, .cause = retained},
                     subject);
        if (is_misread(findings, mention))
            obstruct(findings, row, (struct wording){HARM_MISREAD, .target = target}, subject);
        if (!retained && !takes_others(target) && !is_matched_by(row, deletes_outright)
            && names_stranger(findings, row, target, subject)
            && table_target_reaches_others(findings->targets, target))
            obstruct(findings, row, (struct wording){HARM_OTHERS, .target = target}, subject);
    }
}

/* A key that could never be an orphan is a placeholder. A scrub leaves the row whose it was. */
static void judge_inherited(struct batch_findings *findings, const struct row_facts *row)
{
    const struct table_target *keyed = row->heir.target;
    struct heir heir = {.subject.kind = keyed->target->kind};
    struct value value = row->heir.value;
    size_t place = 0;

    if (value.type == VALUE_INTEGER)
        value = value_text(arena_printf(findings->arena, "%" PRId64, value.integer));
    const bool named =
        key_parse(heir.subject.kind->key_type, value, &heir.subject.key, NULL) == KEY_VALID
        && kind_judges(heir.subject.kind, &heir.subject.key)
        && !key_set_find(&heir.subject.kind->keep, &heir.subject.key, NULL);
    const bool joins = named && subject_index_find(&findings->batch->places, &heir.subject, &place);
    if (named ? joins && place == row->subject && row->through->target->action == ACTION_SCRUB
              : row->heir.covered || !keyed->column->not_null)
        return;
    heir.otherwise = word(findings, (struct wording){HARM_HEIR, row->through, .cause = keyed});
    heir.otherwise.subject = row->subject;
    if (!named || joins) {
        decide_heir(findings, &heir, false);
        return;
    }
    heir.subject.key = key_copy(findings->arena, &heir.subject.key);
    *ARENA_PUSH(findings->arena, findings->heirs, findings->heir_count) = heir;
}

void decide_heir(struct batch_findings *findings, const struct heir *heir, bool alive)
{
    if (!alive)
        add_obstacle(findings, heir->otherwise, NO_CANDIDATE);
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
    struct wording wording = {HARM_UNCOVERED, .target = row->through};

    if (!stands_in_the_way(findings, row))
        return;
    wording.cause = lost_retained(row, row->through);
    if (wording.cause)
        wording.harm = HARM_RETAINED;
    else if (row->key->on_delete != REACTION_REFUSE
             && names_stranger(findings, row, row->through, row->subject))
        wording.harm = HARM_OTHERS;
    obstruct(findings, row, wording, row->subject);
}

/* The mention for which the row counts in place of this one; itself if there is none. */
static const struct mention *counted_mention(const struct row_facts *row,
                                             const struct mention *mention)
{
    const struct mention *first = mention;

    FOR_EACH_MENTION (other, row)
        if (other->matched
            && (other->target == first->target
                    ? other < first
                    : table_target_precedes(other->target, first->target)))
            first = other;
    return first;
}

/* A subject whose row counts for another has rows all the same. */
void decide_count(void *context, const struct row_facts *row)
{
    struct batch_findings *findings = context;

    FOR_EACH_MENTION (mention, row) {
        if (!mention->matched || row->relation != ROW_MATCHED
            || mention->target->target->action == ACTION_LOOKUP)
            continue;
        const struct mention *counted = counted_mention(row, mention);
        struct tally_item item = {.target = mention->target->target->index,
                                  .subject = mention->subject};

        if (counted == mention) {
            item.rows = row->rows;
            item.others = !target_has_keys(mention->target->target)
                          && is_matched_by(row, takes_others) && !is_matched_by(row, deletes_by_key)
                          && names_stranger(findings, row, mention->target, mention->subject);
        }
        if (counted == mention
            || (counted->subject != mention->subject && !table_target_retains(mention->target)))
            tally_push(&findings->rows, item);
    }
}

static bool is_under_legal_hold(const struct batch *held, const struct row_facts *row)
{
    size_t place = 0;

    FOR_EACH_MENTION (mention, row) {
        const struct target *target = mention->target->target;
        const struct subject_kind *kind =
            target_has_keys(target) ? target->kind : target_id_kind(target);

        if (mention->covered && kind && batch_find(held, kind, mention->value, &place))
            return true;
    }
    for (size_t k = 0; row->accounts && k < held->config->catalog->kind_count; k++)
        if (batch_find(held, &held->config->catalog->kinds[k], row->accounts[k], &place))
            return true;
    return row->hangs_from_held;
}

/* Whatever the catalog allows, and however slight the change. */
static void judge_legal_hold(struct batch_findings *findings, const struct row_facts *row)
{
    if (!findings->batch->held || !is_under_legal_hold(findings->batch->held, row))
        return;
    if (row->relation == ROW_REFERS)
        add_obstacle(findings, LEGAL_HOLD_OBSTACLE(row->subject), NO_CANDIDATE);
    FOR_EACH_MENTION (mention, row)
        if (row->relation == ROW_MATCHED && mention->matched
            && table_target_changes(mention->target))
            add_obstacle(findings, LEGAL_HOLD_OBSTACLE(mention->subject), NO_CANDIDATE);
}

void decide_row(void *findings, const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row)
        if (table_target_deletes(mention->target) && would_be_gone(findings, mention))
            return;
    decide_count(findings, row);
    judge_legal_hold(findings, row);
    if (row->relation == ROW_MATCHED)
        judge_matched(findings, row);
    else if (row->relation == ROW_REFERS)
        judge_referring(findings, row);
    else if (row->relation == ROW_INHERITED)
        judge_inherited(findings, row);
    else
        obstruct(findings, row, (struct wording){HARM_SHARED_ID, .target = row->through},
                 row->subject);
}

enum fate decide_obstacle(const struct batch_findings *findings, const struct obstacle *obstacle)
{
    if (obstacle->kind == OBSTACLE_LEGAL_HOLD)
        return FATE_LEGAL_HOLD;
    if (obstacle->other == NO_CANDIDATE)
        return obstacle->kind == OBSTACLE_CHILDREN ? FATE_PENDING : FATE_HELD;
    const enum fate other = (enum fate)findings->candidates->fates[obstacle->other];
    return other == FATE_UNDECIDED || other == FATE_SET_ASIDE || other == FATE_PENDING
                   || FATE_DEFERS(other)
               ? other
               : FATE_HELD;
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
        if (keyed != target && keyed->table == target->table && !takes_others(target)
            && table_target_names_owner(keyed, target)
            && table_target_reaches_others(targets, target))
            return keyed;
    return NULL;
}
