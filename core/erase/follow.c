#include "core/erase/follow.h"

#include "core/erase/heirs.h"
#include "core/erase/parent_ids.h"
#include "core/erase/plan.h"
#include "core/erase/sharing.h"
#include "core/erase/spelling.h"
#include "core/erase/wording.h"
#include "core/ports/id.h"
#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

/* In a batch of several subjects. A statement's list costs more than a name that is looked up. */
enum { MOST_NAMES = 250000, MOST_VALUES = 50000 };

struct value_intake {
    struct batch *batch;
    const struct target *follower;
    size_t room;
    struct buffer scratch;
};

size_t follow_count(const struct batch *batch)
{
    size_t count = 0;

    for (size_t i = 0; batch->config->ancestors && i < batch->config->target_count; i++)
        count += followed_count(&batch->followed[i]);
    return count;
}

/* Unlike keys, other systems' ids may well be negative. */
static bool is_placeholder(struct value stored)
{
    return id_is_nobody(stored) && value_as_integer(stored) >= -1;
}

static bool take_value(void *context, struct value stored, size_t place)
{
    struct value_intake *intake = context;
    const char separator = intake->follower->store->driver->separator;
    struct followed *followed = &intake->batch->followed[intake->follower->index];
    const struct span value = followed_bytes(stored, &intake->scratch);

    if (!value.size || (!separator && is_placeholder(stored)))
        return true;
    followed_add(followed, follower_value(intake->follower, value), place);
    followed->blobs |= stored.type == VALUE_BLOB;
    return followed->values.count <= intake->room;
}

bool follow_read_values(struct following *following, struct batch *batch, struct store *parent,
                        struct plan *plan, struct error *err)
{
    const struct store_config *config = batch->config;
    const size_t most = !following->divisible       ? SIZE_MAX
                        : config->driver->separator ? MOST_NAMES
                                                    : MOST_VALUES;
    struct value_intake intake = {.batch = batch, .room = most};
    struct pointer_search search = {.visit = take_value, .context = &intake};
    bool ok = true;

    for (size_t i = 0; ok && i < config->target_count; i++) {
        if (!target_points_from(&config->targets[i], parent->config)
            || (!batch_applies(batch, &config->targets[i])
                && !target_has_children(&config->targets[i])))
            continue;
        search.follower = intake.follower = &config->targets[i];
        ok = store_read_pointers(parent, plan, &search, err);
        following->crowded = ok && follow_count(batch) > most;
        if (following->crowded) {
            error_format(err, ERROR_TOO_LARGE, "the batch follows more than %zu values", most);
            ok = store_error(parent->config, err);
        }
    }
    buffer_free(&intake.scratch);
    return ok;
}

/* Obstacles that a batch has from outside its store. */
struct outside_obstacles {
    const struct candidates *candidates;
    struct arena *arena;
    struct obstacle *items;
    size_t count;
};

enum parent_question { ASK_VALUES, ASK_SHARING, ASK_ANY };

struct parent_visit {
    struct following *following;
    struct batch *child;
    enum parent_question question;
    struct outside_obstacles *obstacles; /* NULL if the parent need not be judged */
    bool any;
};

static bool follow_values(struct following *following, struct batch *batch,
                          struct outside_obstacles *obstacles, struct error *err);

/* The subjects under a legal hold, with all the values that lead from them. */
static bool survey_held(struct store_readers *readers, struct store *store, struct arena *arena,
                        struct batch **held, struct error *err)
{
    const struct held_subjects *subjects = &readers->held;
    const struct spelling_hints *hints = NULL;

    if (!spelling_search_parents(readers->job_state, store, subjects->items, subjects->count, arena,
                                 &hints, err))
        return false;
    *held = ARENA_NEW(arena, struct batch, 1);
    batch_init(*held, store->config, subjects->items, subjects->count, hints);
    (*held)->extent = EXTENT_SURVEY;
    if (!follow_values(&(struct following){readers, .keeps_shared = true}, *held, NULL, err))
        return false;
    if (!store->targets)
        follow_spell(*held);
    return true;
}

static bool attach_held(struct store_readers *readers, struct store *store, struct batch *batch,
                        struct error *err)
{
    return !readers->held.count || survey_held(readers, store, &batch->arena, &batch->held, err);
}

struct neighbour_visit {
    struct store_readers *readers;
    struct batch *last;
};

static bool add_neighbour(void *context, struct store *store, struct error *err)
{
    struct neighbour_visit *visit = context;

    if (!survey_held(visit->readers, store, &visit->last->arena, &visit->last->beside, err))
        return false;
    visit->last = visit->last->beside;
    return store_describe_held(store, visit->last, err);
}

