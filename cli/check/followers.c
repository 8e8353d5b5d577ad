/* Whether a follower's values are fit for its store, and lead to anything there. A night that
 * follows the wrong values finds nothing, and is verified. Only warnings. */
#include "cli/check/check.h"

#include "base/text.h"
#include "cli/draft.h"
#include "cli/init/uploads.h"
#include "core/erase/line.h"
#include "core/erase/sharing.h"
#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

#include <string.h>

enum { SAMPLED_SUBJECTS = 50, SAMPLED_POINTERS = 100, CHILD_VALUES = 200, MOST_RESEMBLING = 2000 };

struct follower_check {
    struct checks *checks;
    const struct target *follower;
    struct arena arena;
    struct values values; /* what the latest search gave */
    struct set seen;
    size_t room;
    bool partial; /* it passed over some instances */
};

static bool take_value(void *context, struct value value, size_t subject)
{
    struct follower_check *check = context;
    SCOPED(buffer) scratch = {0};

    (void)subject;
    if (followed_bytes(value, &scratch).size && value_set_add(&check->seen, value))
        *ARENA_PUSH(&check->arena, check->values.items, check->values.count) =
            value_copy(&check->arena, value);
    return check->values.count < check->room;
}

static void pass_row(void *context, const struct row_facts *row)
{
    (void)context;
    (void)row;
}

/* Some of the people, living or not, whose rows the follower hangs from. */
static bool find_subjects(struct follower_check *check, struct store *parent,
                          struct subject **subjects, size_t *count, struct error *err)
{
    const struct store_config *config = parent->config;
    SCOPED(bits) above = {0};
    SCOPED(set) seen = {0};

    target_add_ancestors(check->follower, &above);
    for (const struct target *target = config->targets;
         target < config->targets + config->target_count && *count < SAMPLED_SUBJECTS; target++) {
        struct values keys = {0};
        struct subject subject = {.kind = target->kind};

        if (!target_has_keys(target) || !bits_has(&above, target->number))
            continue;
        if (!checks_sample_target(parent, target, &check->arena, &keys, err))
            return false;
        for (size_t i = 0; i < keys.count; i += keys.count / SAMPLED_SUBJECTS + 1)
            if (key_parse(target->kind->key_type, keys.items[i], &subject.key, NULL) == KEY_VALID
                && subject_index_add(&seen, &subject) == *count)
                *ARENA_PUSH(&check->arena, *subjects, *count) = subject;
    }
    return true;
}

static bool search_parent(struct follower_check *check, struct store *parent,
                          const struct pointer_search *search, struct error *err)
{
    struct subject *subjects = NULL;
    size_t count = 0;
    struct plan plan = {.rows = {pass_row, NULL}};
    struct batch batch;

    for (size_t i = 0; i < parent->config->target_count; i++)
        if (!store_inspect(parent, &parent->config->targets[i], err))
            return false;
    if (!search->others && !find_subjects(check, parent, &subjects, &count, err))
        return false;
    batch_init(&batch, parent->config, subjects, count, NULL);
    batch.values_only = true;
    const bool read = store_plan(parent, &batch, &batch.arena, &plan, err)
                      && store_read_pointers(parent, &plan, search, err);
    batch_free(&batch);
    return read;
}

static void start_search(struct follower_check *check, size_t room)
{
    set_free(&check->seen);
    check->values = (struct values){0};
    check->room = room;
}

/* Adds to `values`, as a night would read them. */
static bool read_pointers(struct follower_check *check, struct pointer_search search,
                          struct error *err)
{
    struct sampler parent;
    bool read = sampler_open(&parent, search.follower->pointer->store, err);

    search.visit = take_value;
    search.context = check;
    for (size_t i = 0; read && i < parent.count && check->values.count < check->room; i++)
        read = search_parent(check, parent.opened[i], &search, err);
    check->partial |= parent.partial;
    sampler_close(&parent);
    return read;
}

static const char *term_of(struct follower_check *check)
{
    const struct pointer *pointer = check->follower->pointer;

    return pointer->column ? line_column(NULL, pointer->column, &check->arena)
                           : arena_printf(&check->arena, "(%s)", pointer->expression);
}

static cJSON *line_with(const struct target *follower, const char *expression)
{
    cJSON *line = line_of(follower);
    cJSON *column = cJSON_CreateObject();

    json_add_string(column, "sql", expression);
    cJSON_ReplaceItemInObjectCaseSensitive(json_member(line, "via"), "column", column);
    return line;
}

