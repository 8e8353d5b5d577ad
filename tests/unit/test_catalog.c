#include "base/text.h"
#include "core/catalog/catalog.h"
#include "core/catalog/parts.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <string.h>

/* Catalogs below are written with ' for ". */
#define TRUTH "'truth': {'type': 'db', 'path': 't'}"
#define USER "'user': {'key': 'integer', 'keep': [9007199254740993], " TRUTH "}"
#define TEAM "'team': {'key': 'uuid', " TRUTH "}"
#define WHOLE(top, subjects, store)                                                        \
    "{'version': 1, 'ledger': {'type': 'db', 'path': 'l'}, " top " 'subjects': {" subjects \
    "}, 'stores': {'s': {'type': 'db', 'path': 's', " store "}}}"
#define TOP(top) WHOLE(top ",", USER, "'targets': []")
#define STORE(store) WHOLE("", USER, store)
#define TARGETS(targets) STORE("'targets': [" targets "]")
#define TWO_KINDS(targets) WHOLE("", USER "," TEAM, "'targets': [" targets "]")
#define KEYED(table, more) "{'table': '" table "', 'column': 'user_id'" more "}"
#define VIA(table, parent, more) \
    "{'table': '" table "', 'column': 'p', 'via': {'table': '" parent "', 'column': 'id'}" more "}"
#define RETAIN ", 'action': 'retain', 'reason': 'tax'"
#define UNLINK ", 'action': 'unlink'"

static bool no_store(const struct store_config *config, enum access access, struct store **store,
                     struct error *err)
{
    (void)config, (void)access, (void)store;
    return error_set(err, ERROR_PERMANENT, "never opened");
}

static bool no_truth(const struct subject_kind *kind, struct truth **truth, struct error *err)
{
    (void)kind, (void)truth;
    return error_set(err, ERROR_PERMANENT, "never opened");
}

static bool no_ledger(const struct settings *settings, enum access access, struct ledger **ledger,
                      struct error *err)
{
    (void)settings, (void)access, (void)ledger;
    return error_set(err, ERROR_PERMANENT, "never opened");
}

static const struct setting connection[] = {
    {.name = "path", .type = SETTING_PATH, .required = true},
    {.name = "token", .type = SETTING_SECRET},
    {0},
};
static const struct driver database = {.type = "db",
                                       .connection = connection,
                                       .has_tables = true,
                                       .restorable_ms = 1000,
                                       .open_store = no_store,
                                       .open_truth = no_truth,
                                       .open_ledger = no_ledger};
static const struct driver absent = {.type = "absent", .missing_library = "libabsent-dev"};
static const struct driver *const drivers[] = {&database, &absent, NULL};

static struct catalog catalog;
static struct error err;

static bool parses(const char *written)
{
    char *text = memory_check(strdup(written));

    for (char *at = text; *at; at++)
        *at = (char)(*at == '\'' ? '"' : *at);
    catalog_free(&catalog);
    err = (struct error){0};

    const bool parsed = catalog_parse(&catalog, text, strlen(text), "/etc/x", drivers, &err);
    free(text);
    return parsed;
}

static const struct target *targets_of(const char *text)
{
    if (!parses(text))
        fail_msg("%s", err.message);
    return catalog.stores[0].targets;
}

static void assert_refused(const char *text, const char *message)
{
    if (parses(text) || err.kind != ERROR_USAGE || !text_starts(err.message, message))
        fail_msg("expected \"%s\", got \"%s\"", message, err.message);
}

TEST(defaults_are_filled_in_and_paths_start_at_the_folder)
{
    assert_int_equal(targets_of(TARGETS(KEYED("a", "")))->action, ACTION_DELETE);
    assert_string_equal(catalog.job, "orphan-sweep");
    assert_int_equal(catalog.day_starts, 4 * 3600);
    assert_int_equal(catalog.page_size, 1000);
    assert_int_equal(catalog.kinds[0].guard.max_subjects, 1000);
    assert_true(catalog.kinds[0].guard.max_share == 0.1);
    assert_int_equal(settings_ms(&catalog.stores[0].settings, "timeout"), 30000);
    assert_int_equal(settings_integer(&catalog.kinds[0].truth, "retries"), 4);
    assert_string_equal(settings_text(&catalog.ledger, "path"), "/etc/x/l");
    assert_null(json_member(catalog.written, "job"));
}