/* The other stores of its database may have targets on the same rows. */
static bool attach_held_beside(struct store_readers *readers, const struct store *store,
                               struct batch *batch, struct error *err)
{
    const struct catalog *catalog = readers->catalog;
    struct neighbour_visit visit = {readers, batch->held};

    for (size_t s = 0; batch->held && store_describes_held(store) && s < catalog->store_count; s++)
        if (store_is_neighbour(&catalog->stores[store->config->number], &catalog->stores[s])
            && !readers_visit_one(readers, &catalog->stores[s], store->config->instance,
                                  add_neighbour, &visit, err))
            return error_context(err, "looking for rows under a legal hold");
    return true;
}

static void take_obstacles(struct outside_obstacles *obstacles, const struct store_config *parent,
                           const struct batch_findings *found)
{
    struct obstacle copy = {0};

    for (size_t i = 0; i < found->obstacle_count; i++) {
        const struct obstacle *obstacle = &found->obstacles[i];

        if (!i || obstacle->reason != obstacle[-1].reason) {
            copy.reason =
                arena_printf(obstacles->arena, "in %s, %s", parent->title, obstacle->reason);
            copy.release = arena_string(obstacles->arena, obstacle->release);
        }
        *ARENA_PUSH(obstacles->arena, obstacles->items, obstacles->count) = (struct obstacle){
            obstacle->kind, obstacle->subject, copy.reason, copy.release, obstacle->other};
    }
}

static bool ask_parent(struct parent_visit *visit, struct store *parent, struct batch *batch,
                       struct error *err)
{
    struct following *following = visit->following;
    struct outside_obstacles *obstacles = visit->obstacles;
    struct batch_findings found = {.batch = batch,
                                   .candidates = obstacles ? obstacles->candidates : NULL,
                                   .arena = &batch->arena,
                                   .ahead = true,
                                   .entangled = following->entangled};
    struct plan plan = {0};

    batch->values_only = !obstacles && !following->entangled;
    bool ok = follow_values(following, batch, obstacles, err)
              && (!obstacles || attach_held(following->readers, parent, batch, err))
              && plan_make(parent, &found, &plan, err)
              && (!following->checkers || heirs_judge(following->checkers, &found, err));
    tally_free(&found.rows);
    if (ok && obstacles)
        take_obstacles(obstacles, parent->config, &found);
    if (ok && visit->question == ASK_VALUES)
        ok = follow_read_values(following, visit->child, parent, &plan, err);
    else if (ok && visit->question == ASK_SHARING)
        ok = sharing_spare(visit->child, parent, &plan, err);
    else if (ok)
        ok = sharing_find_any(visit->child, parent, &plan, &visit->any, err);
    following->setback = MAX(following->setback, plan.setback);
    return ok;
}

static bool visit_parent(void *context, struct store *parent, struct error *err)
{
    struct parent_visit *visit = context;
    const struct store_readers *readers = visit->following->readers;
    const struct batch *child = visit->child;
    const struct spelling_hints *hints = NULL;
    SCOPED(arena) arena = {0};
    struct parent_ids kept = {0};
    struct batch batch;

    if (readers->session
        && !(spelling_search(readers->job_state, parent, child->subjects, child->count, &arena,
                             &hints, err)
             && parent_ids_load(readers->session, parent->config, &arena, &kept, err)))
        return false;
    batch_init(&batch, parent->config, child->subjects, child->count, hints);
    parent_ids_attach(&kept, &batch);
    const bool ok = ask_parent(visit, parent, &batch, err);
    batch_free(&batch);
    return ok;
}

/* An instance that has come since the run began gives no values, but may hold them. */
static bool visit_parents(struct parent_visit *visit, struct error *err)
{
    const struct store_config *config = visit->child->config;
    const struct catalog *catalog = config->catalog;

    for (size_t s = 0; config->ancestors && s < catalog->store_count; s++)
        if (store_follows(config, &catalog->stores[s])
            && !readers_visit(visit->following->readers, &catalog->stores[s],
                              visit->question != ASK_VALUES, visit_parent, visit, err))
            return false;
    return true;
}

bool follow_spare_shared(struct following *following, struct batch *batch, struct error *err)
{
    return !follow_count(batch) || following->keeps_shared
           || visit_parents(&(struct parent_visit){following, batch, .question = ASK_SHARING}, err);
}

