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

static bool next_page(struct subject_set set, const struct bits *chosen, struct page *page)
{
    for (page->count = 0; page->count < PAGE_HASHES && page->next < set.kind->keys.count;
         page->next++) {
        if (bits_has(chosen, page->next)) {
            const struct subject subject = run_subject(set.kind, page->next);

            page->numbers[page->count] = page->next;
            page->hashes[page->count++] = session_hash(set.session, &subject);
        }
    }
    return page->count > 0;
}

bool subject_set_find(struct subject_set set, const struct bits *chosen, int64_t by,
                      struct bits *found, struct error *err)
{
    struct page *page = memory_zeroed(1, sizeof *page);
    int64_t count = 0;
    bool ok = !chosen->count || session_set_size(set.session, set.name, &count, err);

    while (ok && count && next_page(set, chosen, page)) {
        ok = session_set_times(set.session, set.name, (struct hashes){page->hashes, page->count},
                               page->since, err);
        for (size_t i = 0; ok && i < page->count; i++)
            if (page->since[i] && page->since[i] <= by)
                bits_add(found, page->numbers[i]);
    }
    free(page);
    return ok;
}

static bool change_set(struct subject_set set, const struct bits *chosen, bool add, int64_t at,
                       struct error *err)
{
    struct page *page = memory_zeroed(1, sizeof *page);
    bool ok = true;

    while (ok && next_page(set, chosen, page)) {
        struct set_change change = {.name = set.name, .at = at};

        *(add ? &change.add : &change.remove) = (struct hashes){page->hashes, page->count};
        ok = session_write(set.session, (struct ledger_change){.set = &change}, err);
    }
    free(page);
    return ok;
}

bool subject_set_add(struct subject_set set, const struct bits *chosen, struct error *err)
{
    return subject_set_add_at(set, chosen, set.session->started, err);
}

bool subject_set_add_at(struct subject_set set, const struct bits *chosen, int64_t at,
                        struct error *err)
{
    return change_set(set, chosen, true, at, err);
}

bool subject_set_remove(struct subject_set set, const struct bits *chosen, struct error *err)
{
    return change_set(set, chosen, false, 0, err);
}

struct bits orphans_of(const struct kind_run *kind)
{
    struct bits orphans = {0};

    for (size_t i = 0; i < kind->keys.count; i++)
        if (run_is_orphan(kind, i))
            bits_add(&orphans, i);
    return orphans;
}

struct subject_set days_orphans(struct run *run, const struct kind_run *kind)
{
    return (struct subject_set){run->session, kind,
                                arena_printf(&run->session->arena, BRIEF_SET "%s:%s:%s",
                                             run->session->catalog->job, run->day.text,
                                             kind->kind->name)};
}
