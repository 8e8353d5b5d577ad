#include "core/undo/database.h"

#include "core/ports/store_calls.h"

struct copy_filter undo_copies_in(const struct undo_database *database, struct hashes subjects)
{
    return (struct copy_filter){.job = database->undo->session->catalog->job,
                                .run = database->undo->run,
                                .or_handed = true,
                                .store = database->name,
                                .instance = database->instance,
                                .subjects = subjects};
}

bool undo_confirm(struct undo *undo, const struct subject *subjects, size_t count,
                  enum presence *presences, struct error *err)
{
    const struct catalog *catalog = undo->session->catalog;

    for (size_t k = 0; k < catalog->kind_count; k++)
        if (!absence_confirm_subjects(checkers_get(&undo->checkers, &catalog->kinds[k]), subjects,
                                      count, presences, err))
            return false;
    return true;
}

bool undo_is_spared(const struct undo *undo, const struct subject *subject)
{
    return key_set_find(&subject->kind->keep, &subject->key, NULL)
           || holds_cover(&undo->readers.held, subject);
}

bool undo_inspect(struct undo_database *database, struct error *err)
{
    const struct store_config *config = database->store->config;

    for (size_t i = 0; !database->inspected && i < config->target_count; i++)
        if (!store_inspect(database->store, &config->targets[i], err))
            return false;
    database->inspected = true;
    return true;
}
