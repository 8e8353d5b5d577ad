/* What is carried from one piece of a subject to the next, so that together they are counted as the
 * whole would have been. */
#pragma once

#include "core/ports/batch.h"

struct pieces {
    size_t subject;        /* its number among the candidates */
    int64_t rows_left;     /* to erase, by the last survey */
    struct tally retained; /* as the first survey found them */
    bool surveyed;
    struct bits counted; /* the targets whose evidence has the subject already */
};

/* After a survey. */
void pieces_begin(struct pieces *pieces, const struct batch *batch, const struct tally *found,
                  int64_t rows);

/* All retained rows count with the last piece, and none before. */
void pieces_place_retained(const struct pieces *pieces, const struct batch *batch, bool last,
                           struct tally *rows);

void pieces_note_erased(struct pieces *pieces, const struct tally *rows);
void pieces_free(struct pieces *pieces);
