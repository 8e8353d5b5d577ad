/* Puts the day's findings before the guards. */
#include "core/run/steps.h"

#include "base/text.h"
#include "core/run/approval.h"
#include "core/run/deferred.h"
#include "core/run/guard.h"
#include "core/run/instance_sets.h"
#include "core/run/subject_sets.h"

#include <stdlib.h>
#include <string.h>

/* Forced and partial runs lie between the nights, so more entries are read than nights needed. */
enum { HISTORY_ENTRIES = 4 * USUAL_NIGHT_RUNS };

static void block(struct run *run, const char *guard, const char *reason)
{
    struct session *session = run->session;
    /* A run of some stores leaves a finished claim as it is, and the approval would be skipped. */
    const char *force = run->options.force && !run->full ? " --force" : "";

    run->approvable = true;
    diagnostics_block(
        &session->diagnostics, guard, reason,
        run->options.dry
            ? "A dry run cannot be approved. \"orphan-sweep run --hold\" prints the command "
              "that releases these orphans."
            : arena_printf(&session->arena, "orphan-sweep run%s --approve %s", force, session->id));
}

static bool read_usual_night(struct run *run, const struct kind_run *kind, double *usual,
                             struct error *err)
{
    const struct entry_filter filter = {.job = run->session->catalog->job,
                                        .kind = "run",
                                        .state = run_state_names[RUN_VERIFIED],
                                        .or_state = run_state_names[RUN_PENDING],
                                        .newest_first = true,
                                        .limit = HISTORY_ENTRIES};
    SCOPED(arena) arena = {0};
    struct entries entries = {0};
    int64_t orphans[USUAL_NIGHT_RUNS];
    size_t nights = 0;
    const char *later_day = NULL;
    bool ok = session_entries(run->session, filter, &arena, &entries, err);

    for (size_t i = 0; ok && i < entries.count && nights < LENGTH(orphans); i++) {
        cJSON *body = NULL;

        ok =
            json_parse_in(&arena, entries.items[i].body, strlen(entries.items[i].body), &body, err);
        const cJSON *found = json_member(body, "found");
        if (json_flag(body, "full") && json_member(found, kind->kind->name)
            && !text_equal(json_string(body, "day"), later_day)) {
            orphans[nights++] = json_integer(found, kind->kind->name);
            later_day = json_string(body, "day");
        }
    }
    *usual = guard_usual_night(orphans, nights);
    return ok || error_context(err, "could not read the earlier nights");
}

static struct truth_identity identity_of(struct run *run, const struct subject_kind *kind)
{
    return kind->dangling ? (struct truth_identity){.whole = kind->dangling->identity}
                          : absence_identity(checkers_get(&run->checkers, kind));
}

/* Whether the kind may go by this truth: the first one, the same as ever, or an approved one. */
static bool accept_truth(struct run *run, struct kind_run *kind)
{
    kind->truth = job_state_truth_name(run->session, identity_of(run, kind->kind).whole);
    return !job_state_other_truth(&run->job_state, kind->kind, kind->truth)
           || approval_covers(run, kind);
}

/* A retry walks only some stores, so it borrows what earlier runs of the day have seen. */
static struct kind_counts count_day(struct run *run, const struct kind_run *kind)
{
    const char *name = kind->kind->name;
    const char *earlier = job_state_get(&run->job_state, JOB_KEYS, name);
    const struct kind_counts counts = {
        .keys = MAX(kind->key_count, earlier ? strtoll(earlier, NULL, 10) : 0),
        .any_living = kind->any_living || job_state_get(&run->job_state, JOB_LIVING, name)};

    job_state_set(&run->job_state, JOB_KEYS, name,
                  arena_printf(&run->session->arena, "%lld", (long long)counts.keys));
    job_state_set(&run->job_state, JOB_LIVING, name, counts.any_living ? "" : NULL);
    return counts;
}

