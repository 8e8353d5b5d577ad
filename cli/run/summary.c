#include "cli/run/summary.h"

#include "base/text.h"
#include "cli/table.h"
#include "core/run/result.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum status summary_status(const struct run *run)
{
    static const enum status statuses[] = {
        [RUN_FAILED] = STATUS_FAILED, [RUN_PARTIAL] = STATUS_FAILED, [RUN_BLOCKED] = STATUS_BLOCKED,
        [RUN_BUSY] = STATUS_BUSY,     [RUN_SKIPPED] = STATUS_DONE,   [RUN_PLANNED] = STATUS_DONE,
        [RUN_SERVED] = STATUS_DONE,   [RUN_PENDING] = STATUS_DONE,   [RUN_VERIFIED] = STATUS_DONE};

    return statuses[run->state];
}

static int64_t restorable_until(const struct run *run, const struct store_config *config)
{
    int64_t until = 0;

    FOR_EACH_RUN_OF (store, run, config)
        until = MAX(until, store->restorable_until);
    return until;
}

static int64_t undo_until(const struct run *run, const struct store_config *config)
{
    int64_t until = 0;

    FOR_EACH_STORE_RUN (store, run)
        if (!config || store->config->number == config->number)
            until = MAX(until, store->undo_until);
    return until;
}

static void describe_store(const struct run *run, const struct store_config *config, cJSON *item)
{
    const struct store_run *store = run_first_of(run, config);
    const int64_t until = MAX(restorable_until(run, config), undo_until(run, config));

    json_add_string(item, "store", store->config->name);
    json_add_string(item, "state", target_state_names[result_store_state(run, store->config)]);
    json_add_string(item, "owner", store->config->owner);
    result_add_instances(run, config, item);
    if (result_waits_for_truth(run, store->config))
        json_add_string(item, "cause", "truth");
    if (store->store && store->store->billed)
        json_add_integer(item, "rows_read", store->store->rows_read);
    else
        cJSON_AddNullToObject(item, "rows_read");
    json_add_string(item, "restorable_until", until ? clock_timestamp(until).text : NULL);
}

static int64_t erased_rows(const struct run *run)
{
    return run->options.dry ? 0 : result_rows(run, FOR_EVIDENCE);
}

cJSON *summary_json(const struct run *run)
{
    static const char *const reasons[] = {"keep",       "grace",   "requested",
                                          "came_alive", "unknown", "legal_hold"};
    const struct session *session = run->session;
    cJSON *result = cJSON_CreateObject();

    json_add_string(result, "run", session->id);
    json_add_string(result, "state", run_state_names[run->state]);
    cJSON_AddBoolToObject(result, "dry_run", run->options.dry);
    json_add_string(result, "day", run->day.text);
    result_to_json(run, FOR_RESULT, result);
    json_add_integer(result, "erased_rows", erased_rows(run));
    json_add_integer(result, "returned_rows", run->returned_rows);
    cJSON *spared = cJSON_AddObjectToObject(result, "spared");
    for (size_t i = 0; i < LENGTH(reasons); i++)
        json_add_integer(spared, reasons[i], run->spared[FATE_KEPT + i]);
    cJSON *stores = cJSON_AddArrayToObject(result, "stores");
    for (size_t s = 0; s < session->catalog->store_count; s++)
        describe_store(run, &session->catalog->stores[s], json_push_object(stores));
    cJSON_AddItemToObject(result, "requests", cJSON_Duplicate(run->requests, true));
    json_add_string(result, "head", session->head_seq ? session->head.text : NULL);
    return result;
}

/* A key with a line break or an escape in it is written as a JSON string. */
static void key_for_terminal(struct buffer *line, const char *key)
{
    for (const char *at = key; *at; at++) {
        if (iscntrl((unsigned char)*at)) {
            json_write_string(line, key);
            return;
        }
    }
    buffer_puts(line, key);
}

enum key_listing { LISTING_ORPHANS, LISTING_REVIVED };

