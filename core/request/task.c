#include "core/request/task.h"

const char alive_reason[] = "the truth does not show this subject absent; delete the account "
                            "first, repeat with --living, or cancel the request";

/* It may be sent to the person, so it does not say whose hold, or why. */
static const char legal_hold_reason[] =
    "a legal hold covers some of the rows; the request goes on when the hold ends";

struct task_group group_empty(const struct request_attempt *attempt)
{
    return group_with_room(attempt->count, attempt->arena);
}

struct task_group group_with_room(size_t count, struct arena *arena)
{
    return (struct task_group){ARENA_NEW(arena, struct request_task *, count),
                               ARENA_NEW(arena, struct subject, count), 0};
}

void group_add(struct task_group *group, struct request_task *task)
{
    group->tasks[group->count] = task;
    group->subjects[group->count++] = task->subject;
}

void task_set_back(struct request_task *task, enum fate fate, const char *reason)
{
    if (fate < task->fate) {
        task->fate = fate;
        task->reason = reason;
    }
}

void task_stop(struct request_task *task, enum fate fate, const char *reason)
{
    task->stopped = true;
    task_set_back(task, fate, reason);
}

void task_note_legal_hold(const struct request_attempt *attempt, struct request_task *task)
{
    task->cause = cause_of_holds(&attempt->readers->held, attempt->arena);
    task->fate = FATE_HELD;
    task->reason = legal_hold_reason;
}

enum fate task_fate_of_error(const struct error *err)
{
    if (err->kind == ERROR_BLOCKED)
        return FATE_HELD;
    if (err->kind == ERROR_STOPPED || err->kind == ERROR_CATALOG)
        return FATE_PENDING;
    return err->kind == ERROR_TRANSIENT || err->kind == ERROR_BUSY ? FATE_SET_ASIDE : FATE_FAILED;
}

/* Once the account has been seen absent, one that is alive under its key may be a newcomer's. */
bool task_needs_absence(const struct request_task *task)
{
    return !task->request->living || task->waiting.seen_absent;
}