/* Judges the orphans that no approval covers, together with those that passed earlier today. */
static bool judge_others(struct run *run, struct kind_run *kind, const struct bits *others,
                         struct verdict *verdict, struct error *err)
{
    const struct subject_set today = days_orphans(run, kind);
    struct kind_counts counts = count_day(run, kind);
    struct bits counted = {0};
    int64_t approved = 0;
    const bool read = session_set_size(run->session, today.name, &counts.orphans, err)
                      && subject_set_find(today, others, INT64_MAX, &counted, err)
                      && (!others->count || read_usual_night(run, kind, &counts.usual_night, err));

    for (size_t i = 0; i < kind->keys.count; i++) {
        counts.orphans += bits_has(others, i) && !bits_has(&counted, i);
        approved += bits_has(&kind->approved, i);
    }
    bits_free(&counted);
    json_add_integer(run->found, kind->kind->name, counts.orphans + approved);
    if (others->count)
        *verdict = guard_kind(&kind->kind->guard, counts);
    return read;
}

static bool has_unverified(const struct run *run, const struct kind_run *kind)
{
    FOR_EACH_STORE_RUN (store, run)
        if (store->unverified[kind->kind->number].count)
            return true;
    return false;
}

/* Whatever emptied or replaced a truth may have taken parent rows too. */
static bool shares_distrust(const struct run *run, const struct target *dangling)
{
    for (size_t k = 0; dangling && k < run->session->catalog->kind_count; k++)
        if (run->kinds[k].distrusted && target_concerns(dangling, run->kinds[k].kind))
            return true;
    return false;
}

static bool judge_kind(struct run *run, struct kind_run *kind, struct error *err)
{
    struct arena *arena = &run->session->arena;
    const char *name = kind->kind->name;
    struct verdict verdict = {0};
    SCOPED(bits) others = {0};

    kind->distrusted = !accept_truth(run, kind);
    if (approval_covers(run, kind) && !approval_apply(run, kind, err))
        return false;
    for (size_t i = 0; i < kind->keys.count; i++)
        if (run_is_orphan(kind, i) && !bits_has(&kind->approved, i)
            && !bits_has(&kind->deferred, i))
            bits_add(&others, i);
    bool ok = judge_others(run, kind, &others, &verdict, err);

    if (kind->distrusted)
        block(run, "truth_changed",
              arena_printf(arena, "the truth of \"%s\" has %s than on earlier nights", name,
                           job_state_truth_change(&run->job_state, run->session, kind->kind,
                                                  identity_of(run, kind->kind))));
    if (verdict.guard && kind->kind->dangling)
        block(run, verdict.guard,
              arena_printf(arena, "the values of \"%s\" that \"%s\" lacks: %s",
                           kind->kind->dangling->label, kind->kind->dangling->via_table,
                           verdict.reason));
    else if (verdict.guard)
        block(run, verdict.guard, arena_printf(arena, "subject \"%s\": %s", name, verdict.reason));
    if (run->options.hold
        && (others.count || kind->approved.count || kind->deferred.count
            || has_unverified(run, kind)))
        block(run, "hold", "held for review, as --hold asks");
    const bool holds_all = run->options.hold || run->session->lost;
    const bool passed =
        !kind->distrusted && !verdict.guard && !shares_distrust(run, kind->kind->dangling);
    if (passed || approval_covers(run, kind))
        job_state_set(&run->job_state, JOB_TRUTH, name, kind->truth.text);
    job_state_note_truth(&run->job_state, run->session, kind->kind, identity_of(run, kind->kind));
    for (size_t i = 0; i < kind->keys.count; i++)
        if (holds_all || (!passed && !bits_has(&kind->approved, i)))
            bits_add(&kind->withheld, i);
    if (ok && passed && !holds_all && !run->options.dry)
        ok = subject_set_add(days_orphans(run, kind), &others, err);
    return ok;
}

