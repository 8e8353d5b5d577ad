/* What the libFuzzer targets share. Each holds a property besides not crashing. */
#pragma once

#include "base/arena.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input with a NUL after it, in a block of just that size so that an overrun shows. */
static inline char *fuzz_text(const uint8_t *data, size_t size)
{
    return memcpy(memory_zeroed(size + 1, 1), data, size);
}
