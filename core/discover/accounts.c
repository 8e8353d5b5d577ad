/* Which table lists the accounts, by its name, its columns and what refers to it. */
#include "base/text.h"
#include "core/discover/coverage.h"
#include "core/discover/names.h"

#include <string.h>

struct accounts_guess {
    const struct table *table;
    bool is_user; /* by its name */
    size_t references;
    int login_columns;
};

static bool has_column(const struct table *table, bool (*fits)(const char *), struct arena *arena)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (fits(name_words(table->columns[i].name, arena)))
            return true;
    return false;
}

static bool is_login_name(const char *words)
{
    return name_is_address(words) || text_equal(words, "username");
}

static bool is_password(const char *words)
{
    return strstr(words, "pass") != NULL;
}

static bool has_login(const struct table *table, struct arena *arena)
{
    return has_column(table, is_login_name, arena) && has_column(table, is_password, arena);
}

static bool could_list_accounts(const struct table *table, const char *word, struct arena *arena)
{
    static const char *const likely[] = {"user",   "profile", "account", "customer",
                                         "member", "person",  NULL};

    return !table->derived
           && (text_index(likely, word) >= 0
               || (!table->view
                   && (has_login(table, arena) || text_equal(strrchr(word, '_'), "_user"))));
}

static bool refers_to(const struct table *table, const struct table *parent, const char *word,
                      struct arena *arena)
{
    for (size_t i = 0; i < table->foreign_key_count; i++)
        if (table->foreign_keys[i].parent == parent)
            return true;
    for (size_t i = 0; table != parent && !table->foreign_key_count && i < table->column_count; i++)
        if (text_equal(name_referent(table->columns[i].name, arena), word))
            return true;
    return false;
}

/* The table to which its primary key refers, as a profile's does to the login; or NULL. */
static const struct table *extended_table(const struct schema *schema, const struct table *table)
{
    for (const struct foreign_key *key = table->foreign_keys;
         key < table->foreign_keys + table->foreign_key_count; key++)
        if (key->parent && key->parent != table && key->column_count == 1
            && schema_column(schema, table, key->columns[0])->primary == 1)
            return key->parent;
    return NULL;
}

static bool is_likelier(const struct schema *schema, const struct accounts_guess *a,
                        const struct accounts_guess *b)
{
    if (extended_table(schema, a->table) == b->table
        || extended_table(schema, b->table) == a->table)
        return extended_table(schema, b->table) == a->table;
    if (a->login_columns != b->login_columns && text_equal(a->table->name, b->table->name))
        return a->login_columns > b->login_columns;
    /* A user's table is the likelier unless another has far more that hangs from it. */
    const size_t weight_a = a->is_user ? 2 * a->references + 1 : a->references;
    const size_t weight_b = b->is_user ? 2 * b->references + 1 : b->references;
    return weight_a != weight_b ? weight_a > weight_b : a->table->visible && !b->table->visible;
}

static size_t find_guesses(const struct schema *schema, const char *schema_name,
                           struct values templates, struct arena *arena,
                           struct accounts_guess **guesses)
{
    size_t count = 0;

    for (const struct table *table = schema->tables; table < schema->tables + schema->table_count;
         table++) {
        const char *word = name_subject_of(table->name, arena);
        struct accounts_guess guess = {
            table,
            name_ends_with(word, "user") && (text_equal(word, "user") || has_login(table, arena)),
            0, has_column(table, is_login_name, arena) + has_column(table, is_password, arena)};
        SCOPED(arena) scratch = {0};

        if ((schema_name && !text_equal(table->schema, schema_name))
            || !could_list_accounts(table, word, arena) || coverage_template_for(templates, table))
            continue;
        for (size_t i = 0; i < schema->table_count; i++)
            guess.references += refers_to(&schema->tables[i], table, word, &scratch);
        *ARENA_PUSH(arena, *guesses, count) = guess;
    }
    return count;
}

/* A rival that refers to a table of users, and not by its own key, is plainly its child. */
static const char *name_rivals(const struct schema *schema, const struct accounts_guess *guesses,
                               size_t count, const struct accounts_guess *best, struct arena *arena)
{
    struct buffer rivals = {0};

    for (const struct accounts_guess *other = guesses; other < guesses + count; other++) {
        const bool child = best->is_user && refers_to(other->table, best->table, "user", arena)
                           && !(other->is_user && extended_table(schema, other->table));

        if (other != best && !child && !other->table->view
            && (other->references || other->is_user || !best->is_user))
            buffer_join(&rivals, ", ",
                        arena_printf(arena, "\"%s\" (%zu)", schema_label(other->table, arena),
                                     other->references));
    }
    if (!rivals.size)
        return NULL;
    return arena_printf(arena,
                        "Is \"%s\" the list of living accounts? %zu tables refer to it, but it "
                        "could also be %s. If so, run init again with --table.",
                        schema_label(best->table, arena), best->references,
                        buffer_finish(&rivals, arena));
}

const struct table *coverage_find_accounts(const struct schema *schema, const char *schema_name,
                                           const struct table *named, struct values templates,
                                           struct arena *arena, const char **question)
{
    struct accounts_guess *guesses = NULL;
    const size_t count = named ? 0 : find_guesses(schema, schema_name, templates, arena, &guesses);
    const struct accounts_guess *best = guesses;

    for (size_t i = 1; i < count; i++)
        best = is_likelier(schema, &guesses[i], best) ? &guesses[i] : best;
    *question = count ? name_rivals(schema, guesses, count, best, arena) : NULL;
    const struct table *table = count ? best->table : named;
    const struct table *real = table ? extended_table(schema, table) : NULL;
    if (real)
        *question = arena_printf(
            arena,
            "Is \"%s\" the list of living accounts? Its key refers to \"%s\", where an account may "
            "exist without it. If so, run init again with --schema and --table.",
            schema_label(table, arena), schema_label(real, arena));
    return table;
}
