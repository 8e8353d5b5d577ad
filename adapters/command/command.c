/* An outside service behind a program of the user's. docs/command.md defines the protocol. */
#include "adapters/command/process.h"
#include "base/text.h"
#include "core/ports/store.h"

#include <stdlib.h>
#include <string.h>

enum { PROTOCOL_VERSION = 1, LONGEST_COUNT = 15 };

struct command_store {
    struct store store;
    struct store_operations operations;
    struct process process;
    enum access access;
    struct arena arena;
};

/* A call about some subjects of one target. */
struct command_call {
    const struct target *target;
    const char **keys;
    const size_t *places;
    size_t count;
};

typedef bool reply_reader(const struct command_call *question, const cJSON *reply, void *context,
                          struct error *err);

static bool misspoke(const char *cause, struct error *err)
{
    error_set(err, ERROR_PERMANENT, "the program's reply %s", cause);
    return error_hint(err, "See \"command\" in orphan-sweep-catalog(5) for the protocol.");
}

static cJSON *new_request(const char *operation, const struct target *target)
{
    cJSON *request = cJSON_CreateObject();

    json_add_integer(request, "version", PROTOCOL_VERSION);
    json_add_string(request, "operation", operation);
    json_add_string(request, "target", target->name);
    json_add_string(request, "subject", target->kind ? target->kind->name : NULL);
    return request;
}

/* Frees the request. The caller frees the reply, also after a failure. */
static bool call(const struct command_store *command, cJSON *request, cJSON **reply,
                 struct error *err)
{
    SCOPED(buffer) input = {0};
    SCOPED(buffer) output = {0};

    *reply = NULL;
    json_write(&input, request);
    buffer_putc(&input, '\n');
    const bool ok = (process_run(&command->process, buffer_text(&input), &output, err)
                     || error_context(err, "%s (%s)", command->process.argv[0],
                                      json_string(request, "operation")))
                    && ((json_parse(buffer_text(&output), output.size, reply, err)
                         && cJSON_IsObject(*reply) && !json_repeated_name(*reply))
                        || misspoke("is not one JSON object", err));
    cJSON_Delete(request);
    return ok;
}

static bool inspect(struct store *store, const struct target *target, struct error *err)
{
    cJSON *reply = NULL;
    const bool ok = call((struct command_store *)store, new_request("check", target), &reply, err)
                    && (json_flag(reply, "ok") || misspoke("to \"check\" lacks \"ok\": true", err));

    cJSON_Delete(reply);
    return ok || error_context(err, "%s", target->name);
}

/* The program is asked in one spelling only. If it lists another, it may count none of these. */
static bool read_keys(const struct target *target, const cJSON *keys, struct arena *arena,
                      struct values *page, struct error *err)
{
    *page = (struct values){0};
    if (!cJSON_IsArray(keys))
        return misspoke("to \"list\" lacks an array \"keys\"", err);
    FOR_EACH_JSON (item, keys) {
        const struct value value = value_text(cJSON_GetStringValue(item));
        enum key_form form = FORM_TEXT;
        struct key key;

        if (value.type != VALUE_TEXT)
            return misspoke("lists a key that is not a string", err);
        if (key_parse(target->kind->key_type, value, &key, &form) == KEY_VALID && form != FORM_TEXT)
            return misspoke("lists a key that is not plain digits or a lower-case uuid with dashes",
                            err);
        *ARENA_PUSH(arena, page->items, page->count) = value_copy(arena, value);
    }
    return true;
}

static bool advance(const cJSON *next, struct cursor *cursor, struct error *err)
{
    const char *position = cJSON_GetStringValue(next);

    if (cJSON_IsNull(next)) {
        cursor->finished = true;
        return true;
    }
    if (!position || !*position || text_equal(position, buffer_text(&cursor->position)))
        return misspoke("to \"list\" needs \"next\": a new cursor, or null at the end", err);
    buffer_truncate(&cursor->position, 0);
    buffer_puts(&cursor->position, position);
    return true;
}

static bool scan(struct store *store, const struct target *target, struct cursor *cursor,
                 struct arena *arena, struct values *page, struct error *err)
{
    cJSON *request = new_request("list", target);
    cJSON *reply = NULL;

