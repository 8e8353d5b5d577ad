#include "core/report/history.h"

#include "base/text.h"
#include "core/evidence/claim.h"
#include "core/report/calendar.h"
#include "core/request/request.h"

#include <string.h>

struct start {
    int64_t day; /* 0 for a replay */
    bool full;
};

struct reading {
    struct session *session;
    struct history *history;
    struct set *targets; /* by quarter: numbers its targets */
    struct set runs;     /* numbers the starts */
    struct start *starts;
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
static struct quarter *quarter_of(const struct reading *reading, int64_t day)
{
    for (size_t i = 0; i < reading->history->count; i++) {
        struct quarter *quarter = &reading->history->quarters[i];

        if (day >= quarter->first_day && day - quarter->first_day < (int64_t)quarter->day_count)
            return quarter;
    }
    return NULL;
}

static int64_t day_of(const struct reading *reading, int64_t instant)
{
    return claim_day_number(reading->session->catalog, instant);
}

static int index_in(const char *const *names, const cJSON *object, const char *member)
{
    return text_index(names, json_string(object, member));
}

static void mark_night(const struct reading *reading, int64_t day, enum night_state state,
                       bool ended)
{
    struct quarter *quarter = quarter_of(reading, day);

    if (!quarter)
        return;
    struct night *night = &quarter->nights[day - quarter->first_day];
    night->state = MAX(night->state, state);
    quarter->runs += ended;
}

static bool add_start(void *context, const struct entry *entry, const cJSON *body,
                      struct error *err)
{
    struct reading *reading = context;
    struct start start = {.full = json_flag(body, "full")};
    size_t known = reading->runs.count;

    (void)err;
    if (index_in(origin_names, body, "origin") == ORIGIN_SWEEP
        && calendar_parse_day(json_string(body, "day"), &start.day))
        mark_night(reading, start.day, NIGHT_FAILED, false);
    if (set_add(&reading->runs, entry->run, strlen(entry->run)) == known)
        *ARENA_PUSH(&reading->history->arena, reading->starts, known) = start;
    return true;
}

/* A run's body lists every target, and its start says all that is needed here. */
static bool add_end(void *context, const struct entry *entry, const cJSON *body, struct error *err)
{
    const struct reading *reading = context;
    struct start start = {.day = day_of(reading, entry->at)}; /* a paused night has no start */
    enum night_state state = NIGHT_FAILED;
    size_t number = 0;

    (void)body, (void)err;
    if (set_find(&reading->runs, entry->run, strlen(entry->run), &number))
        start = reading->starts[number];
    if (text_equal(entry->state, "blocked"))
        state = NIGHT_BLOCKED;
    else if (text_equal(entry->state, "verified") && start.full)
        state = NIGHT_VERIFIED;
    mark_night(reading, start.day, state, true);
    return true;
}

static struct store_total *store_in(struct reading *reading, struct quarter *quarter,
                                    const char *name)
{
    struct arena *arena = &reading->history->arena;

    for (size_t i = 0; i < quarter->store_count; i++)
        if (text_equal(quarter->stores[i].name, name))
            return &quarter->stores[i];
    struct store_total *store = ARENA_PUSH(arena, quarter->stores, quarter->store_count);
    store->name = arena_string(arena, name);
    store->owner = history_owner(reading->session->catalog, name);
    return store;
}

static const char *keep_text(struct arena *arena, const char *text)
{
    return text ? arena_string(arena, text) : NULL;
}

static struct target_total *target_in(struct reading *reading, struct quarter *quarter,
                                      const struct store_total *store, const cJSON *item)
{
    enum { NAME, COLUMN, ACTION, REASON, STORE };
    struct arena *arena = &reading->history->arena;
    const char *const parts[] = {json_string(item, "target"), json_string(item, "column"),
                                 json_string(item, "action"), json_string(item, "reason"),
                                 store->name};

    buffer_truncate(&reading->name, 0);
    for (size_t i = 0; i < LENGTH(parts); i++)
        buffer_add(&reading->name, parts[i] ? parts[i] : "", parts[i] ? strlen(parts[i]) + 1 : 1);
    const size_t number = set_add(&reading->targets[quarter - reading->history->quarters],
                                  reading->name.bytes, reading->name.size);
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
            .action = (enum action)MAX(text_index(action_names, parts[ACTION]), 0),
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
    struct reading *reading = context;
    const int64_t day = day_of(reading, entry->at);
    const int origin = index_in(origin_names, body, "origin");
    const cJSON *item = cJSON_GetArrayItem(json_member(body, "targets"), 0);
    struct quarter *quarter = quarter_of(reading, day);

    (void)err;
    if (!quarter || origin < 0)
        return true;
    quarter->rows[origin] += json_integer(body, "rows");
    if (origin == ORIGIN_SWEEP)
        add_orphans(quarter, day, body);
    if (!item)
        return true;

    struct store_total *store = store_in(reading, quarter, entry->store);
    const char *until = json_string(body, "restorable_until");
    if (until && (!store->restorable_until || strcmp(until, store->restorable_until) > 0))
        store->restorable_until = arena_string(&reading->history->arena, until);
    store->subjects += origin == ORIGIN_SWEEP ? json_integer(body, "subjects") : 0;
    for (; item; item = item->next) {
        struct target_total *target = target_in(reading, quarter, store, item);
        const int64_t rows = json_integer(item, "rows");
        const int64_t subjects = json_integer(item, "subjects");

        target->rows[origin] += rows;
        if (origin != ORIGIN_SWEEP)
            continue;
        target->subjects += subjects;
        store->rows[target->action] += rows;
        if (target->action != ACTION_RETAIN && !json_flag(item, "first")) {
            target->pace.subjects += subjects;
            target->daily[day - quarter->first_day] += subjects;
        }
    }
    return true;
}

/* A request passes through a state again whenever it is repeated. */
static bool happens_first(struct reading *reading, const cJSON *request, const char *event)
{
    const size_t known = reading->request_events.count;
    const char *id = json_string(request, "id");

    buffer_truncate(&reading->name, 0);
    buffer_printf(&reading->name, "%s %lld %s", id ? id : "",
                  (long long)json_integer(request, "accepted_at"), event);
    return set_add(&reading->request_events, reading->name.bytes, reading->name.size) == known;
}

static void add_request_end(struct request_total *total, int state, int64_t seconds)
{
    total->failed += state == REQUEST_FAILED;
    total->cancelled += state == REQUEST_CANCELLED;
    total->verified += state == REQUEST_VERIFIED;
    if (state == REQUEST_VERIFIED)
        total->longest_seconds = MAX(total->longest_seconds, seconds);
}

static bool add_requests(void *context, const struct entry *entry, const cJSON *body,
                         struct error *err)
{
    struct reading *reading = context;
    struct quarter *ended_in = quarter_of(reading, day_of(reading, entry->at));

