#include "core/evidence/job_state.h"

#include "base/text.h"

#include <string.h>

static const char *const topic_names[] = {"trusted",  "swept", "truth", "unsettled", "unusual",
                                          "approval", "done",  "keys",  "living"};

static void put(cJSON *object, const char *name, const char *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(object, name);
    if (value)
        json_add_string(object, name, value);
}

bool job_state_load(struct job_state *job_state, struct session *session, const char *day,
                    struct error *err)
{
    const char *today = arena_printf(&session->arena, "%s %s", day, session->catalog->digest.text);
    const char *text = NULL;

    job_state->fact_name = arena_printf(&session->arena, "recall:%s", session->catalog->job);
    if (!session_fact(session, job_state->fact_name, &text, err))
        return false;
    text = text ? text : "{}";
    if (!json_parse(text, strlen(text), &job_state->json, err))
        return error_context(err, "the ledger's fact \"%s\"", job_state->fact_name);
    if (!text_equal(json_string(job_state->json, "today"), today))
        for (enum job_topic topic = JOB_DONE; topic < LENGTH(topic_names); topic++)
            job_state_forget(job_state, topic);
    put(job_state->json, "today", today);
    return true;
}

void job_state_free(struct job_state *job_state)
{
    cJSON_Delete(job_state->json);
    job_state->json = NULL;
}

struct fact job_state_fact(const struct job_state *job_state, struct arena *arena)
{
    return (struct fact){job_state->fact_name, json_text(arena, job_state->json)};
}

bool job_state_save(const struct job_state *job_state, struct session *session, struct error *err)
{
    return session_set_fact(session, job_state_fact(job_state, &session->arena), err);
}

const char *job_state_get(const struct job_state *job_state, enum job_topic topic, const char *name)
{
    return json_string(json_member(job_state->json, topic_names[topic]), name);
}

void job_state_set(struct job_state *job_state, enum job_topic topic, const char *name,
                   const char *value)
{
    cJSON *topic_values = json_member(job_state->json, topic_names[topic]);

    put(topic_values ? topic_values : cJSON_AddObjectToObject(job_state->json, topic_names[topic]),
        name, value);
}

void job_state_forget(struct job_state *job_state, enum job_topic topic)
{
    cJSON_DeleteItemFromObjectCaseSensitive(job_state->json, topic_names[topic]);
}

struct hash_text job_state_truth_name(const struct session *session, const char *identity)
{
    const struct hash hash = hasher_hash(session->hasher, "", identity, strlen(identity));

    return hash_to_text(&hash);
}

bool job_state_other_truth(const struct job_state *job_state, const struct subject_kind *kind,
                           struct hash_text truth)
{
    const char *known = job_state_get(job_state, JOB_TRUTH, kind->name);

    return known && !text_equal(known, truth.text);
}

const char *job_state_unwiped_fact(struct session *session, const struct store_config *config)
{
    return arena_printf(&session->arena, "unsettled:%s:%s", session->catalog->job, config->name);
}
