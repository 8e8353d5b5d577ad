#pragma once

#include <pthread.h>

/* Being unable to start a thread ends the process, like running out of memory. */
pthread_t thread_start(void *(*work)(void *argument), void *argument);
