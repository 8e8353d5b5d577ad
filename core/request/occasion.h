/* On whose account requests are carried out. */
#pragma once

enum occasion {
    OCCASION_CALL, /* of `erase`, which no pause stops */
    OCCASION_NIGHT,
    OCCASION_BETWEEN_NIGHTS, /* it may come every minute, so a short outage fails no request */
};
