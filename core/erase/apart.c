#include "core/erase/apart.h"

static bool is_first_of_subject(const struct row_facts *row, const struct mention *mention)
{
    for (const struct mention *earlier = row->mentions; earlier < mention; earlier++)
        if (earlier->matched && earlier->subject == mention->subject)
            return false;
    return mention->matched;
}

/* Whether a row is another's depends on who else is in the batch. */
static bool may_be_anothers(const struct row_facts *row)
{
    FOR_EACH_MENTION (mention, row)
        if (mention->matched && mention->target->target->includes_others)
            return true;
    return false;
}

static void count_alone(struct batch_findings *findings, const struct row_facts *row, size_t place)
{
    SCOPED(arena) arena = {0};
    struct mention *mentions = ARENA_NEW(&arena, struct mention, row->mention_count);
    struct row_facts own = *row;
    struct batch alone;
    struct batch_findings found = {.batch = findings->batch, .targets = findings->targets};

    own.mentions = mentions;
    for (size_t i = 0; i < row->mention_count; i++) {
        mentions[i] = row->mentions[i];
        mentions[i].matched &= mentions[i].subject == place;
        mentions[i].subject = 0;
    }
    batch_init(&alone, findings->batch->config, &findings->batch->subjects[place], 1, NULL);
    found.batch = &alone;
    decide_count(&found, &own);
    for (size_t i = 0; i < found.rows.count; i++) {
        found.rows.items[i].subject = place;
        tally_push(&findings->rows, found.rows.items[i]);
    }
    tally_free(&found.rows);
    batch_free(&alone);
}

/* A list leads to its row's children for only one of its keys. */
void apart_count(void *context, const struct row_facts *row)
{
    struct batch_findings *findings = context;
    size_t subjects = 0;
    bool lists_parent = false;

    if (row->relation != ROW_MATCHED)
        return;
    FOR_EACH_MENTION (mention, row) {
        subjects += is_first_of_subject(row, mention);
        lists_parent |= mention->matched && target_has_list(mention->target->target)
                        && target_has_children(mention->target->target);
    }
    if (subjects <= 1 && !may_be_anothers(row)) {
        decide_count(findings, row);
        return;
    }
    FOR_EACH_MENTION (mention, row) {
        if (!is_first_of_subject(row, mention))
            continue;
        if (subjects > 1 && lists_parent)
            bits_add(findings->entangled, mention->subject);
        count_alone(findings, row, mention->subject);
    }
}
