#include "core/request/waiting.h"

#include "base/clock.h"
#include "core/request/receipt.h"

const char key_reused_reason[] =
    "the truth showed this key absent and then alive, so it may be someone else's now; cancel the "
    "request or, if it is the same person, repeat the erase";

static struct hash_text hash_in(const cJSON *waiting, const char *name)
{
    const char *text = json_string(waiting, name);
    struct hash hash;

    return text && hash_from_text(&hash, text) ? hash_to_text(&hash) : (struct hash_text){""};
}

struct waiting_state waiting_state_of(const struct request *request)
{
    cJSON *receipt = json_parse_or_null(request->receipt);
    const cJSON *waiting = json_member(receipt, "waiting");
    const struct waiting_state read = {.seen_absent = json_flag(waiting, "seen_absent"),
                                       .key_reused = json_flag(waiting, "key_reused"),
                                       .restart_at = json_integer(waiting, "restart_at"),
                                       .wait_seconds = json_integer(waiting, "wait_seconds"),
                                       .account = hash_in(waiting, "account"),
                                       .account_store = hash_in(waiting, "account_store")};

    cJSON_Delete(receipt);
    return read;
}

void waiting_state_add(struct waiting_state waiting, cJSON *receipt)
{
    cJSON *object = cJSON_AddObjectToObject(receipt, "waiting");

    cJSON_AddBoolToObject(object, "seen_absent", waiting.seen_absent);
    cJSON_AddBoolToObject(object, "key_reused", waiting.key_reused);
    json_add_integer(object, "restart_at", waiting.restart_at);
    json_add_integer(object, "wait_seconds", waiting.wait_seconds);
    json_add_string(object, "account", waiting.account.text);
    json_add_string(object, "account_store", waiting.account_store.text);
}

void waiting_state_set(struct request *request, struct waiting_state waiting, struct arena *arena)
{
    cJSON *receipt = receipt_open(request);

    json_set(receipt, "waiting", NULL);
    waiting_state_add(waiting, receipt);
    if (waiting.key_reused) {
        json_set_string(receipt, "reason", key_reused_reason);
        json_set(receipt, "cause", NULL);
    }
    receipt_close(request, receipt, arena);
}

bool waiting_was_filed_by_sweep(const struct request *request)
{
    return receipt_flag(request, "unlisted_only");
}

bool request_is_due(const struct request *request)
{
    const int64_t now = clock_now();
    const int64_t restart_at = request->due_at <= now ? waiting_state_of(request).restart_at : 0;

    return request->due_at <= now && !(restart_at && restart_at <= now);
}

bool waiting_cancel_revived(struct session *session, struct requests requests, bool *changed,
                            struct error *err)
{
    if (!session_were_cancelled(session, requests, changed, err))
        return false;
    for (size_t i = 0; i < requests.count; i++) {
        if (!changed[i])
            continue;
        filing_set_state(&requests.items[i], REQUEST_CANCELLED);
        diagnostics_warn(
            &session->diagnostics,
            "request %s was cancelled after the backup from which this ledger was restored, "
            "and stays so",
            requests.items[i].id);
    }
    return true;
}

static bool restart_wait(struct request *request, struct arena *arena)
{
    struct waiting_state waiting = waiting_state_of(request);

    if (request->ended_at || !waiting.restart_at || clock_now() < waiting.restart_at)
        return false;
    request->due_at = clock_now() + waiting.wait_seconds;
    waiting.restart_at = 0;
    waiting_state_set(request, waiting, arena);
    return true;
}

/* Gives whether the request has changed. */
static bool take_presence(struct session *session, struct request *request, enum presence presence,
                          struct arena *arena)
{
    struct waiting_state waiting = waiting_state_of(request);

    if (presence == PRESENCE_ABSENT && !waiting.seen_absent) {
        waiting.seen_absent = true;
    } else if (presence == PRESENCE_ALIVE && waiting.seen_absent && !waiting.key_reused) {
        waiting.key_reused = true;
        filing_set_state(request, REQUEST_BLOCKED);
        diagnostics_block(&session->diagnostics, "request",
                          arena_printf(arena, "request %s is blocked", request->id),
                          arena_printf(arena, "orphan-sweep status %s", request->id));
    } else {
        return false;
    }
    waiting_state_set(request, waiting, arena);
    return true;
}

/* A uuid is never given to a second person. */
bool waiting_update(struct session *session, struct checkers *checkers, struct requests requests,
                    bool ask_about_all, struct arena *arena, struct error *err)
{
    const struct catalog *catalog = session->catalog;
    bool *changed = ARENA_NEW(arena, bool, requests.count);
    struct subject *subjects = ARENA_NEW(arena, struct subject, requests.count);
    enum presence *presences = ARENA_NEW(arena, enum presence, requests.count);
    struct error unreported;

    if (!waiting_cancel_revived(session, requests, changed, err))
        return false;
    for (size_t i = 0; i < requests.count; i++) {
        changed[i] |= restart_wait(&requests.items[i], arena);
        if (!request_subject(catalog, &requests.items[i], &subjects[i])
            || !(ask_about_all || request_is_due(&requests.items[i])))
            subjects[i].kind = NULL;
    }
    for (size_t k = 0; k < catalog->kind_count; k++)
        if (catalog->kinds[k].key_type != KEY_UUID)
            absence_confirm_subjects(checkers_get(checkers, &catalog->kinds[k]), subjects,
                                     requests.count, presences, &unreported);
    for (size_t i = 0; i < requests.count; i++)
        changed[i] |= take_presence(session, &requests.items[i], presences[i], arena);
    return filing_write_each(session, requests, changed, err);
}