TEST(a_kept_key_is_exact_to_64_bits)
{
    const struct key kept = {.type = KEY_INTEGER, .size = 8, .integer = 9007199254740993};
    const struct key rounded = {.type = KEY_INTEGER, .size = 8, .integer = 9007199254740992};

    targets_of(TARGETS(""));
    assert_true(key_set_find(&catalog.kinds[0].keep, &kept, NULL));
    assert_false(key_set_find(&catalog.kinds[0].keep, &rounded, NULL));
    assert_non_null(strstr(json_text(&catalog.arena, catalog.written), "9007199254740993"));
}

TEST(the_digest_ignores_layout_but_not_content)
{
    targets_of(TOP("'page_size': 5"));
    const struct hash_text first = catalog.digest;

    targets_of(TOP("\r\n\t'page_size'  :5"));
    assert_string_equal(catalog.digest.text, first.text);
    targets_of(TOP("'page_size': 6"));
    assert_string_not_equal(catalog.digest.text, first.text);
}

TEST(a_misspelt_or_repeated_setting_is_named_with_its_place)
{
    assert_refused(TARGETS(KEYED("a", "") "," KEYED("b", ", 'wher': 'x'")),
                   "stores.s.targets[1].wher: unknown setting");
    assert_true(text_starts(err.hint, "Did you mean \"where\"?"));
    assert_refused(TARGETS("{'tabel': 'a', 'column': 'c'}"), "stores.s.targets[0].tabel: unknown");
    assert_refused(TARGETS(KEYED("a", ", 'Where': 'x'")), "stores.s.targets[0].Where: unknown");
    assert_refused(TARGETS(KEYED("a", ", 'where': 'x', 'where': 'y'")),
                   "stores.s.targets[0].where: repeated setting");
    assert_refused(WHOLE("", USER "," USER, "'targets': []"), "subjects.user: repeated");
    assert_refused(STORE("'token': {'evn': 'X'}"), "stores.s.token.evn: unknown");
}