/* A store without tables has no `ignore`, so there the entry is the parent's. */
static struct ignored entry_for(const struct target *follower, const struct store_config **store)
{
    const struct pointer *pointer = follower->pointer;

    *store = follower->table ? follower->store : pointer->store;
    return follower->table
               ? (struct ignored){follower->schema, follower->table, follower->column, "WHY"}
               : (struct ignored){pointer->schema, pointer->table, pointer->column, "WHY"};
}

static bool is_ignored(const struct target *follower)
{
    const struct store_config *store = NULL;
    const struct ignored entry = entry_for(follower, &store);

    for (const struct ignored *ignored = store->ignored;
         ignored < store->ignored + store->ignored_count; ignored++)
        if (text_equal(ignored->table, entry.table) && text_equal(ignored->schema, entry.schema)
            && (!ignored->column
                || (entry.column ? text_equal(ignored->column, entry.column)
                                 : pointer_reads(follower->pointer, ignored->column))))
            return true;
    return false;
}

static void warn(struct follower_check *check, const char *name, const char *message,
                 const char *remedy)
{
    checks_add(check->checks, (struct check_finding){SEVERITY_WARNING, name, check->follower->label,
                                                     message, remedy});
}

static void warn_unmatched(struct follower_check *check, const char *message, const char *advice)
{
    const struct store_config *store = NULL;
    const struct ignored entry = entry_for(check->follower, &store);
    const struct proposal place = {.place = {entry.schema, entry.table, entry.column}};

    warn(check, "no_match", message,
         arena_printf(&check->arena, "%s If it is right, add to \"ignore\" of store \"%s\": %s",
                      advice, store->name,
                      entry.column ? draft_line(draft_ignore(&place, entry.reason), &check->arena)
                                   : "an entry for a column that the expression reads."));
}

static const char *replace_with(struct follower_check *check, const char *why, const char *sql)
{
    return arena_printf(
        &check->arena, "%s %s", why,
        line_replace(check->follower, line_with(check->follower, sql), &check->arena));
}

static const char *unfit_remedy(struct follower_check *check, bool urls)
{
    const char *term = term_of(check);

    if (!urls)
        return "Correct or clear them: a name must be relative and in UTF-8, without . or .. or "
               "//.";
    return replace_with(
        check, "Correct or clear them. If URLs name nothing in this store, pass over them.",
        arena_printf(&check->arena, "CASE WHEN %s LIKE '%%://%%' THEN NULL ELSE %s END", term,
                     term));
}

static bool check_names(struct follower_check *check, struct error *err)
{
    const struct target *follower = check->follower;
    const struct pointer *pointer = follower->pointer;
    const struct values values = check->values;
    struct arena *arena = &check->arena;
    SCOPED(buffer) scratch = {0};
    size_t unfit = 0;
    size_t found = values.count; /* a cache, for one, need not have any */
    bool urls = false;

    for (size_t i = 0; i < values.count; i++) {
        const struct span value =
            follower_value(follower, followed_bytes(values.items[i], &scratch));

        unfit += !sharing_is_fit(follower, value);
        urls |= strstr(value.bytes, "://") != NULL;
    }
    if (follower->store->driver->separator == '/' && !uploads_count(follower, values, &found, err))
        return false;
    if (!unfit && (found || is_ignored(follower)))
        return true;
    const char *head = follower->store->driver->separator == '/'
                           ? uploads_try(follower, values, arena).head
                           : NULL;
    const char *cut = head ? replace_with(check, "They name files without their beginning.",
                                          uploads_cut(term_of(check), head, arena))
                           : NULL;
    const char *message =
        unfit ? arena_printf(arena, "%zu of %zu sampled values of \"%s\" would hold their subject",
                             unfit, values.count, pointer->label)
              : arena_printf(arena, "none of %zu sampled values of \"%s\" names anything here",
                             values.count, pointer->label);
    if (unfit || cut)
        warn(check, unfit ? "unfit_value" : "no_match", message,
             cut ? cut : unfit_remedy(check, urls));
    else
        warn_unmatched(check, message,
                       "Check the store's root and the pattern, which ends in / for a folder.");
    return true;
}

static bool sample_child(struct follower_check *check, struct values *sample, struct error *err)
{
    const struct target *follower = check->follower;
    struct sampler child;
    bool read = sampler_open(&child, follower->store, err);
    const struct table *table =
        read ? schema_table(child.schema, follower->schema, follower->table) : NULL;
    const struct column *column =
        table ? schema_column(child.schema, table, follower->column) : NULL;

    read = read
           && (!column
               || sampler_read(&child, table, column, CHILD_VALUES, &check->arena, sample, err));
    sampler_close(&child);
    return read;
}

