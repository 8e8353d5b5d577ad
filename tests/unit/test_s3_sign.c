/* The inputs and signatures are those of the examples in Amazon's S3 API reference. */
#include "adapters/s3/sign.h"
#include "tests/unit/unit.h"

#include <string.h>

enum { MAY_24_2013 = 1369353600 };

static const struct s3_signer example = {"us-east-1", "AKIAIOSFODNN7EXAMPLE",
                                         "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", NULL};

static const char *authorization(const struct s3_signer *signer, struct s3_message message,
                                 struct arena *arena)
{
    static const char *const none[] = {NULL};

    message.host = "examplebucket.s3.amazonaws.com";
    message.instant = MAY_24_2013;
    message.headers = message.headers ? message.headers : none;
    const char *const *line = s3_sign(signer, &message, arena);
    while (line[1])
        line++;
    return *line;
}

static void expect_signature(struct s3_message message, const char *signature)
{
    SCOPED(arena) arena = {0};

    assert_string_equal(strrchr(authorization(&example, message, &arena), '=') + 1, signature);
}

TEST(reading_part_of_an_object)
{
    static const char *const headers[] = {"range:bytes=0-9", NULL};
    SCOPED(arena) arena = {0};

    assert_string_equal(
        authorization(&example,
                      (struct s3_message){"GET", .target = "/test.txt", .headers = headers},
                      &arena),
        "authorization:AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/"
        "aws4_request, SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
        "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
}

TEST(a_body_and_an_encoded_name)
{
    static const char *const headers[] = {"x-amz-storage-class:REDUCED_REDUNDANCY",
                                          "date:Fri, 24 May 2013 00:00:00 GMT", NULL};

    expect_signature((struct s3_message){"PUT", .target = "/test%24file.text", .headers = headers,
                                         .body = "Welcome to Amazon S3."},
                     "98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd");
}

TEST(a_parameter_without_a_value)
{
    expect_signature((struct s3_message){"GET", .target = "/?lifecycle="},
                     "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543");
}

TEST(a_listing)
{
    expect_signature((struct s3_message){"GET", .target = "/?max-keys=2&prefix=J"},
                     "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

TEST(a_session_token_is_signed_and_names_sort_before_longer_ones)
{
    static const char *const headers[] = {"x-amz-date-b:1", NULL};
    struct s3_signer signer = example;
    SCOPED(arena) arena = {0};

    signer.session_token = "token";
    assert_non_null(
        strstr(authorization(&signer, (struct s3_message){"GET", .target = "/", .headers = headers},
                             &arena),
               "=host;x-amz-content-sha256;x-amz-date;x-amz-date-b;x-amz-security-token,"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_part_of_an_object),
        cmocka_unit_test(a_body_and_an_encoded_name),
        cmocka_unit_test(a_parameter_without_a_value),
        cmocka_unit_test(a_listing),
        cmocka_unit_test(a_session_token_is_signed_and_names_sort_before_longer_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
