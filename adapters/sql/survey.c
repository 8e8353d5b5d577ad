/* A survey judges and counts all of one subject's rows, however many. Where the engine's own
 * equality finds just the children that a list of ids would, it is left to join them. */
#include "adapters/sql/rows.h"

#include "base/text.h"

static bool compares_alike(const struct table_target *child)
{
    const struct column *own = child->column;
    const struct column *id = child->via_column;

    return child->target->column_count == 1 && id->unique && own->holds == id->holds
           && (id->holds == COLUMN_INTEGER || id->holds == COLUMN_UUID
               || (id->holds == COLUMN_TEXT && own->bytewise && id->bytewise
                   && text_equal(own->compared_as, id->compared_as)));
}

static bool has_plain_parents(const struct sql_scope *scope, const struct table_target *child)
{
    FOR_EACH_TARGET (parent, scope->targets)
        if (target_follows(child->target, parent->target) && !target_has_keys(parent->target)
            && !sql_capture_of(scope, parent)->joined)
            return false;
    return true;
}

/* Parents come first, so that a cycle and all below it keep their lists. */
void sql_join_parents(struct sql_scope *scope)
{
    for (bool grew = true; grew;) {
        grew = false;
        FOR_EACH_TARGET (child, scope->targets) {
            struct sql_capture *capture = sql_capture_of(scope, child);

            if (child->via_table && !capture->joined && compares_alike(child)
                && has_plain_parents(scope, child))
                grew = capture->joined = true;
        }
    }
}
