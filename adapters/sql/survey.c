/* A survey judges and counts all of one subject's rows, however many. Where the engine's own
 * equality finds just the children that a list of ids would, it is left to join them. */
#include "adapters/sql/rows.h"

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

            if (child->via_table && !capture->joined && table_target_joins_plainly(child)
                && has_plain_parents(scope, child))
                grew = capture->joined = true;
        }
    }
}
