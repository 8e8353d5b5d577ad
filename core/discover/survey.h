/* One survey of a store, private to this folder: the columns that hold keys, what happens to their
 * rows, the children of the tables that lose rows here or in another store, and last what would
 * stay. */
#pragma once

#include "core/discover/coverage.h"

enum link_basis {
    LINK_NONE,
    LINK_FOREIGN_KEY,
    LINK_PART, /* of a foreign key, and too little to find the parent's row */
    LINK_NAME,
    LINK_END_OF_NAME,
};

struct column_facts {
    const struct column *column;
    struct table_facts *table;
    const char *words;
    const char *referent;
    bool bare; /* its name is a person's, but not an id's */
    bool examined;
    bool is_truth;
    bool followed;                          /* by a target of another store */
    bool listed;                            /* a target, ignored or proposed */
    bool listed_whole;                      /* by the catalog, and not only at some path */
    struct values paths;                    /* those that the catalog lists */
    const struct subject_kind *holds;       /* if every row's value is a key of this kind */
    const struct subject_kind *accounts_of; /* the id of a table named like the kind */

    /* The column whose values it repeats. */
    enum link_basis link;
    struct column_facts *parent;
    enum reaction on_delete;
    const struct table_facts *rival; /* no link, but its name fits this table's ids too */

    /* The same in another store. */
    const struct source *source;
    struct overlap overlap;

    /* The column beside it that says which table a row's id belongs to. */
    const struct column *discriminator;
    struct values types; /* a sample of that column */

    /* What its sample has shown. */
    struct values sample; /* kept of ids and of keys, unless they are integers */
    bool has_addresses;
    bool has_file_names;
    bool has_children;
    bool assigned; /* by some target's `set` */
};

struct table_facts {
    const struct table *table;
    const char *written_schema; /* these two as the catalog spells them, if it does */
    const char *written_name;
    const char *singular;
    struct column_facts *columns;
    struct column_facts *id; /* its primary key, if that is one column */
    bool skipped;
    bool unreadable;
    bool protected;  /* a truth, or retained: no proposal may delete from it */
    bool loses_rows; /* some target deletes from it */
    bool owned;      /* some target deletes its rows by their own key */
    bool shared;     /* rows that have owners of their own depend on its rows */
    bool tentative;  /* it loses rows only by proposals that are no gaps */
    bool keeps_rows; /* some target only updates them, by their key */
    bool has_children;
    bool lists_people; /* some column holds a list of keys */
    bool scrubbed;     /* it is the truth's, and a target by its key */
    bool looked_up;
    bool behind_truth; /* a view or a gateway that is the truth seems to show its rows */
    const struct subject_kind *truth_of;
    const struct store_config *home; /* has a target that deletes, scrubs or looks up its rows */
    struct table_facts **followed;   /* by its `via` targets */
    size_t followed_count;
    size_t visit;
};

/* What a schema may call a kind. */
struct kind_words {
    const char *kind;
    const char *table; /* after its truth */
};

struct survey {
    const struct store_config *config;
    const struct schema *schema;
    struct store *store; /* NULL if no value may be read */
    const struct sampler *sampler;
    struct coverage *coverage;
    struct kind_words *kind_words;
    struct table_facts *tables;
    struct proposals proposals;
    bool plain_only;      /* the store has none of the settings that need SQL */
    int64_t ghost;        /* the application's own stand-in for a former user, or 0 */
    bool ghost_has_a_row; /* a foreign key accepts it */
    const struct table_facts *own_accounts; /* an instance's table that is named like the truth's */
    size_t visits;
    struct arena *arena;
};

/* Reads the schema and the catalog into `tables`. */
void facts_gather(struct survey *survey);

/* Whether the words name the kind, or its truth's table. */
bool facts_name_kind(const struct survey *survey, const char *words,
                     const struct subject_kind *kind);

/* Whether they name the kind, end with its name, or name a person's role. */
bool facts_name_person(const struct survey *survey, const char *words,
                       const struct subject_kind *kind);

