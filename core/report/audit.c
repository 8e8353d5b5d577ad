#include "core/report/audit.h"

#include "base/log.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

enum { PAGE_ENTRIES = 200 };

struct chain_walk {
    struct session *session;
    struct audit *audit;
    const char *noted_head;
    int64_t seq; /* the highest so far */
};

static void note_problem(struct chain_walk *walk, const char *format, ...) PRINTF_LIKE(2);
static void note_problem(struct chain_walk *walk, const char *format, ...)
{
    va_list arguments;

    if (walk->audit->problem_count++ >= AUDIT_PROBLEMS_KEPT)
        return;
    va_start(arguments, format);
    walk->audit->problems[walk->audit->problem_count - 1] =
        arena_vprintf(&walk->session->arena, format, arguments);
    va_end(arguments);
}

static bool check_attached(struct chain_walk *walk, const struct entry *entry, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct hashes hashes = {0};
    cJSON *body = NULL;
    const bool read = session_attached(walk->session, entry->seq, &arena, &hashes, err)
                      && evidence_parse(entry, &arena, &body, err);
    const char *digest = json_string(body, "attached");

    if (read && (digest ? !text_equal(digest, evidence_digest(hashes).text) : hashes.count > 0))
        note_problem(walk, "the %s of entry %lld were changed",
                     entry->closes ? "survivors" : "tombstones", (long long)entry->seq);
    walk->audit->tombstones += entry->closes ? 0 : (int64_t)hashes.count;
    return read;
}

/* Each seal is checked against the hash stored before it, so a break does not hide the next. */
static bool check_entry(struct chain_walk *walk, const struct entry *entry, struct error *err)
{
    struct audit *audit = walk->audit;
    const long long seq = entry->seq;
    const long long expected = walk->seq + 1;
    const bool sealed =
        text_equal(evidence_seal(walk->session->hasher, audit->head.text, entry).text, entry->hash);

    audit->entries++;
    if (seq < expected) {
        note_problem(walk, "an entry after %lld has a number that cannot be", expected - 1);
        return true;
    }
    if (seq == expected + 1)
        note_problem(walk, "entry %lld is missing", expected);
    else if (seq > expected)
        note_problem(walk, "entries %lld to %lld are missing", expected, seq - 1);
    else if (!sealed)
        note_problem(walk, "entry %lld does not match its seal: it was changed, added or moved",
                     seq);
    walk->seq = MIN(entry->seq, INT64_MAX - 2);
    snprintf(audit->head.text, sizeof audit->head.text, "%.*s",
             (int)strspn(entry->hash, "0123456789abcdef"), entry->hash);
    if (walk->noted_head && text_starts(entry->hash, walk->noted_head))
        audit->noted_seq = entry->seq;
    return !sealed || check_attached(walk, entry, err);
}

bool audit_evidence(struct session *session, const char *noted_head, struct audit *audit,
                    struct error *err)
{
    struct chain_walk walk = {session, audit, noted_head, 0};
    bool ok = true;

    *audit = (struct audit){0};
    if (session->lost)
        note_problem(&walk, "%s", session_lost_reason);
    for (bool more = true; ok && more;) {
        const struct entry_filter next = {.after_seq = walk.seq, .limit = PAGE_ENTRIES};
        struct arena arena = {0};
        struct entries page = {0};

        ok = session_entries(session, next, &arena, &page, err);
        for (size_t i = 0; ok && i < page.count; i++)
            ok = check_entry(&walk, &page.items[i], err);
        more = page.count == PAGE_ENTRIES && walk.seq > next.after_seq;
        arena_free(&arena);
        log_progress("checked %lld entries", (long long)audit->entries);
    }
    log_progress_end();
    if (noted_head && !audit->noted_seq)
        note_problem(&walk, "no entry has the noted head: the end of the chain was cut off, or "
                            "this is another ledger");
    return ok;
}