/* Key by key, because a million of them as one JSON value would not fit the memory limit. */
static void print_keys(const struct run *run, enum key_listing listing, bool json)
{
    SCOPED(buffer) line = {0};
    const char *separator = "";

    for (size_t k = 0; k < run->session->catalog->kind_count; k++) {
        const struct kind_run *kind = &run->kinds[k];

        for (size_t i = 0; i < kind->keys.count; i++) {
            if (listing == LISTING_ORPHANS ? !run_is_orphan(kind, i) : !bits_has(&kind->revived, i))
                continue;
            const struct subject subject = run_subject(kind, i);
            struct key_text key;
            key_to_text(&subject.key, &key);
            buffer_truncate(&line, 0);
            if (json) {
                buffer_printf(&line, "%s{\"subject\":", separator);
                json_write_string(&line, kind->kind->name);
                buffer_puts(&line, ",\"key\":");
                json_write_string(&line, key.text);
                buffer_putc(&line, '}');
            } else {
                buffer_printf(&line, "%s%s\t", listing == LISTING_REVIVED ? "alive\t" : "",
                              kind->kind->name);
                key_for_terminal(&line, key.text);
                buffer_putc(&line, '\n');
            }
            fputs(buffer_text(&line), stdout);
            separator = ",";
        }
    }
}

static void print_json(const struct run *run, bool show_keys)
{
    cJSON *result = summary_json(run);
    SCOPED(buffer) text = {0};

    json_write(&text, result);
    buffer_truncate(&text, text.size - strlen("}"));
    fputs(buffer_text(&text), stdout);
    if (show_keys) {
        fputs(",\"orphans\":[", stdout);
        print_keys(run, LISTING_ORPHANS, true);
        putchar(']');
    }
    if (run->options.origin == ORIGIN_REPLAY) {
        fputs(",\"alive\":[", stdout);
        print_keys(run, LISTING_REVIVED, true);
        putchar(']');
    }
    puts("}");
    cJSON_Delete(result);
}

/* Adds up the rows of each action. */
static void print_targets(const struct run *run, int64_t *rows)
{
    static const char *const titles[] = {"STORE", "TARGET",  "COLUMN", "ACTION",
                                         "KEYS",  "ORPHANS", "ROWS",   "STATE"};
    const struct catalog *catalog = run->session->catalog;
    struct text_table table = {.alignment = "llllrrrl"};

    table_cells(&table, titles, LENGTH(titles));
    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++) {
            const struct target *target = &catalog->stores[s].targets[i];
            const char *const names[] = {target->store->name, target->name, target->column,
                                         action_names[target->action]};
            const int64_t count = result_target_rows(run, target, FOR_RESULT);

            table_cells(&table, names, LENGTH(names));
            if (target_has_keys(target)) {
                table_number(&table, result_sum(run, target).keys);
                table_number(&table, result_orphan_keys(run, target));
            } else {
                table_cells(&table, (const char *const[]){"-", "-"}, 2);
            }
            table_number(&table, count);
            table_cell(&table, "%s", target_state_names[result_target_state(run, target)]);
            rows[target->action] += count;
        }
    }
    table_print(&table);
    putchar('\n');
}

static void print_counts(const char *title, const char *const *names, const int64_t *counts,
                         size_t count)
{
    SCOPED(buffer) line = {0};

    for (size_t i = 0; i < count; i++)
        if (counts[i])
            buffer_printf(&line, "%s%s %s", line.size ? ", " : "", number_text(counts[i]).text,
                          names[i]);
    if (line.size)
        printf("%s: %s.\n", title, buffer_text(&line));
}

static void print_rows_apart(const struct run *run, const struct store_config *config)
{
    for (size_t i = 0; i < config->target_count; i++) {
        const struct target *target = &config->targets[i];
        const int64_t others = result_others_rows(run, target, FOR_RESULT);
        const struct target_run sum = result_sum(run, target);
        const int64_t dangling = sum.dangling_rows;

        if (others)
            printf("Other people's rows among those of \"%s\": %s.\n", target->label,
                   number_text(others).text);
        if (sum.shared_values)
            printf("Values of \"%s\" that stay, since others hold them too: %s.\n", target->label,
                   number_text(sum.shared_values).text);
        if (dangling)
            printf("Rows of \"%s\" whose parent was gone: %s.\n", target->label,
                   number_text(dangling).text);
    }
}

