#include "core/request/scope.h"

#include "base/text.h"

#include <string.h>

static const char *fact_name(const char *digest, struct arena *arena)
{
    return arena_printf(arena, "targets\n%s", digest);
}

static void describe_target(const struct target *target, cJSON *item)
{
    const struct catalog *catalog = target->store->catalog;
    cJSON *kinds = cJSON_AddObjectToObject(item, "subjects");

    json_add_string(item, "id", target_id(target).text);
    target_to_json(target, item);
    for (size_t k = 0; k < catalog->kind_count; k++)
        json_set_flag(kinds, catalog->kinds[k].name, target_concerns(target, &catalog->kinds[k]));
}

bool scope_remember(struct session *session, struct error *err)
{
    const struct catalog *catalog = session->catalog;
    struct fact fact = {fact_name(catalog->digest.text, &session->arena), NULL};

    if (!session_fact(session, fact.name, &fact.value, err))
        return false;
    if (fact.value)
        return true;
    cJSON *list = cJSON_CreateArray();
    for (size_t s = 0; s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].target_count; i++)
            describe_target(&catalog->stores[s].targets[i], json_push_object(list));
    fact.value = json_text(&session->arena, list);
    cJSON_Delete(list);
    return session_set_fact(session, fact, err);
}

void request_scope_free(struct request_scope *scope)
{
    set_free(&scope->ids);
    set_free(&scope->digests);
    arena_free(&scope->arena);
}

static void index_targets(struct request_scope *scope)
{
    const struct catalog *catalog = scope->session->catalog;

    scope->targets = ARENA_NEW(&scope->arena, const struct target *, catalog->target_count);
    for (size_t s = 0; s < catalog->store_count; s++) {
        for (size_t i = 0; i < catalog->stores[s].target_count; i++) {
            const struct target_id id = target_id(&catalog->stores[s].targets[i]);

            scope->targets[set_add(&scope->ids, id.text, strlen(id.text))] =
                &catalog->stores[s].targets[i];
        }
    }
}

static const struct target *find_target(struct request_scope *scope, const char *id)
{
    size_t number = 0;

    if (!scope->targets)
        index_targets(scope);
    return id && set_find(&scope->ids, id, strlen(id), &number) ? scope->targets[number] : NULL;
}

static bool retains(const cJSON *line)
{
    return text_equal(json_string(line, "action"), action_names[ACTION_RETAIN]);
}

const struct target *scope_target_of(struct request_scope *scope, const cJSON *line)
{
    const struct target *target = find_target(scope, json_string(line, "id"));

    return target && target_erases(target) != retains(line) ? target : NULL;
}

/* A target that retained and now erases has lost nothing. */
static bool is_dropped(struct request_scope *scope, const cJSON *line)
{
    return retains(line) ? !find_target(scope, json_string(line, "id"))
                         : !scope_target_of(scope, line);
}

static bool read_list(struct request_scope *scope, const char *digest, const cJSON **targets,
                      struct error *err)
{
    size_t known = scope->digests.count;
    const size_t number = set_add(&scope->digests, digest, strlen(digest));
    const char *text = NULL;
    cJSON *list = NULL;

    if (number == known) {
        *ARENA_PUSH(&scope->arena, scope->lists, known) = NULL;
        if (!session_fact(scope->session, fact_name(digest, &scope->arena), &text, err)
            || (text && !json_parse_in(&scope->arena, text, strlen(text), &list, err)))
            return false;
        scope->lists[number] = list;
    }
    *targets = scope->lists[number];
    return true;
}

static void add_dropped(cJSON *dropped, const cJSON *line)
{
    static const char *const passing[] = {"subjects", "state", "result", "cause"};

    FOR_EACH_JSON (known, dropped)
        if (text_equal(json_string(known, "id"), json_string(line, "id")))
            return;
    cJSON *copy = cJSON_Duplicate(line, true);
    for (size_t i = 0; i < LENGTH(passing); i++)
        json_set(copy, passing[i], NULL);
    if (!json_member(copy, "rows"))
        json_add_integer(copy, "rows", 0);
    cJSON_AddItemToArray(dropped, copy);
}

bool scope_note_dropped(struct request_scope *scope, const struct request *request, cJSON *receipt,
                        struct error *err)
{
    cJSON *lines = json_list(receipt, "targets");
    cJSON *dropped = json_list(receipt, "dropped_targets");
    const cJSON *accepted = NULL;

    if (!text_equal(request->catalog, scope->session->catalog->digest.text)
        && !json_flag(receipt, "unlisted_only")
        && !read_list(scope, request->catalog, &accepted, err))
        return false;
    for (cJSON *line = lines->child, *next = NULL; line; line = next) {
        next = line->next;
        if (is_dropped(scope, line)) {
            add_dropped(dropped, line);
            cJSON_Delete(cJSON_DetachItemViaPointer(lines, line));
        }
    }
    FOR_EACH_JSON (line, accepted)
        if (json_flag(json_member(line, "subjects"), request->kind) && is_dropped(scope, line))
            add_dropped(dropped, line);
    return true;
}

void scope_add_known_gaps(const struct job_state *job_state, const struct store_config *config,
                          cJSON *gaps)
{
    cJSON *known = json_parse_or_null(job_state_get(job_state, JOB_GAPS, config->name));

    FOR_EACH_JSON (gap, known)
        json_push_copy_once(gaps, gap);
    cJSON_Delete(known);
}
