/* One database of a single Redis or Valkey primary. */
#include "adapters/names/store.h"

#if WITH_HIREDIS

#include "adapters/redis/address.h"
#include "base/clock.h"
#include "base/text.h"

#include <hiredis.h>
#include <stdlib.h>
#include <string.h>

enum { RUN_ID_SIZE = 40, LONGEST_CODE = 16, MOST_WORDS = 8 };

struct redis {
    struct named_store named;
    struct arena arena;
    struct redis_address address;
    redisContext *context; /* NULL until the next call connects */
    redisReply *reply;     /* the last one */
    char run_id[RUN_ID_SIZE + 1];
};

static void disconnect(struct redis *redis)
{
    redisFree(redis->context);
    redis->context = NULL;
}

/* Only the error's first word is passed on: the rest may quote a key or a password. */
static bool explain(struct redis *redis, const char *command, struct error *err)
{
    static const char *const passing[] = {"LOADING",    "BUSY",     "TRYAGAIN",
                                          "MASTERDOWN", "READONLY", NULL};
    char code[LONGEST_CODE + 1] = "";

    memcpy(code, redis->reply->str,
           MIN(strspn(redis->reply->str, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"), LONGEST_CODE));
    const bool transient = text_index(passing, code) >= 0;
    error_set(err, transient ? ERROR_TRANSIENT : ERROR_PERMANENT, "the server refused %s: %s",
              command, code);
    if (transient)
        disconnect(redis);
    if (text_equal(code, "NOAUTH") || text_equal(command, "AUTH"))
        return error_hint(err, "Check the user and password in \"url\".");
    err->denied = text_equal(code, "NOPERM");
    if (err->denied)
        return error_hint(err, "The user needs +info +select +scan, and +multi +discard +unlink to "
                               "erase, on the targets' keys.");
    if (text_equal(command, "SELECT"))
        return error_hint(err, "Check the database number at the end of \"url\".");
    return false;
}

static bool exchange(struct redis *redis, size_t count, const char **words, const size_t *sizes,
                     struct error *err)
{
    freeReplyObject(redis->reply);
    redis->reply = redisCommandArgv(redis->context, (int)count, words, sizes);
    if (!redis->reply) {
        const bool foreign = redis->context->err == REDIS_ERR_PROTOCOL;

        error_set(err, foreign ? ERROR_PERMANENT : ERROR_TRANSIENT, "no answer to %s: %s", words[0],
                  foreign ? "the server does not speak Redis's protocol"
                          : "the connection was lost or timed out");
        disconnect(redis);
        return false;
    }
    return redis->reply->type != REDIS_REPLY_ERROR || explain(redis, words[0], err);
}

/* `words` end with NULL. */
static bool say(struct redis *redis, const char **words, struct error *err)
{
    size_t count = 0;

    while (words[count])
        count++;
    return exchange(redis, count, words, NULL, err);
}

#define SAY(redis, err, ...) say((redis), (const char *[]){__VA_ARGS__, NULL}, (err))

/* SCAN on one node of a cluster, or on a replica, would vouch for keys that it cannot see. */
static bool check_server(struct redis *redis, struct error *err)
{
    if (!SAY(redis, err, "INFO"))
        return false;
    const char *info = redis->reply->type == REDIS_REPLY_STRING ? redis->reply->str : "";
    const char *run_id = strstr(info, "\nrun_id:");

    if (strstr(info, "\ncluster_enabled:1"))
        return error_set(err, ERROR_PERMANENT,
                         "the server is part of a cluster, and one node cannot list all keys");
    if (!strstr(info, "\nrole:master")) {
        error_set(err, ERROR_PERMANENT, "the server is a replica or a sentinel");
        return error_hint(err, "Name the primary in \"url\".");
    }
    memset(redis->run_id, '-', RUN_ID_SIZE);
    if (run_id) {
        run_id += strlen("\nrun_id:");
        memcpy(redis->run_id, run_id, MIN(strcspn(run_id, "\r\n"), RUN_ID_SIZE));
    }
    return true;
}

static bool log_in(struct redis *redis, struct error *err)
{
    const struct redis_address *address = &redis->address;

    if (address->user)
        return SAY(redis, err, "AUTH", address->user, address->password ? address->password : "");
    return !address->password || SAY(redis, err, "AUTH", address->password);
}

static bool connect_once(struct redis *redis, struct error *err)
{
    const struct redis_address *address = &redis->address;
    const int64_t ms = settings_ms(&redis->named.store.config->settings, "timeout");
    const struct timeval timeout = {ms / SECOND_MS, ms % SECOND_MS * SECOND_MS};

    if (redis->context)
        return true;
    redis->context =
        memory_check(address->host ? redisConnectWithTimeout(address->host, address->port, timeout)
                                   : redisConnectUnixWithTimeout(address->socket, timeout));
    const bool ok =
        redis->context->err || redisSetTimeout(redis->context, timeout) != REDIS_OK
            ? error_set(err, ERROR_TRANSIENT, "could not connect: %s", redis->context->errstr)
            : log_in(redis, err) && check_server(redis, err)
                  && (text_equal(address->database, "0")
                      || SAY(redis, err, "SELECT", address->database));
    if (!ok)
        disconnect(redis);
    return ok;
}

/* A full server queues nothing, though it serves UNLINK. It checks the permissions first. */
static bool is_full(const struct redis *redis)
{
    return redis->reply && redis->reply->type == REDIS_REPLY_ERROR
           && text_starts(redis->reply->str, "OOM ");
}

/* Permissions are checked when a command is queued, so a discarded UNLINK tests them. */
static bool inspect(struct named_store *store, const char *prefix, struct error *err)
{
    struct redis *redis = (struct redis *)store;

    if (!connect_once(redis, err) || !SAY(redis, err, "SCAN", "0", "COUNT", "1"))
        return false;
    if (store->access == ACCESS_READ
        || (SAY(redis, err, "MULTI") && (SAY(redis, err, "UNLINK", prefix) || is_full(redis))
            && SAY(redis, err, "DISCARD")))
        return true;
    disconnect(redis);
    return false;
}

static char *glob_of(const char *prefix, struct arena *arena)
{
    struct buffer glob = {0};

    for (; *prefix; prefix++) {
        if (strchr("*?[]\\", *prefix))
            buffer_putc(&glob, '\\');
        buffer_putc(&glob, *prefix);
    }
    buffer_putc(&glob, '*');
    return buffer_finish(&glob, arena);
}

static bool is_page(const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != 2
        || reply->element[0]->type != REDIS_REPLY_STRING
        || reply->element[1]->type != REDIS_REPLY_ARRAY)
        return false;
    for (size_t i = 0; i < reply->element[1]->elements; i++)
        if (reply->element[1]->element[i]->type != REDIS_REPLY_STRING)
            return false;
    return true;
}

/* A position is the server's run id and its cursor, which means nothing after a restart. */
static bool list(struct named_store *store, const struct name_listing *listing,
                 struct cursor *cursor, struct arena *arena, struct named_entries *page,
                 struct error *err)
{
    struct redis *redis = (struct redis *)store;
    const char *position = buffer_text(&cursor->position);
    const char *count = arena_printf(arena, "%zu", store->store.config->catalog->page_size);

    if (!connect_once(redis, err)
        || !SAY(redis, err, "SCAN",
                text_starts(position, redis->run_id) ? position + RUN_ID_SIZE : "0", "MATCH",
                glob_of(listing->prefix, arena), "COUNT", count))
        return false;
    if (!is_page(redis->reply))
        return error_set(err, ERROR_PERMANENT, "the answer to SCAN is no page of keys");
    const char *next = redis->reply->element[0]->str;
    const redisReply *names = redis->reply->element[1];

    *page = (struct named_entries){ARENA_NEW(arena, struct named_entry, names->elements),
                                   names->elements};
    for (size_t i = 0; i < page->count; i++) {
        const redisReply *name = names->element[i];

        page->items[i].name = (struct span){arena_copy(arena, name->str, name->len), name->len};
    }
    buffer_truncate(&cursor->position, 0);
    buffer_printf(&cursor->position, "%s%s", redis->run_id, next);
    cursor->finished = text_equal(next, "0");
    return true;
}

static bool remove_entries(struct named_store *store, struct named_entries entries,
                           struct error *err)
{
    struct redis *redis = (struct redis *)store;
    const char **words = memory_zeroed(entries.count + 1, sizeof *words);
    size_t *sizes = memory_zeroed(entries.count + 1, sizeof *sizes);

    words[0] = "UNLINK";
    sizes[0] = strlen(words[0]);
    for (size_t i = 0; i < entries.count; i++) {
        words[i + 1] = entries.items[i].name.bytes;
        sizes[i + 1] = entries.items[i].name.size;
    }
    const bool ok =
        connect_once(redis, err) && exchange(redis, entries.count + 1, words, sizes, err);
    free(words);
    free(sizes);
    return ok;
}

static cJSON *reply_json(const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_STRING)
        return named_store_json((struct span){reply->str, reply->len});
    if (reply->type != REDIS_REPLY_ARRAY)
        return cJSON_CreateNull();
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < reply->elements; i++)
        cJSON_AddItemToArray(array, reply_json(reply->element[i]));
    return array;
}

