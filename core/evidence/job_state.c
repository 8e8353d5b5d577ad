#include "core/evidence/job_state.h"

#include "base/text.h"
#include "core/absence/absence.h"

#include <string.h>

static const char *const topic_names[] = {"trusted",  "swept", "truth", "unsettled", "unusual",
                                          "approval", "done",  "keys",  "living"};

static void put(cJSON *object, const char *name, const char *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    if (value)
        json_add_string(object, name, value);
}

bool recall_load(struct recall *recall, struct session *session, const char *day, struct error *err)
{
    const char *today = arena_printf(&session->arena, "%s %s", day, session->catalog->digest.text);
    const char *text = NULL;

    recall->fact_name = arena_printf(&session->arena, "recall:%s", session->catalog->job);
    if (!session->ledger->operations->fact(session->ledger, recall->fact_name, &session->arena,
                                           &text, err))
        return false;
    text = text ? text : "{}";
    if (!json_parse(text, strlen(text), &recall->json, err))
        return error_context(err, "the ledger's fact \"%s\"", recall->fact_name);
    if (!text_equal(json_string(recall->json, "today"), today))
        for (enum recall_topic topic = RECALL_DONE; topic < LENGTH(topic_names); topic++)
            recall_forget(recall, topic);
    put(recall->json, "today", today);
    return true;
}

void recall_free(struct recall *recall)
{
    cJSON_Delete(recall->json);
    recall->json = NULL;
}

struct fact recall_fact(const struct recall *recall, struct arena *arena)
{
    return (struct fact){recall->fact_name, json_text(arena, recall->json)};
}

bool recall_save(const struct recall *recall, struct session *session, struct error *err)
{
    const struct fact fact = recall_fact(recall, &session->arena);

    return session_write(session, (struct ledger_change){.facts = &fact, .fact_count = 1}, err);
}

const char *recall_get(const struct recall *recall, enum recall_topic topic, const char *name)
{
    return json_string(json_member(recall->json, topic_names[topic]), name);
}

void recall_set(struct recall *recall, enum recall_topic topic, const char *name, const char *value)
{
    cJSON *notes = json_member(recall->json, topic_names[topic]);

    put(notes ? notes : cJSON_AddObjectToObject(recall->json, topic_names[topic]), name, value);
}

void recall_forget(struct recall *recall, enum recall_topic topic)
{
    cJSON_DeleteItemFromObjectCaseSensitive(recall->json, topic_names[topic]);
}

struct hash_text recall_truth_name(struct session *session, const struct subject_kind *kind)
{
    const char *identity = oracle_identity(session_oracle(session, kind));
    const struct hash hash = hasher_hash(session->hasher, "", identity, strlen(identity));

    return hash_to_text(&hash);
}

bool recall_other_truth(const struct recall *recall, struct session *session,
                        const struct subject_kind *kind)
{
    const char *known = recall_get(recall, RECALL_TRUTH, kind->name);

    return known && !text_equal(known, recall_truth_name(session, kind).text);
}