static bool is_unapproved(const struct kind_run *kind, const struct target_run *found,
                          size_t number)
{
    return run_is_orphan(kind, number) && !bits_has(&kind->deferred, number)
           && !(found->approved && bits_has(&kind->approved, number));
}

/* NULL if no guard judges the target by itself. In an ordinary store, dangling values are judged
 * as a kind; one instance's would hide among the others'. */
static const struct kind_run *judged_kind(const struct run *run, const struct store_run *store,
                                          const struct target *target)
{
    if (!store->chosen || store->failed || !target_erases(target) || target->review)
        return NULL;
    if (target_has_keys(target))
        return target->kind->review ? NULL : &run->kinds[target->kind->number];
    return store->config->instance && target->dangling_kind
               ? &run->kinds[target->dangling_kind->number]
               : NULL;
}

/* What an unaccepted truth calls alive proves nothing about the column. */
static bool earns_trust(const struct run *run, const struct store_run *store,
                        const struct target *target)
{
    const struct kind_run *kind = judged_kind(run, store, target);
    const struct target_run *found = &store->targets[target->index];

    return kind && !kind->distrusted && !found->trusted && (found->living_keys || found->approved);
}

static void trust(struct target_run *found)
{
    found->trusted = true;
}

static bool recall_trusted_instances(struct run *run, struct error *err)
{
    const char *name = arena_printf(&run->session->arena, "trusted:%s", run->session->catalog->job);

    return instance_set_find(run, name, trust, err)
           && (run->options.dry || instance_set_add(run, name, earns_trust, err));
}

static void judge_target(struct run *run, struct store_run *store, const struct target *target,
                         const struct kind_run *kind)
{
    const struct store_config *config = store->config;
    struct target_run *found = &store->targets[target->index];
    struct target_counts counts = {.keys = target_has_keys(target) ? found->keys : found->values};

    if (!config->instance) {
        const struct target_id id = target_id(target);

        if (earns_trust(run, store, target))
            job_state_set(&run->job_state, JOB_TRUSTED, id.text, "");
        found->trusted = job_state_get(&run->job_state, JOB_TRUSTED, id.text);
    }
    counts.trusted = found->living_keys || found->trusted || earns_trust(run, store, target);
    FOR_EACH_BIT (number, &found->seen)
        counts.orphans += is_unapproved(kind, found, number);

    const struct verdict verdict = guard_target(&kind->kind->guard, counts);
    if (!verdict.guard)
        return;
    block(run, verdict.guard,
          arena_printf(&run->session->arena, "%s%starget \"%s\": %s",
                       config->instance ? config->title : "", config->instance ? ": " : "",
                       target->label, verdict.reason));
    FOR_EACH_BIT (number, &found->seen)
        if (is_unapproved(kind, found, number))
            bits_add(&store->held[kind->kind->number], number);
}

bool apply_guards(struct run *run, struct error *err)
{
    const struct catalog *catalog = run->session->catalog;

    if (run->session->lost)
        block(run, "ledger_lost", session_lost_reason);
    if (!deferred_recall(run, err))
        return false;
    for (size_t k = 0; k < catalog->swept_kind_count; k++) {
        struct kind_run *kind = &run->kinds[k];
        int64_t earlier = 0;

        if (kind->wanted
                ? !kind->failed && !kind->kind->review && !judge_kind(run, kind, err)
                : !session_set_size(run->session, days_orphans(run, kind).name, &earlier, err))
            return false;
        if (!kind->wanted)
            json_add_integer(run->found, kind->kind->name, earlier);
    }
    if (!approval_apply_to_instances(run, err) || !recall_trusted_instances(run, err))
        return false;
    FOR_EACH_STORE_RUN (store, run) {
        for (size_t i = 0; i < store->config->target_count; i++) {
            const struct kind_run *kind = judged_kind(run, store, &store->config->targets[i]);

            if (kind)
                judge_target(run, store, &store->config->targets[i], kind);
        }
    }
    return run->options.dry || !run->approvable || approval_offer(run, err);
}