/* The name goes in as the second word. */
static bool ask_about(struct redis *redis, const char *const *command, struct span name,
                      struct error *err)
{
    const char *words[MOST_WORDS] = {command[0], name.bytes};
    size_t sizes[MOST_WORDS] = {strlen(command[0]), name.size};
    size_t count = 2;

    for (; command[count - 1]; count++) {
        words[count] = command[count - 1];
        sizes[count] = strlen(words[count]);
    }
    return connect_once(redis, err) && exchange(redis, count, words, sizes, err);
}

static bool describe(struct named_store *store, const struct named_entry *entry, cJSON *row,
                     struct error *err)
{
    static const struct {
        const char *type;
        const char *command[MOST_WORDS - 1];
    } readers[] = {
        {"string", {"GET"}},
        {"hash", {"HGETALL"}},
        {"list", {"LRANGE", "0", "-1"}},
        {"set", {"SMEMBERS"}},
        {"zset", {"ZRANGE", "0", "-1", "WITHSCORES"}},
        {"stream", {"XRANGE", "-", "+"}},
    };
    struct redis *redis = (struct redis *)store;

    if (!ask_about(redis, (const char *[]){"TYPE", NULL}, entry->name, err))
        return false;
    json_add_string(row, "type", redis->reply->str);
    for (size_t i = 0; i < LENGTH(readers); i++) {
        if (!text_equal(readers[i].type, json_string(row, "type")))
            continue;
        if (!ask_about(redis, readers[i].command, entry->name, err))
            return false;
        cJSON_AddItemToObject(row, "value", reply_json(redis->reply));
    }
    return true;
}

