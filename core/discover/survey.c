#include "core/discover/survey.h"

#include "base/log.h"
#include "core/absence/absence.h"
#include "core/ports/store_calls.h"

#include <string.h>

enum { SAMPLE_SIZE = 50 };

const char *coverage_label(const struct store_config *config, const struct table *table,
                           const char *column, struct arena *arena)
{
    return arena_printf(arena, "%s.%s%s%s.%s", config->name, table->visible ? "" : table->schema,
                        table->visible ? "" : ".", table->name, column);
}

struct proposal *survey_propose(struct survey *survey, struct column_facts *facts,
                                enum advice advice, const char *format, ...)
{
    struct proposal *proposal =
        ARENA_PUSH(survey->arena, survey->proposals.items, survey->proposals.count);
    va_list arguments;

    va_start(arguments, format);
    const char *note = arena_vprintf(survey->arena, format, arguments);
    va_end(arguments);
    *proposal = (struct proposal){
        .advice = advice,
        .gap = advice != ADVICE_DOUBT && advice != ADVICE_LEFTOVER,
        .place = facts_name(facts),
        .label =
            coverage_label(survey->config, facts->table->table, facts->column->name, survey->arena),
        .note = note,
        .table = (size_t)(facts->table - survey->tables),
        .can_unlink = !facts->column->not_null && !facts->column->primary,
    };
    facts->listed = true;
    return proposal;
}

void survey_ask(const struct survey *survey, struct proposal *proposal, const char *format, ...)
{
    struct buffer text = {0};

    if (proposal->question)
        buffer_printf(&text, "%s ", proposal->question);
    BUFFER_FORMAT(&text, format);
    proposal->question = buffer_finish(&text, survey->arena);
}

void survey_assign(const struct survey *survey, struct proposal *proposal,
                   struct assignment assignment)
{
    *ARENA_PUSH(survey->arena, proposal->assignments, proposal->assignment_count) = assignment;
}

struct column_facts *survey_facts(const struct survey *survey, const struct proposal *proposal)
{
    const struct table_facts *table = &survey->tables[proposal->table];

    return &table->columns[schema_column(survey->schema, table->table, proposal->place.column)
                           - table->table->columns];
}

bool counts_mostly_living(const struct sample_counts *counts)
{
    return counts->living > 0 && 2 * counts->living >= counts->keys + counts->malformed;
}

const char *counts_tell(const struct sample_counts *counts, const struct subject_kind *kind,
                        struct arena *arena)
{
    if (counts->keys + counts->malformed == 0)
        return "no key in it was seen";
    return arena_printf(arena, "%zu of %zu sampled values are living keys%s", counts->living,
                        counts->keys + counts->malformed,
                        kind->key_type == KEY_INTEGER && counts->living
                            ? " (which proves little for integers)"
                            : "");
}

const char *survey_where(const struct survey *survey, const struct column_facts *facts,
                         const char *value)
{
    struct buffer where = {0};

    buffer_quote(&where, '"', facts->discriminator->name);
    buffer_puts(&where, " = ");
    buffer_quote(&where, '\'', value);
    return buffer_finish(&where, survey->arena);
}

bool survey_sample(struct survey *survey, struct table_facts *table, const struct column *column,
                   struct arena *arena, struct values *values, struct error *err)
{
    return survey_read(survey, table, column, SAMPLE_SIZE, arena, values, err);
}

bool survey_read(struct survey *survey, struct table_facts *table, const struct column *column,
                 size_t limit, struct arena *arena, struct values *values, struct error *err)
{
    struct store *store = survey->store;
    struct retry retry = store_retries(survey->config);
    bool read = false;

    *values = (struct values){0};
    if (!store || table->unreadable)
        return true;

    const char *label = coverage_label(survey->config, table->table, column->name, arena);
    log_progress("sampling %s", label);
    do
        read = sampler_read(survey->sampler, table->table, column, limit, arena, values, err);
    while (!read && retry_wait(&retry, err));
    if (read)
        return true;
    error_format_context(err, "could not sample \"%s\"", label);
    if (err->kind != ERROR_PERMANENT)
        return false;
    /* A role with the fewest privileges can read only its targets. */
    *values = (struct values){0};
    table->unreadable = true;
    *ARENA_PUSH(survey->arena, survey->proposals.unread, survey->proposals.unread_count) =
        arena_printf(survey->arena, "%s, so the table is judged by names alone", err->message);
    return true;
}

/* Any text is a valid text key, but prose should not travel to the truth. */
static bool looks_like_key(struct value value)
{
    return value.type != VALUE_TEXT || !strpbrk(value.bytes, " \t\r\n");
}

bool survey_count(const struct survey *survey, const struct subject_kind *kind,
                  struct values sample, struct sample_counts *counts, struct error *err)
{
    size_t unlike = 0;

    *counts = (struct sample_counts){0};
    if (!survey->store || !survey->coverage->checkers[kind->number])
        return true;
    for (size_t i = 0; kind->key_type == KEY_TEXT && i < sample.count; i++)
        unlike += !looks_like_key(sample.items[i]);
    if (2 * unlike <= sample.count)
        return coverage_count_sample(kind, survey->coverage->checkers[kind->number], sample, counts,
                                     err);
    counts->malformed = sample.count;
    return true;
}

bool coverage_count_sample(const struct subject_kind *kind, struct absence_checker *checker,
                           struct values sample, struct sample_counts *counts, struct error *err)
{
    SCOPED(arena) arena = {0};
    SCOPED(set) seen = key_set(kind->key_type);
    struct key *keys = ARENA_NEW(&arena, struct key, sample.count);
    enum presence *presences = ARENA_NEW(&arena, enum presence, sample.count);

    *counts = (struct sample_counts){0};
    for (size_t i = 0; i < sample.count; i++) {
        struct key key = {0};
        const enum key_verdict verdict = key_parse(kind->key_type, sample.items[i], &key, NULL);

        counts->malformed += verdict == KEY_MALFORMED;
        if (verdict == KEY_NOBODY && kind->key_type == KEY_INTEGER)
            counts->ghost = MIN(counts->ghost, value_as_integer(sample.items[i]));
        if (verdict == KEY_VALID && kind_judges(kind, &key)
            && key_set_add(&seen, &key) == counts->keys)
            keys[counts->keys++] = key;
    }

    const bool asked = !counts->keys || absence_ask(checker, keys, counts->keys, presences, err);
    for (size_t i = 0; i < counts->keys; i++)
        counts->living += presences[i] == PRESENCE_ALIVE;
    return asked;
}
