/* One kind's keys on their way from the walkers to the askers. Each key is asked about once,
 * however many targets hold it. Any thread may call these, but key_queue_finish(). */
#pragma once

#include "core/absence/absence.h"
#include "core/run/run.h"

struct key_queue {
    struct run *run;
    struct kind_run *kind;
    struct absence_checker *checker; /* NULL in a replay, which asks the tombstones */
    size_t memory_limit;

    pthread_mutex_t mutex;
    pthread_cond_t changed;
    unsigned char *presences; /* by key */
    size_t capacity;
    size_t handed_out; /* to the askers */
    size_t answered;
    size_t unusual_bytes;
    struct target_run **retired; /* walked, and still with their living keys */
    size_t retired_count;
    size_t retired_capacity;
    size_t retired_bytes;
    bool draining; /* the askers should not wait for a full request */
    bool closed;
};

void key_queue_init(struct key_queue *queue, struct run *run, struct kind_run *kind);
void key_queue_free(struct key_queue *queue);

/* False if the kind has failed, and its targets need no more walking. */
bool key_queue_add(struct key_queue *queue, const struct target *target, struct target_run *found,
                   struct values page);

/* For a target of an instance, once it is walked. From time to time those keep only their absent
 * keys, so that memory does not grow with the instances. */
void key_queue_retire(struct key_queue *queue, struct target_run *found);

/* An asker's thread. It ends when the queue is closed and answered, or has failed. */
void *key_queue_ask(void *argument);
void key_queue_close(struct key_queue *queue);

/* After all threads have ended: leaves only the absent keys. */
void key_queue_finish(struct key_queue *queue);

/* Drops all keys but the absent ones, and renumbers those. The caller has the mutex, and every key
 * has its answer. */
void key_queue_compact(struct key_queue *queue);

/* Under the same conditions: does so for just the retired targets, whose keys keep their numbers.
 */
void key_queue_sift_retired(struct key_queue *queue);