static void close_redis(struct named_store *store)
{
    struct redis *redis = (struct redis *)store;

    freeReplyObject(redis->reply);
    disconnect(redis);
    arena_free(&redis->arena);
    free(redis);
}

static bool read_address(const struct settings *settings, struct arena *arena,
                         struct redis_address *address, struct error *err)
{
    const char *url = NULL;

    if (!settings_secret(settings, "url", arena, &url, err))
        return false;
    if (!redis_address_parse(url, arena, address, err))
        return error_context(err, "%s.url", settings->place);
    if (address->password)
        error_conceal(address->password);
    return true;
}

static bool open_redis(struct named_store *store, const struct settings *settings,
                       struct error *err)
{
    struct redis *redis = (struct redis *)store;

    return read_address(settings, &redis->arena, &redis->address, err);
}

static bool open_store(const struct store_config *config, enum access access, struct store **store,
                       struct error *err)
{
    static const struct name_operations operations = {
        .open = open_redis,
        .inspect = inspect,
        .list = list,
        .remove = remove_entries,
        .describe = describe,
        .close = close_redis,
        .grammar = PATTERN_FLAT,
        .repeats = true,
    };

    return named_store_open(sizeof(struct redis), &operations, config, access, store, err);
}

static bool check_store(const struct store_config *config, struct error *err)
{
    struct redis_address address;
    struct arena arena = {0};
    /* A URL kept in a variable or a file is read only when the store is opened. */
    const bool ok = !json_string(config->settings.json, "url")
                    || read_address(&config->settings, &arena, &address, err);

    arena_free(&arena);
    return ok && named_store_check(config, PATTERN_FLAT, named_place_on_server, err);
}

#endif

static const struct setting connection[] = {
    {.name = "url", .type = SETTING_SECRET, .required = true},
    {0},
};

const struct driver redis_driver = {
    .type = "redis",
    .connection = connection,
    .target_settings = pattern_settings,
    .target_name = "pattern",
    .separator = ':',
    .keeps_connection = true,
#if WITH_HIREDIS
    .check_store = check_store,
    .open_store = open_store,
#else
    .missing_library = "hiredis",
#endif
};
