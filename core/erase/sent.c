#include "core/erase/sent.h"

#include "base/clock.h"

#include <string.h>

static const char *prefix_of(const struct store_config *config, struct arena *arena)
{
    return arena_printf(arena, "sent\n%s\n%s\n", config->catalog->job, config->name);
}

static const char *name_of(const struct session *session, const struct store_config *config,
                           const struct subject *subject, struct arena *arena)
{
    const struct hash hash = session_hash(session, subject);

    return arena_printf(arena, "%s%s", prefix_of(config, arena), hash_to_text(&hash).text);
}

/* They are read even without `confirm_within`, which may have been removed since. */
bool sent_load(const struct session *session, const struct store_config *config,
               struct sent_erasures *sent, struct error *err)
{
    struct facts facts = {0};

    if (config->driver->lists_keys
        && !session_facts(session, prefix_of(config, &sent->arena), &sent->arena, &facts, err))
        return false;
    sent->items = ARENA_NEW(&sent->arena, struct sent_erasure, facts.count);
    for (size_t i = 0; i < facts.count; i++) {
        const struct fact *fact = &facts.items[i];
        cJSON *note = NULL;

        if (!json_parse_in(&sent->arena, fact->value, strlen(fact->value), &note, err))
            return error_context(err, "the ledger's note of an erasure that was sent is damaged");
        sent->items[set_add(&sent->names, fact->name, strlen(fact->name))] =
            (struct sent_erasure){fact->name, note};
    }
    return true;
}

void sent_erasures_free(struct sent_erasures *sent)
{
    set_free(&sent->names);
    arena_free(&sent->arena);
    sent->items = NULL;
}

const struct sent_erasure *sent_find(const struct sent_erasures *sent,
                                     const struct session *session,
                                     const struct store_config *config,
                                     const struct subject *subject)
{
    SCOPED(arena) arena = {0};
    size_t number = 0;

    if (!sent->names.count)
        return NULL;
    const char *name = name_of(session, config, subject, &arena);
    return set_find(&sent->names, name, strlen(name), &number) ? &sent->items[number] : NULL;
}

bool sent_subject(const struct session *session, const struct sent_erasure *erasure,
                  struct arena *arena, struct subject *subject)
{
    const char *sealed = json_string(erasure->note, "key");

    return sealed
           && subject_from_text(session->catalog, json_string(erasure->note, "kind"),
                                session_unseal(session, erasure->name, sealed, arena), subject);
}

/* One that was sent under a fast clock could otherwise stay pending for years. */
bool sent_is_overdue(const struct store_config *config, const struct sent_erasure *erasure)
{
    const int64_t age = clock_now() - json_integer(erasure->note, "at");

    return age < -CLOCK_SKEW_SECONDS || age * SECOND_MS >= config->confirm_within_ms;
}

int64_t sent_rows(const struct sent_erasure *erasure, const struct target *target)
{
    return json_integer(json_member(erasure->note, "rows"), target_id(target).text);
}

struct fact sent_fact(const struct session *session, const struct store_config *config,
                      const struct subject *subject, const struct sent_erasure *earlier,
                      const int64_t *rows, struct arena *arena)
{
    struct fact fact = {name_of(session, config, subject, arena), NULL};
    cJSON *note = cJSON_CreateObject();
    cJSON *counts = cJSON_AddObjectToObject(note, "rows");
    struct key_text key;

    key_to_text(&subject->key, &key);
    json_add_integer(note, "at", earlier ? json_integer(earlier->note, "at") : clock_now());
    json_add_string(note, "kind", subject->kind->name);
    json_add_string(note, "key", session_seal(session, fact.name, key.text, arena));
    for (size_t i = 0; i < config->target_count; i++)
        if (rows[i])
            json_add_integer(counts, target_id(&config->targets[i]).text, rows[i]);
    fact.value = json_text(arena, note);
    cJSON_Delete(note);
    return fact;
}
