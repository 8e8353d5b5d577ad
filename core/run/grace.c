#include "core/run/grace.h"

#include "core/absence.h"
#include "core/run/marks.h"

static struct marking absences(struct run *run, const struct kind_run *kind, struct arena *arena)
{
    return (struct marking){
        run->session, kind,
        arena_printf(arena, "absent:%s:%s", run->session->catalog->job, kind->kind->name)};
}

static bool forget(struct run *run, const struct kind_run *kind, const struct bits *chosen,
                   struct error *err)
{
    struct arena arena = {0};
    const struct marking marking = absences(run, kind, &arena);
    struct bits marked = {0};
    const bool ok =
        marks_find(marking, chosen, INT64_MAX, &marked, err) && marks_remove(marking, &marked, err);

    bits_free(&marked);
    arena_free(&arena);
    return ok;
}

static bool keeps_time(const struct run *run)
{
    return run->options.origin == ORIGIN_SWEEP && !run->options.dry;
}

/* Also without `grace`: times from when it was set must not outlive the absence. */
bool grace_forget_living(struct run *run, const struct kind_run *kind,
                         const unsigned char *presences, struct error *err)
{
    struct bits living = {0};

    for (size_t i = 0; keeps_time(run) && i < kind->keys.count; i++)
        if (presences[i] == PRESENCE_ALIVE)
            bits_add(&living, i);
    const bool forgotten = forget(run, kind, &living, err);
    bits_free(&living);
    return forgotten;
}

bool grace_spare(struct run *run, struct kind_run *kind, struct error *err)
{
    if (!kind->kind->grace_ms)
        return true;
    const struct marking marking = absences(run, kind, &run->session->arena);
    const int64_t seconds = (kind->kind->grace_ms + SECOND_MS - 1) / SECOND_MS;
    struct bits orphans = orphans_of(kind);
    struct bits ripe = {0};
    struct bits waiting = {0};
    bool ok = marks_find(marking, &orphans, run->session->started - seconds, &ripe, err);

    for (size_t i = 0; ok && i < kind->keys.count; i++) {
        if (bits_has(&orphans, i) && !bits_has(&ripe, i)) {
            run_spare(run, kind, i, SPARED_GRACE);
            bits_add(&waiting, i);
        }
    }
    ok = ok && (!keeps_time(run) || marks_add(marking, &waiting, err));
    bits_free(&orphans);
    bits_free(&ripe);
    bits_free(&waiting);
    return ok;
}

bool grace_forget_settled(struct run *run, const struct kind_run *kind, bool all_erased,
                          struct error *err)
{
    struct bits settled = {0};

    for (size_t i = 0; keeps_time(run) && i < kind->keys.count; i++)
        if (bits_has(&kind->revived, i) || (all_erased && run_is_orphan(kind, i)))
            bits_add(&settled, i);
    const bool forgotten = forget(run, kind, &settled, err);
    bits_free(&settled);
    return forgotten;
}
