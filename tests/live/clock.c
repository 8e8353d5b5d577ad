/* Preloaded into the program, this puts its steady clocks ahead: by a millisecond for each byte of
 * the files WAITED and FROZEN. Unlike libfaketime, it moves the two clocks apart. */
#define _GNU_SOURCE // NOLINT

#include <stdbool.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    const int failed = (int)syscall(SYS_clock_gettime, clock_id, tp);
    const char *path = getenv(clock_id == CLOCK_BOOTTIME ? "FROZEN" : "WAITED");
    /* Recent versions of libcurl read the raw one. */
    const bool steady = clock_id == CLOCK_MONOTONIC || clock_id == CLOCK_MONOTONIC_RAW
                        || clock_id == CLOCK_BOOTTIME;
    struct stat file;

    if (failed || !steady || !path || stat(path, &file) != 0)
        return failed;
    const long long nanoseconds = tp->tv_nsec + file.st_size * 1000000LL;
    tp->tv_sec += nanoseconds / 1000000000;
    tp->tv_nsec = nanoseconds % 1000000000;
    return 0;
}
