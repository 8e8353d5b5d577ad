#include "core/report/history.h"

#include "base/text.h"
#include "core/evidence/claim.h"
#include "core/report/calendar.h"
#include "core/request/filing.h"

#include <string.h>

struct run_start {
    int64_t day; /* 0 for a replay */
    bool full;
};

struct history_reader {
    struct session *session;
    struct history *history;
    struct set *targets; /* by quarter: numbers its targets */
    struct set runs;     /* numbers the starts */
    struct run_start *starts;
    struct set request_events;
    struct buffer name;
};

const char *history_owner(const struct catalog *catalog, const char *store)
{
    for (size_t i = 0; i < catalog->store_count; i++)
        if (text_equal(catalog->stores[i].name, store))
            return catalog->stores[i].owner;
    return NULL;
}

int64_t history_present_quarter(const struct session *session)
{
    return calendar_quarter(claim_day_number(session->catalog, session->started));
}

/* NULL if the day lies outside the quarters being read. */
static struct quarter *quarter_of(const struct history_reader *reader, int64_t day)
{
    for (size_t i = 0; i < reader->history->count; i++) {
        struct quarter *quarter = &reader->history->quarters[i];

        if (day >= quarter->first_day && day - quarter->first_day < (int64_t)quarter->day_count)
            return quarter;
    }
    return NULL;
}

static int64_t day_of(const struct history_reader *reader, int64_t instant)
{
    return claim_day_number(reader->session->catalog, instant);
}

static int index_in(const char *const *names, const cJSON *object, const char *member)
{
    return text_index(names, json_string(object, member));
}

static void mark_night(const struct history_reader *reader, int64_t day, enum night_state state,
                       bool ended)
{
    struct quarter *quarter = quarter_of(reader, day);

    if (!quarter)
        return;
    struct night *night = &quarter->nights[day - quarter->first_day];
    night->state = MAX(night->state, state);
    quarter->runs += ended;
}

static bool add_start(void *context, const struct entry *entry, const cJSON *body,
                      struct error *err)
{
    struct history_reader *reader = context;
    struct run_start start = {.full = json_flag(body, "full")};
    size_t known = reader->runs.count;

    (void)err;
    if (index_in(origin_names, body, "origin") == ORIGIN_SWEEP
        && calendar_parse_day(json_string(body, "day"), &start.day))
        mark_night(reader, start.day, NIGHT_FAILED, false);
    if (set_add(&reader->runs, entry->run, strlen(entry->run)) == known)
        *ARENA_PUSH(&reader->history->arena, reader->starts, known) = start;
    return true;
}

/* A run's body lists every target, and its start says all that is needed here. */
static bool add_end(void *context, const struct entry *entry, const cJSON *body, struct error *err)
{
    const struct history_reader *reader = context;
    struct run_start start = {.day = day_of(reader, entry->at)}; /* a paused night has no start */
    enum night_state state = NIGHT_FAILED;
    size_t number = 0;

    (void)body, (void)err;
    if (set_find(&reader->runs, entry->run, strlen(entry->run), &number))
        start = reader->starts[number];
    if (text_equal(entry->state, "blocked"))
        state = NIGHT_BLOCKED;
    else if (claim_is_good(entry->state) && start.full)
        state = NIGHT_VERIFIED;
    mark_night(reader, start.day, state, true);
    return true;
}

static struct store_total *store_in(struct history_reader *reader, struct quarter *quarter,
                                    const char *name)
{
    struct arena *arena = &reader->history->arena;

    for (size_t i = 0; i < quarter->store_count; i++)
        if (text_equal(quarter->stores[i].name, name))
            return &quarter->stores[i];
    struct store_total *store = ARENA_PUSH(arena, quarter->stores, quarter->store_count);
    store->name = arena_string(arena, name);
    store->owner = history_owner(reader->session->catalog, name);
    return store;
}

static const char *keep_text(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text) : NULL;
}

static struct target_total *target_in(struct history_reader *reader, struct quarter *quarter,
                                      const struct store_total *store, const cJSON *item)
{
    enum { NAME, COLUMN, ACTION, REASON, STORE };
    struct arena *arena = &reader->history->arena;
    const char *const parts[] = {json_string(item, "target"), json_string(item, "column"),
                                 json_string(item, "action"), json_string(item, "reason"),
                                 store->name};

    buffer_truncate(&reader->name, 0);
    for (size_t i = 0; i < LENGTH(parts); i++)
        buffer_add(&reader->name, parts[i] ? parts[i] : "", parts[i] ? strlen(parts[i]) + 1 : 1);
    const size_t number = set_add(&reader->targets[quarter - reader->history->quarters],
                                  reader->name.bytes, reader->name.size);
    if (number == quarter->target_count) {
        const char *name = arena_string(arena, parts[NAME] ? parts[NAME] : "");

        *ARENA_PUSH(arena, quarter->targets, quarter->target_count) = (struct target_total){
            .store = store->name,
            .owner = store->owner,
            .name = name,
            .column = keep_text(arena, parts[COLUMN]),
            .reason = keep_text(arena, parts[REASON]),
            .label = arena_printf(arena, "%s.%s%s%s", parts[STORE], name, parts[COLUMN] ? "." : "",
                                  parts[COLUMN] ? parts[COLUMN] : ""),
            .action = (enum action)(MAX(text_index(action_names, parts[ACTION]), 0) % ACTION_COUNT),
            .daily = ARENA_NEW(arena, int64_t, quarter->day_count),
        };
    }
    return &quarter->targets[number];
}