    (void)err;
    for (const cJSON *request = cJSON_GetArrayItem(json_member(body, "requests"), 0); request;
         request = request->next) {
        const int64_t accepted_at = json_integer(request, "accepted_at");
        const int state = index_in(request_state_names, request, "state");
        struct quarter *accepted_in = quarter_of(reading, day_of(reading, accepted_at));

        if (accepted_in && happens_first(reading, request, ""))
            accepted_in->requests.accepted++;
        if (ended_in && state >= REQUEST_VERIFIED
            && happens_first(reading, request, request_state_names[state]))
            add_request_end(&ended_in->requests, state, entry->at - accepted_at);
    }
    return true;
}

/* The day of the job's first entry of a kind, or of any if that is NULL; 0 if there is none. */
static bool find_first_day(const struct reading *reading, const char *kind, int64_t *day,
                           struct error *err)
{
    struct ledger *ledger = reading->session->ledger;
    const struct entry_filter first = {
        .job = reading->session->catalog->job, .kind = kind, .limit = 1};
    struct entries entries = {0};

    if (!ledger->operations->entries(ledger, &first, &reading->history->arena, &entries, err))
        return false;
    *day = entries.count ? day_of(reading, entries.items[0].at) : 0;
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

static bool add_entries(struct reading *reading, struct error *err)
{
    static const struct {
        const char *kind;
        evidence_visitor *add;
    } kinds[] = {{"start", add_start},
                 {"run", add_end},
                 {"outcome", add_outcome},
                 {"request", add_requests}};
    struct history *history = reading->history;
    const int64_t end = calendar_quarter_start(history->quarters[history->count - 1].number + 1);
    /* Generous, since a sweep's day is not the calendar's and a run may outlast it. */
    struct entry_filter filter = {.job = reading->session->catalog->job,
                                  .since = (history->quarters[0].first_day - 1) * DAY_SECONDS,
                                  .until = (end + 7) * DAY_SECONDS};
    bool ok = true;

    reading->targets = ARENA_NEW(&history->arena, struct set, history->count);
    for (size_t i = 0; ok && i < LENGTH(kinds); i++) {
        filter.kind = kinds[i].kind;
        filter.without_bodies = kinds[i].add == add_end;
        ok = evidence_skim(reading->session, filter, kinds[i].add, reading, err);
    }
    for (size_t i = 0; i < history->count; i++)
        set_free(&reading->targets[i]);
    set_free(&reading->runs);
    set_free(&reading->request_events);
    buffer_free(&reading->name);
    return ok;
}

bool history_read(struct session *session, int64_t last, int64_t count, struct history *history,
                  struct error *err)
{
    struct reading reading = {.session = session, .history = history};
    int64_t first_day = 0;

    *history = (struct history){.today = claim_day_number(session->catalog, session->started)};
    if (!find_first_day(&reading, NULL, &first_day, err)
        || !find_first_day(&reading, "start", &history->first_sweep_day, err))
        return false;
    if (!first_day)
        return true;

    /* One more is read, for the first one's trend. */
    lay_out(history, MIN(last, MAX(last - count + 1, calendar_quarter(first_day))) - 1, last);
    if (!add_entries(&reading, err))
        return false;
    for (size_t i = 0; i < history->count; i++)
        history_judge(history, &history->quarters[i], i ? &history->quarters[i - 1] : NULL);
    history->quarters++;
    history->count--;
    return true;
}
