#include "core/erase/children.h"

#include "core/erase/plan.h"
#include "core/erase/sharing.h"
#include "core/ports/pointer.h"
#include "core/ports/store_calls.h"

/* A look into one child store, with nothing in the batch but one parent database's values. */
struct child_look {
    struct following *following;
    struct batch batch;
    struct bits left; /* the places of those who have something there, or further on */
};

static bool find_left(struct following *following, struct store *parent, struct plan *plan,
                      const struct batch *subjects, const struct store_config *child,
                      struct bits *left, struct error *unread, struct error *err);

/* The rows of a lookup or a scrub stay, and so do not show whether their own children have gone. */
static bool look_further(struct child_look *look, struct store *store, struct plan *plan,
                         struct error *err)
{
    const struct catalog *catalog = store->config->catalog;
    struct error unread = {0};

    for (size_t s = 0; store->config->descendant_count && s < catalog->store_count; s++) {
        if (!store_follows(&catalog->stores[s], store->config))
            continue;
        if (!find_left(look->following, store, plan, &look->batch, &catalog->stores[s], &look->left,
                       &unread, err))
            return false;
    }
    return true;
}

static bool look_into(void *context, struct store *store, struct error *err)
{
    struct child_look *look = context;
    const struct target *targets = store->config->targets;
    SCOPED(arena) arena = {0};
    struct batch_findings found = {.batch = &look->batch, .arena = &arena};
    struct plan plan;
    const bool ok = (follow_check_filled(look->following, store, &look->batch, err)
                     || store_error(store->config, err))
                    && plan_make(store, &found, &plan, err)
                    && look_further(look, store, &plan, err);

    for (size_t i = 0; ok && i < found.rows.count; i++)
        if (target_erases(&targets[found.rows.items[i].target]))
            bits_add(&look->left, found.rows.items[i].subject);
    for (size_t i = 0; ok && i < found.obstacle_count; i++)
        bits_add(&look->left, found.obstacles[i].subject);
    tally_free(&found.rows);
    return ok;
}

/* Adds the owners of all values, or of the unfit ones. Gives whether there were any. */
static bool add_owners(struct child_look *look, bool only_unfit)
{
    const struct store_config *config = look->batch.config;
    bool any = false;

    for (size_t i = 0; i < config->target_count; i++) {
        const struct followed *followed = &look->batch.followed[i];

        FOR_EACH_FOLLOWED (number, followed) {
            if (only_unfit && sharing_is_fit(&config->targets[i], followed_value(followed, number)))
                continue;
            bits_add(&look->left, followed->owners[number]);
            any = true;
        }
    }
    return any;
}

static bool concerns_the_batch(const struct error *err)
{
    return err->kind == ERROR_STOPPED || err->kind == ERROR_TOO_LARGE;
}

/* No store is ever given an unfit value, so those are dealt with before any look. */
static bool look_once(struct child_look *look, struct error *unread, struct error *err)
{
    struct store_readers *readers = look->following->readers;

    bits_free(&look->left);
    if (!follow_count(&look->batch) || add_owners(look, true))
        return true;
    follow_spell(&look->batch);
    if (readers_visit(readers, look->batch.config, true, look_into, look, err))
        return true;
    if (concerns_the_batch(err))
        return false;
    *unread = *err;
    readers_give_up(readers, look->batch.config, err);
    add_owners(look, false);
    return true;
}

/* Most often nothing is left, and then nobody needs to ask who else holds a value. */
static bool look_until_settled(struct child_look *look, struct store *parent, struct plan *plan,
                               struct error *unread, struct error *err)
{
    size_t values = follow_count(&look->batch);

    if (!look_once(look, unread, err)
        || (look->left.count && !sharing_spare(&look->batch, parent, plan, err)))
        return false;
    if (follow_count(&look->batch) < values && !look_once(look, unread, err))
        return false;
    values = follow_count(&look->batch);
    if (look->left.count && !follow_spare_shared(look->following, &look->batch, err)) {
        *unread = *err;
        return !concerns_the_batch(err);
    }
    return follow_count(&look->batch) == values || look_once(look, unread, err);
}

/* Adds to `left`. If that is because a store could not be read, `unread` says why. */
static bool find_left(struct following *following, struct store *parent, struct plan *plan,
                      const struct batch *subjects, const struct store_config *child,
                      struct bits *left, struct error *unread, struct error *err)
{
    struct child_look look = {.following = following};

    batch_init(&look.batch, child, subjects->subjects, subjects->count, NULL);
    look.batch.freezing = subjects->freezing;
    bool ok = follow_read_values(following, &look.batch, parent, plan, err);
    for (size_t i = 0; i < child->target_count; i++) {
        look.batch.spellings[i] = (struct spellings){0};
        if (!target_erases(&child->targets[i]))
            followed_free(&look.batch.followed[i]);
    }
    ok = ok && look_until_settled(&look, parent, plan, unread, err);
    bits_add_all(left, &look.left);
    bits_free(&look.left);
    batch_free(&look.batch);
    return ok;
}

bool children_await(struct following *following, struct store *store, struct plan *plan,
                    struct batch_findings *findings, struct error *err)
{
    const struct catalog *catalog = store->config->catalog;
    struct arena *arena = findings->arena;

    for (size_t s = 0; store->config->descendant_count && s < catalog->store_count; s++) {
        const struct store_config *child = &catalog->stores[s];
        struct error unread = {0};
        SCOPED(bits) left = {0};

        if (!store_follows(child, store->config))
            continue;
        if (!find_left(following, store, plan, findings->batch, child, &left, &unread, err))
            return false;
        const char *reason =
            unread.message[0]
                ? arena_printf(arena, "their rows are the only way to their data in %s",
                               child->title)
                : arena_printf(arena, "their rows point to data that is still in %s", child->title);
        const char *release = arena_printf(
            arena, "The rows go once that has gone, with the next run that includes both.%s%s",
            unread.message[0] ? " It could not be looked at: " : "", unread.message);
        FOR_EACH_BIT (place, &left)
            *ARENA_PUSH(arena, findings->obstacles, findings->obstacle_count) =
                (struct obstacle){OBSTACLE_CHILDREN, place, reason, release, NO_CANDIDATE};
    }
    return true;
}
