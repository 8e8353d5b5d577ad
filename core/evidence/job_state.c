#include "core/evidence/job_state.h"

#include "base/text.h"

#include <string.h>

static const char *const topic_names[] = {"trusted",   "swept",   "truth", "truth_parts",
                                          "unsettled", "unusual", "gaps",  "approval",
                                          "done",      "keys",    "living"};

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
    json_set_string(job_state->json, "today", today);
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

    json_set_string(topic_values ? topic_values
                                 : cJSON_AddObjectToObject(job_state->json, topic_names[topic]),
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

static struct hash_text part_name(const struct session *session, const char *part)
{
    return job_state_truth_name(session, part ? part : "");
}

void job_state_note_truth(struct job_state *job_state, struct session *session,
                          const struct subject_kind *kind, struct truth_identity truth)
{
    const struct hash_text whole = job_state_truth_name(session, truth.whole);
    SCOPED(buffer) note = {0};

    if (!text_equal(job_state_get(job_state, JOB_TRUTH, kind->name), whole.text))
        return;
    buffer_puts(&note, whole.text);
    for (enum truth_part part = 0; part < TRUTH_PARTS; part++)
        buffer_printf(&note, " %d:%s", (int)part, part_name(session, truth.parts[part]).text);
    job_state_set(job_state, JOB_TRUTH_PARTS, kind->name, buffer_text(&note));
}

const char *job_state_truth_change(const struct job_state *job_state, struct session *session,
                                   const struct subject_kind *kind, struct truth_identity truth)
{
    static const char *const changes[TRUTH_PARTS] = {"another address", "another table or column",
                                                     "another filter"};
    const char *whole = job_state_get(job_state, JOB_TRUTH, kind->name);
    const char *note = job_state_get(job_state, JOB_TRUTH_PARTS, kind->name);
    /* An approval, or a version that knows no parts, may have accepted another truth since. */
    const bool current = whole && note && text_starts(note, whole);
    SCOPED(buffer) text = {0};

    for (enum truth_part part = 0; current && part < TRUTH_PARTS; part++)
        if (!strstr(note, arena_printf(&session->arena, " %d:%s", (int)part,
                                       part_name(session, truth.parts[part]).text)))
            buffer_join(&text, " and ", changes[part]);
    return text.size ? arena_string(&session->arena, text.bytes)
                     : "another address, table or filter";
}

/* A digest, since a `set` may hold any text. Empty where nothing can change it. */
static struct hash_text reach_of(const struct target *target)
{
    SCOPED(buffer) text = {0};

    if (target_erases(target) && target->action != ACTION_SCRUB)
        return (struct hash_text){""};
    buffer_puts(&text, action_names[target->action]);
    if (json_member(target->settings.json, "set"))
        json_write(&text, json_member(target->settings.json, "set"));
    const struct hash hash = hash_sha256(text.bytes, text.size);
    return hash_to_text(&hash);
}

void job_state_note_swept(struct job_state *job_state, const struct target *target)
{
    job_state_set(job_state, JOB_SWEPT, target_id(target).text, reach_of(target).text);
}

bool job_state_has_swept(const struct job_state *job_state, const struct target *target)
{
    const char *known = job_state_get(job_state, JOB_SWEPT, target_id(target).text);

    return known && (!*known || text_equal(known, reach_of(target).text));
}

const char *job_state_unwiped_fact(struct session *session, const struct store_config *config)
{
    return arena_printf(&session->arena, "unsettled:%s:%s", session->catalog->job, config->name);
}