TEST(a_value_of_the_wrong_type_or_range_is_refused)
{
    static const char *const cases[][2] = {
        {"[]", "a catalog is one JSON object"},
        {" \n", "the catalog is empty"},
        {"{'version': 2, 'novelty': 1}", "version: this program reads version 1"},
        {"{'version': 1}", "\"ledger\" is missing"},
        {TOP("'page_size': 0"), "page_size: must be at least 1"},
        {TOP("'page_size': 1.5"), "page_size: must be a whole number"},
        {TOP("'page_size': '5'"), "page_size: must be a number"},
        {TOP("'page_size': 1e999"), "page_size: must be at most 1000000"},
        {TOP("'time_limit': '4 hours'"), "time_limit: must be a duration"},
        {TOP("'day_starts': '24:00'"), "day_starts: must be a time of day"},
        {TOP("'day_starts': ' 4:00'"), "day_starts: must be a time of day"},
        {TOP("'job': 'a\\nb'"), "job: a name must be one line"},
        {TOP("'notify': {}"), "notify: \"url\" is missing"},
        {TOP("'backups': [{'name': 'n', 'stores': ['z'], 'retention': '1d'}]"),
         "backups[0].stores: the catalog has no store \"z\""},
        {WHOLE("", "", "'targets': []"), "subjects: must not be empty"},
        {WHOLE("", "'u': {'key': 'guid', " TRUTH "}", "'targets': []"),
         "subjects.u.key: unknown value"},
        {WHOLE("", "'u': {'key': 'uuid', 'keep': ['bob'], " TRUTH "}", "'targets': []"),
         "subjects.u.keep[0]: not a key of type uuid"},
        {WHOLE("", "'u': {'key': 'text', 'guard': {'max_share': 10}, " TRUTH "}", "'targets': []"),
         "subjects.u.guard.max_share: must be at most 1"},
        {WHOLE("", "'u': {'key': 'text', 'truth': {'type': 'bd'}}", "'targets': []"),
         "subjects.u.truth.type: unknown type of truth"},
        {WHOLE("", USER, "'targets': []}, 't': {'type': 'absent'"),
         "stores.t.type: this build lacks"},
        {STORE("'token': ''"), "stores.s.token: must not be empty"},
        {STORE("'token': {'env': 'A', 'file': 'b'}"), "stores.s.token: must be a string, {"},
        {STORE("'vacuum': 'yes'"), "stores.s.vacuum: must be true or false"},
        {STORE("'after': 'select 1'"), "stores.s.after: must be a list of strings"},
        {STORE("'after': ['select 1', 'COMMIT']"), "stores.s.after[1]: this statement cannot"},
        {STORE("'ignore': [{'table': 'a'}]"), "stores.s.ignore[0]: \"reason\" is missing"},
        {TARGETS("'a'"), "stores.s.targets[0]: must be an object"},
        {TARGETS(KEYED("a", ", 'where': null")), "stores.s.targets[0].where: must be a string"},
        {TARGETS(KEYED("a", ", 'where': ' '")), "stores.s.targets[0].where: must not be empty"},
    };

    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

TEST(a_target_that_was_meant_to_keep_its_rows_does_not_delete_them)
{
    assert_refused(TARGETS(KEYED("a", ", 'set': {'x': null}")), "stores.s.targets[0].set: needs");
    assert_refused(TARGETS(KEYED("a", ", 'reason': 'tax'")),
                   "stores.s.targets[0].reason: these rows");
    assert_refused(TARGETS(KEYED("a", ", 'action': 'retian'")),
                   "stores.s.targets[0].action: unknown");
    assert_refused(TARGETS(KEYED("a", ", 'action': 'retain'")),
                   "stores.s.targets[0]: \"retain\" needs");
    assert_refused(TARGETS(KEYED("a", ", 'action': 'anonymize'")),
                   "stores.s.targets[0]: \"anonymize\"");
    assert_refused(TARGETS(KEYED("a", RETAIN) "," KEYED("a", "")), "stores.s.targets[1]: repeats");
}

#define SET(values) TARGETS(KEYED("a", ", 'action': 'anonymize', 'set': {" values "}"))

TEST(set_gives_the_key_only_a_value_that_is_never_an_orphan)
{
    assert_int_equal(targets_of(SET("'user_id': -1"))->assignments[0].value.integer, -1);
    assert_int_equal(targets_of(SET("'user_id': 9007199254740993, 'note': true"))->assignment_count,
                     2);
    assert_refused(SET("'USER_ID': '5'"), "stores.s.targets[0].set.USER_ID: this key could");
    assert_refused(SET("'x': []"), "stores.s.targets[0].set.x: must be a string");
}

TEST(two_kinds_share_a_column_only_under_different_conditions)
{
    assert_refused(TWO_KINDS(KEYED("a", "")), "stores.s.targets[0]: \"subject\" is missing");
    assert_refused(TWO_KINDS(KEYED("a", ", 'subject': 'usr'")), "stores.s.targets[0].subject: the");
    assert_refused(TWO_KINDS(KEYED("a", ", 'subject': 'user', 'where': 't = 1'") "," KEYED(
                       "a", ", 'subject': 'team'")),
                   "stores.s.targets[1]: targets[0] reads the same keys");
    assert_true(parses(TWO_KINDS(KEYED("a", ", 'subject': 'user', 'where': 't = 1'") "," KEYED(
        "a", ", 'subject': 'team', 'where': 't = 2'"))));
}

TEST(via_must_lead_to_a_key)
{
    assert_refused(TARGETS(KEYED("posts", "") "," VIA("b", "post", "")),
                   "stores.s.targets[1].via: table \"post\" has no target");
    assert_true(text_starts(err.hint, "Did you mean \"posts\"?"));
    assert_refused(TARGETS(VIA("a", "a", "")),
                   "stores.s.targets[0].via: table \"a\" has no target");
    assert_refused(TARGETS(KEYED("a", "") "," VIA("b", "a", "") "," VIA("a", "b", "")),
                   "stores.s.targets[1].via: a cycle");
    assert_refused(TARGETS(KEYED("a", RETAIN) "," VIA("b", "a", "")),
                   "stores.s.targets[1].via: the rows of \"a\" are retained");
    assert_refused(TARGETS(KEYED("a", "") "," VIA("A", "a", "")),
                   "stores.s.targets[1].table: targets[0] spells");
    assert_refused(
        TWO_KINDS(KEYED("a", ", 'subject': 'user'") "," VIA("b", "a", ", 'subject': 'team'")),
        "stores.s.targets[1].via: table \"a\" has no target of this subject");
}

TEST(a_child_follows_the_deletes_of_its_parent_or_else_the_updates)
{
    const struct target *t =
        targets_of(TARGETS(KEYED("a", "") ", {'table': 'a', 'column': 'editor'" UNLINK "}," VIA(
            "b", "a", "") "," VIA("c", "a", RETAIN) "," VIA("a", "a", "")));

    assert_true(target_follows(&t[2], &t[0]) && !target_follows(&t[2], &t[1]));
    assert_true(target_follows(&t[3], &t[0]) && target_follows(&t[3], &t[1]));
    assert_true(target_follows(&t[4], &t[4]) && target_follows(&t[2], &t[4]));
    assert_false(target_follows(&t[0], &t[4]) || target_follows(&t[2], &t[3]));

    t = targets_of(
        TARGETS(KEYED("a", UNLINK ", 'schema': 'x'") "," VIA("b", "a", ", 'schema': 'x'")));
    assert_true(target_follows(&t[1], &t[0]));
}

TEST(a_where_can_only_narrow)
{
    static const char *const fit[] = {"a = 0 OR b = 1",
                                      "a = 'it''s; -- (' AND \"b)\" > -1",
                                      "a::text = ANY (ARRAY['x', 'y'])",
                                      "tags @> '{\"a\": 1}' AND a #>> '{b}' ~ '\\d'",
                                      "a IN (SELECT b FROM c)",
                                      "[order] = 1"};
    static const char *const unfit[] = {"1=1) OR (1=1",
                                        "(a = 1",
                                        "a = 1; DELETE FROM b",
                                        "a = 1 --",
                                        "a /* ( */",
                                        "a = 'x",
                                        "a = $1",
                                        "a = ?",
                                        "a = :b",
                                        "a = @b",
                                        "a = @::b",
                                        "a = $$($$",
                                        "a = E'\\'' ) OR ( E'\\''",
                                        "[(] ) OR ( [)]",
                                        "['] ) OR ( [']",
                                        "`(` ) OR ( `)`"};

    for (size_t i = 0; i < LENGTH(fit); i++)
        if (sql_text_condition_flaw(fit[i]))
            fail_msg("refused %s", fit[i]);
    for (size_t i = 0; i < LENGTH(unfit); i++)
        if (!sql_text_condition_flaw(unfit[i]))
            fail_msg("accepted %s", unfit[i]);
    assert_refused(TARGETS(KEYED("a", ", 'where': '1) OR (1'")),
                   "stores.s.targets[0].where: it closes");
}

TEST(an_after_statement_stays_inside_the_transaction)
{
    assert_null(sql_text_statement_flaw("DELETE FROM ends WHERE a = ';'; -- why"));
    assert_null(sql_text_statement_flaw("DO $$ BEGIN PERFORM 1; END $$"));
    assert_non_null(sql_text_statement_flaw("/* x */ commit"));
    assert_non_null(sql_text_statement_flaw("DELETE FROM a; COMMIT"));
    assert_non_null(sql_text_statement_flaw("-- nothing"));
}

TEST(the_longest_retention_says_how_long_rows_can_be_restored)
{
    targets_of(TARGETS(""));
    assert_int_equal(catalog.stores[0].restorable_ms, 1000);
    targets_of(TOP("'backups': [{'name': 'a', 'retention': '9s'}, {'name': 'b', 'stores': ['s'], "
                   "'retention': '5s'}]"));
    assert_int_equal(catalog.stores[0].restorable_ms, 9000);
}

TEST(a_secret_is_read_late_and_without_its_line_break)
{
    const char *secret = NULL;

    targets_of(STORE("'token': {'env': 'TEST_CATALOG_TOKEN'}"));
    assert_false(catalog_try_secrets(&catalog, &err));
    assert_string_equal(err.message,
                        "stores.s.token: environment variable TEST_CATALOG_TOKEN: it is not set");
    setenv("TEST_CATALOG_TOKEN", " \r\n", 1);
    assert_false(catalog_try_secrets(&catalog, &err));
    setenv("TEST_CATALOG_TOKEN", "a\r\nb", 1);
    assert_false(catalog_try_secrets(&catalog, &err));
    setenv("TEST_CATALOG_TOKEN", "sesame\r\n", 1);
    assert_true(
        settings_secret(&catalog.stores[0].settings, "token", &catalog.arena, &secret, &err));
    assert_string_equal(secret, "sesame");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_filled_in_and_paths_start_at_the_folder),
        cmocka_unit_test(a_kept_key_is_exact_to_64_bits),
        cmocka_unit_test(the_digest_ignores_layout_but_not_content),
        cmocka_unit_test(a_misspelt_or_repeated_setting_is_named_with_its_place),
        cmocka_unit_test(a_value_of_the_wrong_type_or_range_is_refused),
        cmocka_unit_test(a_target_that_was_meant_to_keep_its_rows_does_not_delete_them),
        cmocka_unit_test(set_gives_the_key_only_a_value_that_is_never_an_orphan),
        cmocka_unit_test(two_kinds_share_a_column_only_under_different_conditions),
        cmocka_unit_test(via_must_lead_to_a_key),
        cmocka_unit_test(a_child_follows_the_deletes_of_its_parent_or_else_the_updates),
        cmocka_unit_test(a_where_can_only_narrow),
        cmocka_unit_test(an_after_statement_stays_inside_the_transaction),
        cmocka_unit_test(the_longest_retention_says_how_long_rows_can_be_restored),
        cmocka_unit_test(a_secret_is_read_late_and_without_its_line_break),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