bool follow_check_filled(struct following *following, const struct store *store,
                         struct batch *batch, struct error *err)
{
    struct store_reader *reader = readers_get(following->readers, store->config);
    struct parent_visit visit = {following, batch, .question = ASK_ANY};

    reader->seen_filled |= !store->bare;
    if (reader->seen_filled || !follow_count(batch))
        return true;
    if (!visit_parents(&visit, err))
        return false;
    if (!visit.any)
        return true;
    error_format(err, ERROR_BUSY, "it is empty, although rows of other subjects point into it");
    return error_hint(
        err,
        "Mount the volume, or check the bucket. If it is empty by right, put anything into it.");
}

void follow_spell(struct batch *batch)
{
    const struct store_config *config = batch->config;

    for (size_t i = 0; !config->driver->separator && i < config->target_count; i++) {
        const struct followed *followed = &batch->followed[i];
        struct spelling_list list = {0};

        FOR_EACH_FOLLOWED (number, followed)
            spelling_list_add(&list, followed_value(followed, number), followed->blobs,
                              followed->owners[number], &batch->arena);
        if (config->targets[i].pointer)
            batch->spellings[i] = (struct spellings){list.items, list.count};
    }
}

static void hold_unfit(struct batch *batch, const struct target *follower,
                       struct outside_obstacles *obstacles)
{
    struct followed *followed = &batch->followed[follower->index];
    struct obstacle obstacle = {0};

    FOR_EACH_FOLLOWED (number, followed) {
        if (sharing_is_fit(follower, followed_value(followed, number)))
            continue;
        if (!obstacle.reason)
            obstacle = wording_unfit(follower, obstacles->arena);
        obstacle.subject = followed->owners[number];
        *ARENA_PUSH(obstacles->arena, obstacles->items, obstacles->count) = obstacle;
        bits_add(&followed->spared, number);
    }
}

static bool follow_values(struct following *following, struct batch *batch,
                          struct outside_obstacles *obstacles, struct error *err)
{
    struct parent_visit visit = {following, batch, ASK_VALUES, obstacles, false};

    if (!batch->config->ancestors)
        return true;
    if (!visit_parents(&visit, err) || !follow_spare_shared(following, batch, err))
        return false;
    if (following->kin)
        kin_note(following->kin, batch);
    if (batch->config->driver->has_tables)
        follow_spell(batch);
    return true;
}

/* A store with tables reports such rows for decide_row() to judge. */
static void hold_for_review(const struct batch_findings *findings,
                            struct outside_obstacles *obstacles)
{
    const struct tally *rows = &findings->rows;
    struct obstacle obstacle = {0};

    for (size_t i = 0; i < rows->count; i++) {
        const struct target *target = &findings->batch->config->targets[rows->items[i].target];

        if (!target->review)
            continue;
        if (!i || rows->items[i - 1].target != target->index)
            obstacle = wording_review(target, obstacles->arena);
        obstacle.subject = rows->items[i].subject;
        obstacle.other = NO_CANDIDATE;
        *ARENA_PUSH(obstacles->arena, obstacles->items, obstacles->count) = obstacle;
    }
}

bool follow_plan(struct following *following, struct store *store, struct batch *batch,
                 struct batch_findings *findings, struct plan *plan, struct error *err)
{
    struct outside_obstacles obstacles = {findings->candidates, .arena = findings->arena};

    if (!follow_values(following, batch, following->judges ? &obstacles : NULL, err)
        || (following->judges
            && (!attach_held(following->readers, store, batch, err)
                || !attach_held_beside(following->readers, store, batch, err)))
        || (batch->config->ancestors && !follow_check_filled(following, store, batch, err))) {
        plan->setback = following->setback;
        return store_error(store->config, err);
    }
    const size_t inherited = obstacles.count;
    for (size_t i = 0; !store->targets && i < batch->config->target_count; i++)
        hold_unfit(batch, &batch->config->targets[i], &obstacles);
    if (!store->targets)
        follow_spell(batch);
    if (!plan_make(store, findings, plan, err))
        return false;
    if (!store->targets)
        hold_for_review(findings, &obstacles);
    findings->parents_in_doubt = inherited > 0;
    for (size_t i = 0; i < obstacles.count; i++)
        *ARENA_PUSH(findings->arena, findings->obstacles, findings->obstacle_count) =
            obstacles.items[i];
    return true;
}

bool follow_recheck(struct following *following, struct batch *batch, bool *changed,
                    struct error *err)
{
    const size_t before = follow_count(batch);

    if (!follow_spare_shared(following, batch, err))
        return store_error(batch->config, err);
    *changed |= follow_count(batch) < before;
    return true;
}