static void add_orphans(struct quarter *quarter, int64_t day, const cJSON *outcome)
{
    struct night *night = &quarter->nights[day - quarter->first_day];
    const int64_t subjects = json_integer(outcome, "new_subjects");
    const int64_t backlog = json_integer(outcome, "backlog_subjects");

    quarter->subjects += subjects;
    quarter->backlog += backlog;
    night->subjects += subjects - backlog;
    night->backlog += backlog;
}

static bool add_outcome(void *context, const struct entry *entry, const cJSON *body,
                        struct error *err)
{
    struct history_reader *reader = context;
    const int64_t day = day_of(reader, entry->at);
    const int origin = index_in(origin_names, body, "origin");
    const cJSON *item = cJSON_GetArrayItem(json_member(body, "targets"), 0);
    struct quarter *quarter = quarter_of(reader, day);

    (void)err;
    if (!quarter || origin < 0)
        return true;
    quarter->rows[origin] += json_integer(body, "rows");
    quarter->undo_until = MAX(quarter->undo_until, json_integer(body, "undo_until"));
    if (origin == ORIGIN_SWEEP)
        add_orphans(quarter, day, body);
    if (!item)
        return true;

    struct store_total *store = store_in(reader, quarter, entry->store);
    const char *until = json_string(body, "restorable_until");
    if (until && (!store->restorable_until || strcmp(until, store->restorable_until) > 0))
        store->restorable_until = arena_string(&reader->history->arena, until);
    /* Someone with rows in many instances of a template is one subject. */
    const int64_t in_store =
        json_integer(body, json_member(body, "instance") ? "new_in_store" : "subjects");
    store->subjects += origin == ORIGIN_SWEEP ? in_store : 0;
    for (; item; item = item->next) {
        struct target_total *target = target_in(reader, quarter, store, item);
        const int64_t rows = json_integer(item, "rows");
        const int64_t all = json_integer(item, "subjects");
        const int64_t subjects = json_member(body, "instance") ? MIN(all, in_store) : all;

        target->rows[origin] += rows;
        if (origin != ORIGIN_SWEEP)
            continue;
        target->subjects += subjects;
        target->others_rows += json_integer(item, "others_rows");
        target->dangling_rows += json_integer(item, "dangling_rows");
        store->rows[target->action] += rows;
        if (target->action != ACTION_RETAIN && !json_flag(item, "first")) {
            target->pace.subjects += subjects;
            target->daily[day - quarter->first_day] += subjects;
        }
    }
    return true;
}

static bool add_undo(void *context, const struct entry *entry, const cJSON *body, struct error *err)
{
    struct history_reader *reader = context;
    struct quarter *quarter = quarter_of(reader, day_of(reader, entry->at));

    (void)err;
    if (quarter) {
        quarter->undone_subjects += json_integer(body, "new_subjects");
        quarter->undone_rows += json_integer(body, "rows");
    }
    return true;
}

/* A request passes through a state again whenever it is repeated. */
static bool happens_first(struct history_reader *reader, const cJSON *request, int64_t accepted_at,
                          const char *event)
{
    const size_t known = reader->request_events.count;
    const char *id = json_string(request, "id");

    buffer_truncate(&reader->name, 0);
    buffer_printf(&reader->name, "%s %lld %s", id ? id : "", (long long)accepted_at, event);
    return set_add(&reader->request_events, reader->name.bytes, reader->name.size) == known;
}

static void add_request_end(struct request_total *total, int state, int64_t seconds)
{
    total->failed += state == REQUEST_FAILED;
    total->cancelled += state == REQUEST_CANCELLED;
    total->verified += state == REQUEST_VERIFIED;
    if (state == REQUEST_VERIFIED)
        total->longest_seconds = MAX(total->longest_seconds, seconds);
}