    json_add_string(request, "cursor", cursor->position.size ? cursor->position.bytes : NULL);
    json_add_integer(request, "limit", (int64_t)store->config->catalog->page_size);
    const bool ok = call((struct command_store *)store, request, &reply, err)
                    && read_keys(target, json_member(reply, "keys"), arena, page, err)
                    && advance(json_member(reply, "next"), cursor, err);
    store->rows_read += ok ? (int64_t)page->count : 0;
    cJSON_Delete(reply);
    return ok;
}

static bool ask(const struct command_store *command, const char *operation,
                const struct command_call *question, reply_reader *read_reply, void *context,
                struct error *err)
{
    cJSON *request = new_request(operation, question->target);
    cJSON *keys = cJSON_AddArrayToObject(request, "keys");
    cJSON *reply = NULL;

    for (size_t i = 0; i < question->count; i++)
        json_push_string(keys, question->keys[i]);
    const bool ok =
        call(command, request, &reply, err) && read_reply(question, reply, context, err);
    cJSON_Delete(reply);
    return ok || error_context(err, "%s", question->target->name);
}

/* A target's keys in their one spelling, or a follower's values as they are stored. */
static struct command_call all_keys(const struct batch *batch, const struct target *target,
                                    struct arena *arena)
{
    const struct followed *followed = &batch->followed[target->index];
    const size_t room = target->pointer ? followed->values.count : batch->count;
    const char **keys = ARENA_NEW(arena, const char *, room);
    size_t *places = ARENA_NEW(arena, size_t, room);
    size_t count = 0;

    for (size_t place = 0; !target->pointer && place < batch->count; place++) {
        if (batch->subjects[place].kind != target->kind || !batch->spellings[target->index].count)
            continue;
        keys[count] = key_spell(&batch->subjects[place].key, FORM_TEXT, arena).bytes;
        places[count++] = place;
    }
    FOR_EACH_FOLLOWED (number, followed) {
        const struct span value = followed_value(followed, number);

        keys[count] = arena_copy(arena, value.bytes, value.size);
        places[count++] = followed->owners[number];
    }
    return (struct command_call){target, keys, places, count};
}

static bool ask_targets(const struct command_store *command, const char *operation,
                        const struct batch *batch, reply_reader *read_reply, void *context,
                        struct error *err)
{
    const size_t most = command->store.per_call;
    bool ok = true;

    for (size_t i = 0; ok && i < batch->config->target_count; i++) {
        SCOPED(arena) arena = {0};
        const struct command_call all = all_keys(batch, &batch->config->targets[i], &arena);

        for (size_t done = 0; ok && done < all.count; done += most)
            ok = ask(command, operation,
                     &(struct command_call){all.target, all.keys + done, all.places + done,
                                            MIN(all.count - done, most)},
                     read_reply, context, err);
    }
    return ok;
}

/* Silence about a key is not a zero. */
static bool read_counts(const struct command_call *question, const cJSON *reply, void *tally,
                        struct error *err)
{
    const cJSON *counts = json_member(reply, "counts");

    if (!cJSON_IsObject(counts) || json_repeated_name(counts))
        return misspoke("to \"count\" lacks an object \"counts\" with each key once", err);
    for (size_t i = 0; i < question->count; i++) {
        const cJSON *rows = json_member(counts, question->keys[i]);

        if (!cJSON_IsNumber(rows) || strlen(rows->valuestring) > LONGEST_COUNT
            || rows->valuestring[strspn(rows->valuestring, "0123456789")])
            return misspoke("to \"count\" lacks a whole number for one of the keys", err);
        tally_add(tally, question->target->index, question->places[i],
                  json_integer(counts, question->keys[i]));
    }
    return true;
}

static bool count(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct tally *tally, struct error *err)
{
    (void)plan;
    return ask_targets((struct command_store *)store, "count", batch, read_counts, tally, err);
}

static bool read_acceptance(const struct command_call *question, const cJSON *reply, void *context,
                            struct error *err)
{
    (void)question;
    (void)context;
    return json_flag(reply, "accepted") || misspoke("to \"erase\" lacks \"accepted\": true", err);
}