/* Whether a column of the table is named as an id of what the words name. */
bool facts_refers_to(const struct table_facts *table, const char *words);

/* The table that the singular words name, or NULL. */
struct table_facts *facts_table_named(const struct survey *survey, const char *words);
bool facts_is_text(const struct column_facts *facts);
struct column_name facts_name(const struct column_facts *facts);
struct column_facts *facts_find(const struct survey *survey, const struct column_name *name);

/* Adds a proposal for the column, and lists it. It lasts until the next one. */
struct proposal *survey_propose(struct survey *survey, struct column_facts *facts,
                                enum advice advice, const char *format, ...) PRINTF_LIKE(4);

/* Adds a sentence to the proposal's question. */
void survey_ask(const struct survey *survey, struct proposal *proposal, const char *format, ...)
    PRINTF_LIKE(3);
void survey_assign(const struct survey *survey, struct proposal *proposal,
                   struct assignment assignment);
struct column_facts *survey_facts(const struct survey *survey, const struct proposal *proposal);

/* At least half of the sample is alive. */
bool counts_mostly_living(const struct sample_counts *counts);
const char *counts_tell(const struct sample_counts *counts, const struct subject_kind *kind,
                        struct arena *arena);

/* These give nothing if no value may be read. */
bool survey_read(struct survey *survey, struct table_facts *table, const struct column *column,
                 size_t limit, struct arena *arena, struct values *values, struct error *err);
bool survey_sample(struct survey *survey, struct table_facts *table, const struct column *column,
                   struct arena *arena, struct values *values, struct error *err);
bool survey_count(const struct survey *survey, const struct subject_kind *kind,
                  struct values sample, struct sample_counts *counts, struct error *err);

/* The condition that the column's discriminator has this value. */
const char *survey_where(const struct survey *survey, const struct column_facts *facts,
                         const char *value);

/* Asks about each proposed key column whose sample also holds another table's ids. */
void rivals_ask(struct survey *survey);

/* Whether the type column's value names the kind. "Admin::User" may name another table. */
bool rivals_type_is_kind(const struct survey *survey, const char *type,
                         const struct subject_kind *kind);

/* The table that the words name among those with a prefix of this table's name; or NULL. */
struct table_facts *rivals_sibling(const struct survey *survey, const struct table_facts *table,
                                   const char *words);

bool keys_propose(struct survey *survey, struct error *err);

/* Decides what the proposed key targets do to their rows. */
void actions_choose(struct survey *survey);

/* Without any, a row only links two things, and means nothing once one of them has gone. */
bool actions_has_content(const struct table_facts *table);
void children_propose(struct survey *survey);

/* Whether some column holds keys; and whether the row belongs to someone, or to something, apart
 * from this column's parent. */
bool children_have_owner(const struct table_facts *table);
bool children_stand_alone(const struct column_facts *child);

/* The first gives columns their `source` of ids, before the keys are sought. */
bool followers_find_ids(struct survey *survey, struct error *err);
bool followers_propose(struct survey *survey, struct error *err);

/* The column that has the account's key, if a deleted account's row stays in the table. */
const struct column_facts *sources_staying_key(const struct table_facts *table);
struct source sources_describe(const struct survey *survey, const struct column_facts *facts,
                               enum source_role role);
void sources_gather(struct survey *survey);

/* Reads its sample, once. That stays empty if its store cannot be read. */
void sources_sample(struct coverage *coverage, struct source *source);

/* Asks about the rows of other people that the proposed children would take. */
void others_ask(struct survey *survey);

/* Looks into a sample of a column that holds no key as a whole: for keys inside JSON, arrays and
 * text, and for addresses and file names. */
bool contents_examine(struct survey *survey, struct column_facts *facts, struct values sample,
                      struct arena *scratch, struct error *err);

/* Proposes the scrub of a soft-deleted account's row, and names the rest of what would stay. */
bool leftovers_find(struct survey *survey, struct error *err);