/* It was counted when it was accepted, and has turned out to be no request of its own. */
static void take_back_repeat(struct history_reader *reader, const cJSON *request, int64_t repeat_at)
{
    struct quarter *quarter = quarter_of(reader, day_of(reader, repeat_at));

    if (quarter && repeat_at != json_integer(request, "accepted_at")
        && happens_first(reader, request, repeat_at, "repeat"))
        quarter->requests.accepted--;
}

static bool add_requests(void *context, const struct entry *entry, const cJSON *body,
                         struct error *err)
{
    struct history_reader *reader = context;
    struct quarter *ended_in = quarter_of(reader, day_of(reader, entry->at));

    (void)err;
    for (const cJSON *request = cJSON_GetArrayItem(json_member(body, "requests"), 0); request;
         request = request->next) {
        const int64_t accepted_at = json_integer(request, "accepted_at");
        const int state = index_in(request_state_names, request, "state");
        struct quarter *accepted_in = quarter_of(reader, day_of(reader, accepted_at));
        const int64_t received_at = json_integer(request, "received_at");

        if (json_integer(request, "repeat_at")) {
            take_back_repeat(reader, request, json_integer(request, "repeat_at"));
            continue;
        }
        if (accepted_in && happens_first(reader, request, accepted_at, ""))
            accepted_in->requests.accepted++;
        if (ended_in && state >= REQUEST_VERIFIED
            && happens_first(reader, request, accepted_at, request_state_names[state]))
            add_request_end(&ended_in->requests, state,
                            entry->at - (received_at ? received_at : accepted_at));
    }
    return true;
}

/* The day of the job's first entry of a kind, or of any if that is NULL; 0 if there is none. */
static bool find_first_day(const struct history_reader *reader, const char *kind, int64_t *day,
                           struct error *err)
{
    const struct entry_filter first = {
        .job = reader->session->catalog->job, .kind = kind, .limit = 1};
    struct entries entries = {0};

    if (!session_entries(reader->session, first, &reader->history->arena, &entries, err))
        return false;
    *day = entries.count ? day_of(reader, entries.items[0].at) : 0;
    return true;
}

static void lay_out(struct history *history, int64_t first, int64_t last)
{
    history->count = (size_t)(last - first + 1);
    history->quarters = ARENA_NEW(&history->arena, struct quarter, history->count);
    for (size_t i = 0; i < history->count; i++) {
        struct quarter *quarter = &history->quarters[i];

        quarter->number = first + (int64_t)i;
        quarter->first_day = calendar_quarter_start(quarter->number);
        quarter->day_count =
            (size_t)(calendar_quarter_start(quarter->number + 1) - quarter->first_day);
        quarter->nights = ARENA_NEW(&history->arena, struct night, quarter->day_count);
    }
}

static bool add_entries(struct history_reader *reader, struct error *err)
{
    static const struct {
        const char *kind;
        evidence_visitor *add;
    } kinds[] = {{"start", add_start},
                 {"run", add_end},
                 {"outcome", add_outcome},
                 {"request", add_requests},
                 {"undo", add_undo}};
    struct history *history = reader->history;
    const int64_t end = calendar_quarter_start(history->quarters[history->count - 1].number + 1);
    /* Generous, since a sweep's day is not the calendar's and a run may outlast it. */
    struct entry_filter filter = {.job = reader->session->catalog->job,
                                  .since = (history->quarters[0].first_day - 1) * DAY_SECONDS,
                                  .until = (end + 7) * DAY_SECONDS};
    bool ok = true;

    reader->targets = ARENA_NEW(&history->arena, struct set, history->count);
    for (size_t i = 0; ok && i < LENGTH(kinds); i++) {
        filter.kind = kinds[i].kind;
        filter.without_bodies = kinds[i].add == add_end;
        ok = evidence_each(reader->session, filter, kinds[i].add, reader, err);
    }
    for (size_t i = 0; i < history->count; i++)
        set_free(&reader->targets[i]);
    set_free(&reader->runs);
    set_free(&reader->request_events);
    buffer_free(&reader->name);
    return ok;
}

bool history_read(struct session *session, int64_t last, int64_t count, struct history *history,
                  struct error *err)
{
    struct history_reader reader = {.session = session, .history = history};
    int64_t first_day = 0;

    *history = (struct history){.today = claim_day_number(session->catalog, session->started)};
    if (!find_first_day(&reader, NULL, &first_day, err)
        || !find_first_day(&reader, "start", &history->first_sweep_day, err))
        return false;
    if (!first_day)
        return true;

    /* One more is read, for the first one's trend. */
    lay_out(history, MIN(last, MAX(last - count + 1, calendar_quarter(first_day))) - 1, last);
    if (!add_entries(&reader, err))
        return false;
    for (size_t i = 0; i < history->count; i++)
        history_judge(history, &history->quarters[i], i ? &history->quarters[i - 1] : NULL);
    history->quarters++;
    history->count--;
    return true;
}