/* Done means accepted here. Only the count that follows can confirm it. */
static bool erase(struct store *store, const struct batch *batch, const struct plan *plan,
                  const struct erase_terms *terms, struct erase_result *result, struct error *err)
{
    const struct command_store *command = (struct command_store *)store;

    (void)plan;
    (void)terms;
    result->outcome = ERASE_NOT_DONE;
    if (command->access == ACCESS_READ)
        return error_set(err, ERROR_PERMANENT, "the store is open for reading only");
    const bool ok = ask_targets(command, "erase", batch, read_acceptance, NULL, err);
    result->outcome = ok ? ERASE_DONE : ERASE_UNKNOWN;
    return ok;
}

struct exporter {
    export_visitor *visit;
    void *context;
};

static bool read_rows(const struct command_call *question, const cJSON *reply, void *context,
                      struct error *err)
{
    const struct exporter *exporter = context;

    for (size_t i = 0; i < question->count; i++) {
        const cJSON *rows = json_member(json_member(reply, "rows"), question->keys[i]);

        if (!cJSON_IsArray(rows))
            return misspoke("to \"export\" lacks an array in \"rows\" for one of the keys", err);
        FOR_EACH_JSON (row, rows) {
            if (!cJSON_IsObject(row))
                return misspoke("to \"export\" holds a row that is not an object", err);
            cJSON *copy = json_exact_copy(row);
            exporter->visit(
                exporter->context,
                &(struct exported_row){question->target, question->places[i], .row = copy});
            cJSON_Delete(copy);
        }
    }
    return true;
}

static bool export(struct store *store, const struct batch *batch, const struct plan *plan,
                   export_visitor *visit, void *context, struct error *err)
{
    (void)plan;
    return ask_targets((struct command_store *)store, "export", batch, read_rows,
                       &(struct exporter){visit, context}, err);
}

static void close_store(struct store *store)
{
    arena_free(&((struct command_store *)store)->arena);
    free(store);
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    const struct settings *settings = &config->settings;
    const cJSON *words = json_member(settings->json, "argv");
    struct command_store *command = memory_zeroed(1, sizeof *command);
    char **argv = ARENA_NEW(&command->arena, char *, (size_t)cJSON_GetArraySize(words) + 1);

    (void)err;
    command->process = (struct process){argv, settings->folder, settings_ms(settings, "timeout")};
    FOR_EACH_JSON (word, words)
        *argv++ = word->valuestring;
    command->access = access;
    command->operations = (struct store_operations){
        .inspect = inspect,
        .scan = settings_flag(settings, "lists") ? scan : NULL,
        .count = count,
        .erase = erase,
        .export = settings_flag(settings, "exports") ? export : NULL,
        .close = close_store,
    };
    command->store =
        (struct store){.operations = &command->operations,
                       .config = config,
                       .per_call = (size_t)settings_integer(settings, "keys_per_call")};
    *store = &command->store;
    return true;
}

static bool check_store(const struct store_config *config, struct error *err)
{
    return json_member(config->settings.json, "argv")->child
           || settings_error(&config->settings, "argv", err, "names no program");
}

static const struct setting connection[] = {
    {.name = "argv", .type = SETTING_TEXTS, .required = true},
    {0},
};

static const struct setting store_settings[] = {
    {.name = "lists", .type = SETTING_FLAG},
    {.name = "exports", .type = SETTING_FLAG},
    {.name = "confirm_within", .type = SETTING_DURATION, .least = 1000},
    {.name = "keys_per_call", .type = SETTING_INTEGER, .fallback = "100", .least = 1, .most = 1000},
    {0},
};

static const struct setting target_settings[] = {
    {.name = "name", .type = SETTING_TEXT, .required = true},
    {0},
};

static bool lists_keys(const struct store_config *config)
{
    return settings_flag(&config->settings, "lists");
}

const struct driver command_driver = {
    .type = "command",
    .connection = connection,
    .store_settings = store_settings,
    .target_settings = target_settings,
    .target_name = "name",
    .check_store = check_store,
    .lists_keys = lists_keys,
    .open_store = open_store,
};
