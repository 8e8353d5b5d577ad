#include "core/erase/plan.h"

#include "core/erase/apart.h"
#include "core/ports/store_calls.h"

bool plan_make(struct store *store, struct batch_findings *findings, struct plan *plan,
               struct error *err)
{
    struct retry retry = store_retries(store->config);

    for (;;) {
        tally_free(&findings->rows);
        *findings = (struct batch_findings){.batch = findings->batch,
                                            .targets = store->targets,
                                            .candidates = findings->candidates,
                                            .arena = findings->arena,
                                            .ahead = findings->ahead,
                                            .entangled = findings->entangled};
        *plan = (struct plan){.rows = {findings->entangled ? apart_count : decide_row, findings},
                              .entangled = findings->entangled};
        if (store_plan(store, findings->batch, findings->arena, plan, err))
            break;
        if (!retry_wait(&retry, err))
            return store_error(store->config, err);
    }
    for (size_t i = 0; i < plan->obstacle_count; i++)
        *ARENA_PUSH(findings->arena, findings->obstacles, findings->obstacle_count) =
            plan->obstacles[i];
    return store->targets || plan_recount(store, findings->batch, plan, &findings->rows, err);
}

bool plan_recount(struct store *store, const struct batch *batch, const struct plan *plan,
                  struct tally *rows, struct error *err)
{
    struct retry retry = store_retries(store->config);
    struct batch_findings findings = {.batch = batch, .rows = *rows};
    bool counted = false;

    do {
        findings.rows.count = 0;
        counted = store_count(store, batch, plan, (struct row_visitor){decide_count, &findings},
                              &findings.rows, err);
    } while (!counted && retry_wait(&retry, err));
    *rows = findings.rows;
    return counted || store_error(store->config, err);
}
