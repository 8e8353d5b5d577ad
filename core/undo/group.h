/* The subjects that go back in one transaction, with all their copies in that database.
 *
 * Each step may give members a state. They then leave, and the rest start over, since what one of
 * them gets back can depend on who else does. */
#pragma once

#include "core/ports/saved_today.h"
#include "core/undo/database.h"

enum group_end {
    GROUP_FAILED,  /* through no fault of its members */
    GROUP_REFUSED, /* for the sake of some member, but it is not known which */
    GROUP_OK,
};

enum row_fate {
    ROW_DUE,
    ROW_BACK,     /* the table has it as it was */
    ROW_WITHHELD, /* it stays as it is, for another subject's sake */
    ROW_MERGED,   /* into a later change of the same row */
    ROW_GIVEN_UP, /* it is in conflict, and the undo is partial */
};

/* A saved row in the terms of today's schema. */
struct undo_row {
    const struct saved_row *saved;
    const struct undo_layout *layout;
    const struct table_today *today;
    int64_t as_of; /* the entry that wrote this version */
    size_t owner;  /* among the group's members */
    bool shared;   /* it holds changes of other members too */
    bool held;     /* it names someone else who is under a legal hold */
    bool keyed;
    const char *conflict; /* why it cannot come back, if so */
    enum row_fate fate;
    const struct table *table;
    unsigned char *roles;
    struct row_change change;
};

/* A saved row that is left for another subject's undo. */
struct handed_row {
    struct subject_names heir;
    const struct undo_layout *layout;
    struct saved_row row;
};

struct undo_group {
    struct undo_database *database;
    struct undo_member **members;
    size_t count;
    struct hashes hashes; /* by member */
    bool *begun; /* likewise: an earlier undo sent its transaction, and never saw the end */
    bool *brings_account; /* likewise: it is absent, but its own rows will show it alive */

    const char **runs; /* that made the copies, with repeats */
    size_t run_count;
    struct saved_rows saved;
    struct undo_row *rows; /* the newest batch first */
    size_t row_count;
    struct handed_row *handed;
    size_t handed_count;
    int64_t withheld_rows;
    struct arena arena;
};

struct undo_subject *group_subject(const struct undo_group *group, size_t member);
void group_leave_alone(struct undo_group *group, size_t member, const char *format, ...)
    PRINTF_LIKE(3);

/* Gives the row a conflict, unless it has one: its table's name between those words. */
void group_note_conflict(struct undo_group *group, struct undo_row *row, const char *before,
                         const char *after);

/* What a store's error means for the group. */
enum group_end group_end_of(const struct error *err);

/* Rows of the same table and roles, with the rows that they were made from. */
struct row_sets {
    struct row_set *items;
    struct undo_row ***rows;
    size_t count;
};
struct row_sets group_due_rows(struct undo_group *group);
struct row_set group_set_of(struct undo_row *row);

/* Makes `name` the bytes that tell the row's table, and the image's values of that role. */
void group_name_row(struct buffer *name, const struct undo_row *row, const struct value *image,
                    enum column_role role);

/* The steps, in their order and each in a file of its name. */
bool group_open(struct undo_group *group, struct error *err);
enum group_end group_admit(struct undo_group *group, struct error *err);
enum group_end group_withhold(struct undo_group *group, struct error *err);
enum group_end group_merge(struct undo_group *group, struct error *err);
enum group_end group_compare(struct undo_group *group, struct error *err);
enum group_end group_follow(struct undo_group *group, struct error *err);
enum group_end group_link(struct undo_group *group, struct error *err);
enum group_end group_judge(struct undo_group *group, struct error *err);
enum group_end group_put_back(struct undo_group *group, struct error *err);
