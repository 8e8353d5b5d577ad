#include "base/thread.h"

#include "base/memory.h"

pthread_t thread_start(void *(*work)(void *argument), void *argument)
{
    pthread_t thread;

    memory_check(pthread_create(&thread, NULL, work, argument) == 0 ? &thread : NULL);
    return thread;
}
