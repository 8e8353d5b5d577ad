#include "adapters/redis/address.h"
#include "tests/unit/unit.h"

TEST(only_a_missing_port_is_the_default)
{
    static const char *const refused[] = {"redis://cache:", "redis://cache:/1",
                                          "redis://[::1]:", "redis://", "redis:///1"};
    SCOPED(arena) arena = {0};
    struct redis_address address;
    struct error err = {0};

    for (size_t i = 0; i < LENGTH(refused); i++)
        assert_false(redis_address_parse(refused[i], &arena, &address, &err));
    assert_true(redis_address_parse("redis://[::1]/2", &arena, &address, &err));
    assert_string_equal(address.host, "::1");
    assert_int_equal(address.port, 6379);
    assert_string_equal(address.database, "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_missing_port_is_the_default)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
