/* A truth whose keys may pass from a deleted account to a new one, with the rows that are left. */
#include "cli/check/check.h"

#include "core/absence/absence.h"

#include <strings.h>

bool checks_accepts_reuse(const struct ignored *ignored, const struct subject_kind *kind)
{
    const char *table = json_string(kind->truth.json, "table");
    const char *column = json_string(kind->truth.json, "column");

    return kind->key_type == KEY_INTEGER && table && column
           && strcasecmp(ignored->table, table) == 0
           && (!ignored->column || strcasecmp(ignored->column, column) == 0);
}

void checks_reused_keys(struct checks *checks, const struct subject_kind *kind)
{
    const struct catalog *catalog = checks->catalog;
    SCOPED(buffer) remedy = {0};

    if (kind->key_type != KEY_INTEGER || !absence_reuses_keys(checks->checkers[kind->number]))
        return;
    for (size_t s = 0; s < catalog->store_count; s++)
        for (size_t i = 0; i < catalog->stores[s].ignored_count; i++)
            if (checks_accepts_reuse(&catalog->stores[s].ignored[i], kind))
                return;

    const char *table = settings_text(&kind->truth, "table");
    const char *column = settings_text(&kind->truth, "column");
    buffer_printf(&remedy,
                  "Make the table anew with \"%s\" INTEGER PRIMARY KEY AUTOINCREMENT, or add to a "
                  "store's \"ignore\": {\"table\": ",
                  column);
    json_write_string(&remedy, table);
    buffer_puts(&remedy, ", \"column\": ");
    json_write_string(&remedy, column);
    buffer_puts(&remedy, ", \"reason\": \"WHY\"}");
    checks_add(checks, (struct check_finding){
                           SEVERITY_WARNING, "reused_keys", kind->truth.place,
                           arena_printf(checks->arena,
                                        "\"%s\" has no AUTOINCREMENT, so a newcomer can be given a "
                                        "deleted account's id, and with it the rows not yet erased",
                                        table),
                           remedy.bytes});
}