static void print_details(const struct run *run, const int64_t *rows)
{
    static const char *const spared[] = {"under \"keep\"",
                                         "within their grace",
                                         "with a request not yet due",
                                         "alive when asked again",
                                         "of whom the truth cannot tell",
                                         "for a legal hold"};

    if (rows[ACTION_UNLINK] || rows[ACTION_ANONYMIZE] || rows[ACTION_SCRUB] || rows[ACTION_RETAIN])
        print_counts("Rows by action", action_names, rows, ACTION_RETAIN + 1);
    print_counts("Subjects spared", spared, &run->spared[FATE_KEPT], LENGTH(spared));
    if (result_pending(run))
        printf("Subjects whose erasure a provider is yet to confirm: %s.\n",
               number_text(result_pending(run)).text);
    if (run->returned_rows && run->options.origin == ORIGIN_SWEEP)
        printf("Rows that had come back for subjects already erased: %s. Something still writes "
               "them.\n",
               number_text(run->returned_rows).text);
    for (size_t s = 0; s < run->session->catalog->store_count; s++) {
        const struct store_config *config = &run->session->catalog->stores[s];
        const struct store_run *store = run_first_of(run, config);
        const int64_t until = restorable_until(run, config);

        if (store->config->instance)
            printf("Instances of \"%s\": %s.\n", config->name,
                   number_text((int64_t)(run->first_store[s + 1] - run->first_store[s])).text);
        print_rows_apart(run, config);
        if (store->store && store->store->billed)
            printf("Rows read in \"%s\", which bills them: %s.\n", store->config->name,
                   number_text(store->store->rows_read).text);
        if (until)
            printf("Backups of \"%s\" can restore the erased rows until %s.\n", store->config->name,
                   clock_timestamp(until).text);
    }
    if (undo_until(run, NULL))
        printf("\"orphan-sweep undo\" can take back a mistake until %s.\n",
               clock_timestamp(undo_until(run, NULL)).text);
}

static void print_verdict(const struct run *run)
{
    const int64_t orphans = result_orphan_subjects(run);
    const int64_t rows = result_rows(run, FOR_RESULT);
    const int64_t erased = erased_rows(run);

    printf("%s %s: %s", run->options.origin == ORIGIN_REPLAY ? "Replay" : "Run", run->session->id,
           run_state_names[run->state]);
    if (run->state == RUN_SKIPPED) {
        printf(". The sweep of %s is already done.\n", run->day.text);
    } else if (run->state == RUN_BUSY) {
        puts(". Another run is at work.");
    } else if (run->options.requests_only) {
        puts(". No sweep was asked for.");
    } else if (run->options.dry) {
        printf(". Dry run: %s orphan subject%s, %s row%s would be erased.\n",
               number_text(orphans).text, text_plural(orphans), number_text(rows).text,
               text_plural(rows));
    } else {
        printf(". %s orphan subject%s, %s row%s erased", number_text(orphans).text,
               text_plural(orphans), number_text(erased).text, text_plural(erased));
        if (rows > erased)
            printf(", %s held", number_text(rows - erased).text);
        puts(".");
    }
}

/* Blocks that one command lifts come together, and share it. */
static void print_blocks(const struct diagnostics *diagnostics)
{
    const struct block *blocks = diagnostics->blocks;

    for (size_t i = 0; i < diagnostics->block_count; i++) {
        size_t first = 0;

        while (!text_equal(blocks[first].release, blocks[i].release))
            first++;
        if (first < i)
            continue;
        putchar('\n');
        for (size_t k = i; k < diagnostics->block_count; k++)
            if (text_equal(blocks[k].release, blocks[i].release))
                printf("Blocked (%s): %s\n", blocks[k].guard, blocks[k].reason);
        printf("  %s\n", blocks[i].release);
    }
}

static void print_text(const struct run *run)
{
    const struct session *session = run->session;
    const int requests = cJSON_GetArraySize(run->requests);
    int64_t rows[ACTION_LOOKUP + 1] = {0};

    if (run->begun || run->options.dry)
        print_targets(run, rows);
    print_verdict(run);
    print_details(run, rows);
    if (requests)
        printf("Erasure requests taken up: %d.\n", requests);
    if (session->head_seq)
        printf("Evidence head: %s\n", session->head.text);
    print_blocks(&session->diagnostics);
}

void summary_print(const struct invocation *call, const struct run *run, bool show_keys)
{
    if (call->json) {
        print_json(run, show_keys);
        return;
    }
    if (call->level != LOG_QUIET || summary_status(run) != STATUS_DONE || run->returned_rows)
        print_text(run);
    if (show_keys)
        print_keys(run, LISTING_ORPHANS, false);
    if (run->options.origin == ORIGIN_REPLAY)
        print_keys(run, LISTING_REVIVED, false);
}
