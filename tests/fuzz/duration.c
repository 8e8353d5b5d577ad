/* A duration is never negative, and reads the same in milliseconds. */
#include "base/clock.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    char written[32];
    int64_t ms = 0;
    int64_t again = 0;

    if (clock_parse_duration(text, &ms)) {
        snprintf(written, sizeof written, "%lldms", (long long)ms);
        REQUIRE(ms >= 0 && clock_parse_duration(written, &again) && again == ms);
    }
    free(text);
    return 0;
}
