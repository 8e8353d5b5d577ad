/* An erased subject who is alive again was probably erased by mistake, and the copy runs out. */
#include "core/run/steps.h"

#include "base/text.h"
#include "core/evidence/undo_log.h"

struct returned_from {
    const char *run;
    int64_t until;
    int64_t subjects;
    bool may_be_others; /* the truth can give their keys to newcomers */
    struct hash last;   /* who was counted */
};

struct returned {
    struct run *run;
    struct returned_from *runs;
    size_t count;
};

static void count_copy(struct returned *returned, const struct undo_copy *copy,
                       const struct subject_kind *kind)
{
    struct session *session = returned->run->session;
    size_t i = 0;

    while (i < returned->count && !text_equal(returned->runs[i].run, copy->batch.run))
        i++;
    if (i == returned->count)
        *ARENA_PUSH(&session->arena, returned->runs, returned->count) =
            (struct returned_from){arena_string(&session->arena, copy->batch.run),
                                   .until = undo_log_expiry(session, &copy->batch)};
    struct returned_from *from = &returned->runs[i];
    from->subjects += hash_compare(&from->last, &copy->subject) != 0;
    from->last = copy->subject;
    from->may_be_others |= absence_reuses_keys(checkers_get(&returned->run->checkers, kind));
}

static bool ask_about_page(void *context, struct undo_copies page, struct error *err)
{
    struct returned *returned = context;
    struct run *run = returned->run;
    const struct catalog *catalog = run->session->catalog;
    SCOPED(arena) arena = {0};
    struct subject *subjects = ARENA_NEW(&arena, struct subject, page.count);
    enum presence *presences = ARENA_NEW(&arena, enum presence, page.count);
    size_t *asked_as = ARENA_NEW(&arena, size_t, page.count); /* plus one */
    size_t count = 0;

    for (size_t i = 0; i < page.count; i++) {
        struct subject_names names;

        if (text_equal(page.items[i].batch.run, run->session->id))
            continue;
        if (i && asked_as[i - 1]
            && !hash_compare(&page.items[i - 1].subject, &page.items[i].subject))
            asked_as[i] = asked_as[i - 1];
        else if (undo_log_open_key(run->session, &page.items[i], &arena, &names)
                 && subject_from_text(catalog, names.kind, names.key, &subjects[count]))
            asked_as[i] = ++count;
    }
    for (const struct kind_run *kind = run->kinds; kind < run->kinds + catalog->kind_count; kind++)
        if (!kind->failed && !kind->distrusted
            && !absence_confirm_subjects(checkers_get(&run->checkers, kind->kind), subjects, count,
                                         presences, err))
            return false;
    for (size_t i = 0; i < page.count; i++)
        if (asked_as[i] && presences[asked_as[i] - 1] == PRESENCE_ALIVE)
            count_copy(returned, &page.items[i], subjects[asked_as[i] - 1].kind);
    return true;
}

bool tell_of_returned(struct run *run)
{
    struct diagnostics *diagnostics = &run->session->diagnostics;
    struct returned returned = {.run = run};
    struct error err = {0};

    if (!undo_log_each(run->session, (struct copy_filter){0}, ask_about_page, &returned, &err))
        diagnostics_warn(diagnostics, "could not ask whether erased subjects are alive again: %s",
                         err.message);
    for (const struct returned_from *from = returned.runs; from < returned.runs + returned.count;
         from++)
        diagnostics_warn(diagnostics,
                         "%lld erased subject%s alive again. %s their rows back before %s: "
                         "orphan-sweep undo --run %s",
                         (long long)from->subjects, from->subjects == 1 ? " is" : "s are",
                         from->may_be_others ? "Unless newcomers were given their ids, put" : "Put",
                         clock_timestamp(from->until).text, from->run);
    return true;
}