static struct pointer_search search_for(struct values sample, struct arena *arena)
{
    struct spelling_list equal = {0};
    struct spelling_list folded = {0};
    SCOPED(buffer) scratch = {0};
    SCOPED(buffer) lower = {0};

    for (size_t i = 0; i < sample.count; i++) {
        const struct span value = followed_bytes(sample.items[i], &scratch);

        spelling_list_add(&equal, value, sample.items[i].type == VALUE_BLOB, 0, arena);
        if (memchr(value.bytes, '@', value.size) && text_valid(value.bytes, value.size))
            ARENA_PUSH(arena, folded.items, folded.count)->value =
                value_text(arena_string(arena, followed_lower(value, &lower).bytes));
    }
    return (struct pointer_search){.others = true,
                                   .equal = {equal.items, equal.count},
                                   .folded = {folded.items, folded.count}};
}

static bool reads_same_column(const struct target *a, const struct target *b)
{
    return a->pointer && target_erases(a) && target_shares_table(a, b)
           && text_equal(a->column, b->column);
}

/* A further target, since the rows that match as they are must still go. */
static void warn_of_case(struct follower_check *check, struct overlap overlap, bool lowers)
{
    const struct target *follower = check->follower;
    struct arena *arena = &check->arena;
    const char *column = line_column(NULL, follower->column, arena);
    const char *update =
        arena_printf(arena, "Keep the column in lower case: UPDATE %s SET %s = lower(%s); ",
                     line_column(follower->schema, follower->table, arena), column, column);
    const char *lower = arena_printf(arena, "lower(%s)", term_of(check));

    warn(check, "letter_case",
         arena_printf(arena,
                      "%zu of %zu sampled addresses differ only in case from those of \"%s\", and "
                      "would stay",
                      overlap.lower_case + overlap.other_case, overlap.sampled,
                      follower->pointer->label),
         arena_printf(arena, "%s%s", overlap.other_case ? update : "",
                      lowers && !overlap.lower_case ? "then run the check again."
                                                    : line_add(line_with(follower, lower), arena)));
}

/* The child is sampled and the parent searched, since a list may have few of many accounts. All the
 * followers of one column are judged together, at the first. */
static bool check_rows(struct follower_check *check, struct error *err)
{
    const struct target *follower = check->follower;
    const struct store_config *store = follower->store;
    const bool parent_has_values = check->values.count > 0;
    struct values sample = {0};
    bool lowers = false;

    if (!sample_child(check, &sample, err))
        return false;
    struct pointer_search search = search_for(sample, &check->arena);
    start_search(check, MOST_RESEMBLING);
    for (search.follower = store->targets;
         sample.count && search.follower < store->targets + store->target_count;
         search.follower++) {
        if (!reads_same_column(search.follower, follower))
            continue;
        if (search.follower < follower)
            return true;
        lowers |= text_mentions(search.follower->pointer->expression, "lower");
        if (!read_pointers(check, search, err))
            return false;
    }
    const struct overlap overlap = coverage_overlap(sample, check->values);
    if (overlap.lower_case + overlap.other_case)
        warn_of_case(check, overlap, lowers);
    else if (overlap.sampled && !check->values.count && parent_has_values && !check->partial
             && !follower->where)
        warn_unmatched(check,
                       arena_printf(&check->arena, "none of %zu sampled values is in \"%s\"",
                                    overlap.sampled, follower->pointer->label),
                       "Check both columns; an expression can give the child's spelling.");
    return true;
}

void checks_follower(struct checks *checks, const struct target *follower)
{
    struct follower_check check = {checks, follower, .room = SAMPLED_POINTERS};
    struct error err = {0};

    if (!target_erases(follower) || (follower->table && is_ignored(follower)))
        return;
    log_progress("following %s", follower->pointer->label);
    if (!read_pointers(&check, (struct pointer_search){.follower = follower}, &err)
        || !(follower->table ? check_rows(&check, &err)
                             : !check.values.count || check_names(&check, &err)))
        warn(&check, "unread",
             arena_printf(&check.arena, "could not sample what it follows: %s", err.message),
             *err.hint ? err.hint : "Remove that cause, and run the check again.");
    set_free(&check.seen);
    arena_free(&check.arena);
}
