#include "core/erase/decide.h"
#include "tests/unit/unit.h"

enum { IN_BATCH = 7, ORPHAN = 8, LIVING = 9 };
enum { AUTHOR, POST, TARGETS };

static const struct subject_kind user = {.name = "user", .key_type = KEY_INTEGER};
static struct catalog catalog;
static const struct store_config store;
static struct target targets[TARGETS] = {
    {.store = &store, .index = AUTHOR, .kind = &user, .name = "replies", .column = "author"},
    {.store = &store,
     .index = POST,
     .kind = &user,
     .name = "replies",
     .column = "post",
     .via_table = "posts",
     .settings.place = "targets[1]"},
};
static const struct store_config store = {
    .catalog = &catalog, .name = "main", .targets = targets, .target_count = TARGETS};
static const struct table replies = {.name = "replies"};
static const struct column id = {.name = "id"};
static struct table_target found[TARGETS] = {
    {.target = &targets[AUTHOR], .table = &replies},
    {.target = &targets[POST], .table = &replies, .via_column = &id},
};

static bool find_orphan(void *context, const struct subject *subject, size_t *number)
{
    (void)context;
    *number = 0;
    return subject->key.integer == ORPHAN;
}

/* The fate of a subject under whose post someone has replied. */
static enum fate fate_with(struct value author, enum fate orphans_fate, size_t *counted_for)
{
    const struct subject subject = {
        &user, {.type = KEY_INTEGER, .size = sizeof(int64_t), .integer = IN_BATCH}};
    const struct mention mentions[] = {{&found[AUTHOR], author.type != VALUE_NULL,
                                        value_as_integer(author) == IN_BATCH, 0, author},
                                       {&found[POST], true, true, 0, value_integer(1)}};
    unsigned char fate = (unsigned char)orphans_fate;
    struct arena arena = {0};
    struct batch batch;
    struct batch_findings findings = {
        .batch = &batch,
        .targets = &(struct table_targets){.items = found, .count = TARGETS},
        .candidates = &(struct candidates){.count = 1, .find = find_orphan, .fates = &fate},
        .arena = &arena};

    batch_init(&batch, &store, &subject, 1, NULL);
    decide_row(&findings, &(struct row_facts){.relation = ROW_MATCHED,
                                              .table = &replies,
                                              .rows = 1,
                                              .mentions = mentions,
                                              .mention_count = TARGETS});
    const enum fate decided = decide_subjects(&findings)[0];
    assert_true(findings.rows.count <= 1);
    *counted_for = findings.rows.count ? findings.rows.items[0].target : TARGETS;
    tally_free(&findings.rows);
    batch_free(&batch);
    arena_free(&arena);
    return decided;
}

TEST(a_row_of_the_subject_or_of_nobody_goes_and_counts_once)
{
    size_t target = 0;

    assert_int_equal(fate_with(value_integer(IN_BATCH), FATE_UNDECIDED, &target), FATE_ERASE);
    assert_int_equal(target, AUTHOR);
    assert_int_equal(fate_with(value_text(NULL), FATE_UNDECIDED, &target), FATE_ERASE);
    assert_int_equal(target, POST);
}

TEST(a_living_or_malformed_author_holds_the_subject)
{
    size_t target = 0;

    assert_int_equal(fate_with(value_integer(LIVING), FATE_UNDECIDED, &target), FATE_HELD);
    assert_int_equal(fate_with(value_text("ann"), FATE_UNDECIDED, &target), FATE_HELD);
}

TEST(the_course_follows_the_fate_of_an_orphan_who_is_needed)
{
    static const struct {
        enum fate other;
        enum fate decided;
    } cases[] = {{FATE_UNDECIDED, FATE_UNDECIDED},
                 {FATE_ALIVE, FATE_HELD},
                 {FATE_HELD, FATE_HELD},
                 {FATE_SET_ASIDE, FATE_SET_ASIDE},
                 {FATE_COUNTED, FATE_ERASE},
                 {FATE_REMAINS, FATE_HELD},
                 {FATE_GONE, FATE_HELD}};
    size_t target = 0;

    for (size_t i = 0; i < LENGTH(cases); i++) {
        assert_int_equal(fate_with(value_integer(ORPHAN), cases[i].other, &target),
                         cases[i].decided);
        assert_int_equal(target, cases[i].other == FATE_COUNTED ? TARGETS : POST);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_row_of_the_subject_or_of_nobody_goes_and_counts_once),
        cmocka_unit_test(a_living_or_malformed_author_holds_the_subject),
        cmocka_unit_test(the_course_follows_the_fate_of_an_orphan_who_is_needed),
    };
    /* A hold quotes its target as it was written. */
    cJSON *written = cJSON_Parse("{\"stores\": {\"main\": {\"targets\": [{}, {}]}}}");

    catalog.written = written;
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    cJSON_Delete(written);
    return failed;
}
