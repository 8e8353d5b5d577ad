#include "core/run/subject_sets.h"

#include <stdlib.h>

enum { PAGE_HASHES = 5000 };

struct page {
    size_t next;
    size_t count;
    struct hash hashes[PAGE_HASHES];
    size_t numbers[PAGE_HASHES];
    int64_t since[PAGE_HASHES];
};

static bool next_page(struct marking marking, const struct bits *chosen, struct page *page)
{
    for (page->count = 0; page->count < PAGE_HASHES && page->next < marking.kind->keys.count;
         page->next++) {
        if (bits_has(chosen, page->next)) {
            const struct subject subject = run_subject(marking.kind, page->next);

            page->numbers[page->count] = page->next;
            page->hashes[page->count++] = session_hash(marking.session, &subject);
        }
    }
    return page->count > 0;
}

bool marks_count(struct marking marking, int64_t *count, struct error *err)
{
    struct ledger *ledger = marking.session->ledger;

    return ledger->operations->mark_count(ledger, marking.scope, count, err);
}

bool marks_find(struct marking marking, const struct bits *chosen, int64_t by, struct bits *marked,
                struct error *err)
{
    struct ledger *ledger = marking.session->ledger;
    struct page *page = memory_zeroed(1, sizeof *page);
    int64_t count = 0;
    bool ok = !chosen->size || marks_count(marking, &count, err);

    while (ok && count && next_page(marking, chosen, page)) {
        ok = ledger->operations->marked(
            ledger, marking.scope, (struct hashes){page->hashes, page->count}, page->since, err);
        for (size_t i = 0; ok && i < page->count; i++)
            if (page->since[i] && page->since[i] <= by)
                bits_add(marked, page->numbers[i]);
    }
    free(page);
    return ok;
}

static bool change_marks(struct marking marking, const struct bits *chosen, bool add, int64_t at,
                         struct error *err)
{
    struct page *page = memory_zeroed(1, sizeof *page);
    bool ok = true;

    while (ok && next_page(marking, chosen, page)) {
        struct mark_change change = {.scope = marking.scope, .at = at};

        *(add ? &change.add : &change.remove) = (struct hashes){page->hashes, page->count};
        ok = session_write(marking.session, (struct ledger_change){.marks = &change}, err);
    }
    free(page);
    return ok;
}

bool marks_add(struct marking marking, const struct bits *chosen, struct error *err)
{
    return marks_add_at(marking, chosen, marking.session->started, err);
}

bool marks_add_at(struct marking marking, const struct bits *chosen, int64_t at, struct error *err)
{
    return change_marks(marking, chosen, true, at, err);
}

bool marks_remove(struct marking marking, const struct bits *chosen, struct error *err)
{
    return change_marks(marking, chosen, false, 0, err);
}

struct bits orphans_of(const struct kind_run *kind)
{
    struct bits orphans = {0};

    for (size_t i = 0; i < kind->keys.count; i++)
        if (run_is_orphan(kind, i))
            bits_add(&orphans, i);
    return orphans;
}
