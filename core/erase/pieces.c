#include "core/erase/pieces.h"

void pieces_begin(struct pieces *pieces, const struct batch *batch, const struct tally *found,
                  int64_t rows)
{
    for (size_t i = 0; !pieces->surveyed && i < found->count; i++)
        if (!target_erases(&batch->config->targets[found->items[i].target]))
            tally_push(&pieces->retained, found->items[i]);
    pieces->surveyed = true;
    pieces->rows_left = rows;
}

void pieces_place_retained(const struct pieces *pieces, const struct batch *batch, bool last,
                           struct tally *rows)
{
    size_t count = 0;

    for (size_t i = 0; i < rows->count; i++)
        if (target_erases(&batch->config->targets[rows->items[i].target]))
            rows->items[count++] = rows->items[i];
    rows->count = count;
    for (size_t i = 0; last && i < pieces->retained.count; i++)
        tally_push(rows, pieces->retained.items[i]);
}

void pieces_note_erased(struct pieces *pieces, const struct tally *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        pieces->rows_left -= rows->items[i].rows;
        bits_add(&pieces->counted, rows->items[i].target);
    }
}

void pieces_free(struct pieces *pieces)
{
    tally_free(&pieces->retained);
    bits_free(&pieces->counted);
}
