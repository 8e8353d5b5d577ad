#include "core/erase/heirs.h"

bool heirs_judge(struct checkers *checkers, struct batch_findings *findings, struct error *err)
{
    const struct catalog *catalog = checkers->catalog;
    SCOPED(set) distinct = {0};
    struct subject *subjects = ARENA_NEW(findings->arena, struct subject, findings->heir_count);
    enum presence *presences = ARENA_NEW(findings->arena, enum presence, findings->heir_count);

    for (size_t i = 0; i < findings->heir_count; i++)
        subjects[subject_index_add(&distinct, &findings->heirs[i].subject)] =
            findings->heirs[i].subject;
    for (size_t k = 0; distinct.count && k < catalog->kind_count; k++)
        if (!absence_confirm_subjects(checkers_get(checkers, &catalog->kinds[k]), subjects,
                                      distinct.count, presences, err))
            return false;
    for (const struct heir *heir = findings->heirs; heir < findings->heirs + findings->heir_count;
         heir++)
        decide_heir(findings, heir,
                    presences[subject_index_add(&distinct, &heir->subject)] == PRESENCE_ALIVE);
    return true;
}
