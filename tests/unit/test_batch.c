#include "core/ports/batch.h"
#include "tests/unit/unit.h"

static const struct subject_kind user = {.name = "user", .number = 0, .key_type = KEY_INTEGER};
static const struct subject_kind team = {.name = "team", .number = 1, .key_type = KEY_INTEGER};

enum { POSTS, LIKES, BOARDS, REPLIES, TARGETS };
static struct target targets[TARGETS] = {
    {.index = POSTS, .kind = &user},
    {.index = LIKES, .kind = &user},
    {.index = BOARDS, .kind = &team},
    {.index = REPLIES, .kind = &user, .via_table = "posts"},
};
static const struct store_config store = {.targets = targets, .target_count = TARGETS};

static const struct subject subjects[] = {
    {&user, {.type = KEY_INTEGER, .size = sizeof(int64_t), .integer = 7}},
    {&user, {.type = KEY_INTEGER, .size = sizeof(int64_t), .integer = 8}},
    {&team, {.type = KEY_INTEGER, .size = sizeof(int64_t), .integer = 7}},
};

TEST(a_stored_value_names_a_subject_of_its_own_kind_only)
{
    struct batch batch;
    size_t place = 0;

    batch_init(&batch, &store, subjects, LENGTH(subjects), NULL);
    assert_true(batch_find(&batch, &user, value_text("008"), &place));
    assert_int_equal(place, 1);
    assert_true(batch_find(&batch, &team, value_integer(7), &place));
    assert_int_equal(place, 2);
    assert_false(batch_find(&batch, &team, value_integer(8), &place));
    assert_false(batch_find(&batch, &user, value_text(NULL), &place));
    batch_free(&batch);
}

TEST(without_habits_every_usual_form_is_tried)
{
    struct batch batch;

    batch_init(&batch, &store, subjects, LENGTH(subjects), NULL);
    assert_int_equal(batch.spellings[POSTS].count, 4);
    assert_ptr_equal(batch.spellings[POSTS].items, batch.spellings[LIKES].items);
    assert_int_equal(batch.spellings[BOARDS].count, 2);
    assert_int_equal(batch.spellings[BOARDS].items[0].subject, 2);
    assert_int_equal(batch.spellings[REPLIES].count, 0);
    batch_free(&batch);
}

TEST(an_unusual_spelling_is_matched_only_for_a_subject_of_the_batch)
{
    struct value unusual[] = {value_text("009"), value_text("008")};
    const struct spelling_hints hints[TARGETS] = {
        [POSTS] = {FORM_BIT(FORM_NUMBER), {unusual, LENGTH(unusual)}},
        [LIKES] = {.forms = FORM_BIT(FORM_NUMBER)},
    };
    struct batch batch;

    batch_init(&batch, &store, subjects, LENGTH(subjects), hints);
    assert_int_equal(batch.spellings[POSTS].count, 3);
    assert_string_equal(batch.spellings[POSTS].items[2].value.bytes, "008");
    assert_int_equal(batch.spellings[POSTS].items[2].subject, 1);
    assert_int_equal(batch.spellings[LIKES].count, 2);
    batch_free(&batch);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stored_value_names_a_subject_of_its_own_kind_only),
        cmocka_unit_test(without_habits_every_usual_form_is_tried),
        cmocka_unit_test(an_unusual_spelling_is_matched_only_for_a_subject_of_the_batch),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
