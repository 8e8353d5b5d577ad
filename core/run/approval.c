#include "core/run/approval.h"

#include "base/text.h"
#include "core/run/instance_sets.h"
#include "core/run/result.h"
#include "core/run/subject_sets.h"

static bool keep_record(void *context, const struct entry *entry, const cJSON *body,
                        struct error *err)
{
    struct run *run = context;

    (void)err;
    cJSON_Delete(run->approval);
    run->approval = cJSON_Duplicate(body, true);
    json_add_string(run->approval, "run", entry->run);
    json_add_integer(run->approval, "at", entry->at);
    return true;
}

static const char *objection(const struct run *run)
{
    if (!run->approval)
        return "the ledger has no such blocked run";
    if (!json_member(run->approval, "approvable"))
        return "nothing that blocked it can be approved";
    if (!text_equal(json_string(run->approval, "catalog"), run->session->catalog->digest.text))
        return "the catalog has changed since";
    if (run->session->started > json_integer(run->approval, "at") + APPROVAL_SECONDS)
        return "it is more than 7 days old";
    return NULL;
}

bool approval_load(struct run *run, const char *id, struct error *err)
{
    const struct entry_filter filter = {.job = run->session->catalog->job,
                                        .run = id,
                                        .kind = "run",
                                        .state = run_state_names[RUN_BLOCKED]};

    if (!id)
        return true;
    if (!evidence_each(run->session, filter, keep_record, run, err))
        return false;
    if (!objection(run))
        return true;
    error_set(err, ERROR_USAGE, "cannot approve \"%s\": %s", id, objection(run));
    cJSON_Delete(run->approval);
    run->approval = NULL;
    return error_hint(err, "Run the sweep again, and do what it then prints.");
}

/* At once, because the requests are served before the guards judge. */
static void accept_truths(struct run *run)
{
    FOR_EACH_JSON (truth, json_member(json_member(run->approval, "approvable"), "truths"))
        job_state_set(&run->job_state, JOB_TRUTH, truth->string, truth->valuestring);
}

bool approval_remember(struct run *run, struct error *err)
{
    if (run->approval) {
        job_state_set(&run->job_state, JOB_APPROVAL, "run", run->options.approve);
        accept_truths(run);
        return true;
    }
    if (approval_load(run, job_state_get(&run->job_state, JOB_APPROVAL, "run"), err))
        return true;
    job_state_forget(&run->job_state, JOB_APPROVAL);
    return err->kind == ERROR_USAGE;
}

bool approval_lifts(const struct run *run, const char *guard)
{
    FOR_EACH_JSON (block, json_member(run->approval, "blocks"))
        if (text_equal(json_string(block, "guard"), guard))
            return true;
    return false;
}

bool approval_covers(const struct run *run, const struct kind_run *kind)
{
    const cJSON *truths = json_member(json_member(run->approval, "approvable"), "truths");

    return text_equal(json_string(truths, kind->kind->name), kind->truth.text);
}

static struct subject_set found_by(struct run *run, const struct kind_run *kind, const char *id)
{
    return (struct subject_set){
        run->session, kind,
        arena_printf(&run->session->arena, BRIEF_SET "%s:%s", run->session->catalog->job, id)};
}

bool approval_apply(struct run *run, struct kind_run *kind, struct error *err)
{
    const cJSON *targets = json_member(json_member(run->approval, "approvable"), "targets");

    FOR_EACH_STORE_RUN (store, run) {
        for (size_t i = 0; !store->config->instance && i < store->config->target_count; i++)
            if (store->config->targets[i].kind == kind->kind)
                store->targets[i].approved =
                    json_flag(targets, target_id(&store->config->targets[i]).text);
    }
    SCOPED(bits) orphans = orphans_of(kind);

    return subject_set_find(found_by(run, kind, json_string(run->approval, "run")), &orphans,
                            INT64_MAX, &kind->approved, err);
}

static const char *instances_of(struct run *run, const char *id)
{
    return arena_printf(&run->session->arena, BRIEF_SET "%s:%s:instances",
                        run->session->catalog->job, id);
}

static void approve(struct target_run *found)
{
    found->approved = true;
}

bool approval_apply_to_instances(struct run *run, struct error *err)
{
    const bool ok = !run->approval
                    || instance_set_find(run, instances_of(run, json_string(run->approval, "run")),
                                         approve, err);

    FOR_EACH_STORE_RUN (store, run) {
        for (size_t i = 0; store->config->instance && i < store->config->target_count; i++) {
            const struct target *target = &store->config->targets[i];
            const struct subject_kind *kind = target_listed_kind(target);

            store->targets[i].approved &= kind && approval_covers(run, &run->kinds[kind->number]);
        }
    }
    return ok;
}

static bool has_orphans(const struct run *run, const struct store_run *store,
                        const struct target *target)
{
    return !store->failed && result_orphans_in(run, store, target);
}

bool approval_offer(struct run *run, struct error *err)
{
    bool ok = instance_set_add(run, instances_of(run, run->session->id), has_orphans, err);

    for (size_t k = 0; ok && k < run->session->catalog->swept_kind_count; k++) {
        SCOPED(bits) orphans = orphans_of(&run->kinds[k]);

        ok = subject_set_add(found_by(run, &run->kinds[k], run->session->id), &orphans, err);
    }
    return ok;
}

void approval_describe(const struct run *run, cJSON *body)
{
    const struct catalog *catalog = run->session->catalog;
    cJSON *offer = cJSON_AddObjectToObject(body, "approvable");
    cJSON *truths = cJSON_AddObjectToObject(offer, "truths");
    cJSON *targets = cJSON_AddObjectToObject(offer, "targets");

    for (size_t k = 0; k < catalog->swept_kind_count; k++)
        if (run->kinds[k].truth.text[0])
            json_add_string(truths, catalog->kinds[k].name, run->kinds[k].truth.text);
    FOR_EACH_STORE_RUN (store, run) {
        for (size_t i = 0; !store->config->instance && i < store->config->target_count; i++) {
            const struct target *target = &store->config->targets[i];

            if (target_has_keys(target) && has_orphans(run, store, target))
                cJSON_AddTrueToObject(targets, target_id(target).text);
        }
    }
}
