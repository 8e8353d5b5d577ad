/* What the words of D1's errors mean. They may quote a row, so they are never passed on whole. */
#pragma once

#include "core/ports/store.h"

enum d1_strain {
    STRAIN_NONE,
    STRAIN_RESET,    /* the call passed a limit on processor time, memory or time */
    STRAIN_OVERLOAD, /* all calls together were too much */
};

struct d1_failure {
    enum setback setback;
    enum d1_strain strain;
    bool rolled_back; /* it certainly changed nothing */
    bool unexplained;
};

/* Sets `err`. `strained` if the error's code says that D1 ran out of something. */
struct d1_failure d1_explain(const char *words, bool strained, struct error *err);
