#include "core/evidence/evidence.h"

#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const origin_names[] = {"sweep", "request", "replay", NULL};

enum { PAGE_ENTRIES = 200 };

enum origin evidence_origin(const cJSON *body)
{
    const int index = text_index(origin_names, json_string(body, "origin"));

    return index < 0 ? ORIGIN_SWEEP : (enum origin)index;
}

struct hash_text evidence_seal(struct hasher *hasher, const char *previous,
                               const struct entry *entry)
{
    const char *const texts[] = {previous,     entry->job,   entry->run, entry->kind,
                                 entry->store, entry->state, entry->body};
    struct buffer content = {0};

    buffer_printf(&content, "%" PRId64 " %" PRId64 " %" PRId64, entry->seq, entry->at,
                  entry->closes);
    for (size_t i = 0; i < LENGTH(texts); i++) {
        buffer_putc(&content, '\0');
        buffer_puts(&content, texts[i]);
    }
    /* No kind of subject has an empty name, so a seal is never a tombstone. */
    const struct hash seal = hasher_hash(hasher, "", content.bytes, content.size);
    buffer_free(&content);
    return hash_to_text(&seal);
}

struct hash_text evidence_digest(struct hashes hashes)
{
    const struct hash digest = hash_sha256(hashes.items, hashes.count * sizeof *hashes.items);

    return hash_to_text(&digest);
}

bool evidence_read_head(struct session *session, struct error *err)
{
    const struct entry_filter newest = {.newest_first = true, .limit = 1};
    SCOPED(arena) arena = {0};
    struct entries entries = {0};
    const bool read = session_entries(session, newest, &arena, &entries, err);

    if (read && entries.count) {
        session->head_seq = entries.items[0].seq;
        snprintf(session->head.text, sizeof session->head.text, "%s", entries.items[0].hash);
    }
    return read;
}

bool evidence_ahead_of_clock(struct session *session, int64_t *latest, struct error *err)
{
    const struct entry_filter future = {.since = clock_now() + CLOCK_SKEW_SECONDS,
                                        .without_bodies = true};
    SCOPED(arena) arena = {0};
    struct entries entries = {0};
    const bool read = session_entries(session, future, &arena, &entries, err);

    *latest = 0;
    for (size_t i = 0; read && i < entries.count; i++)
        *latest = MAX(*latest, entries.items[i].at);
    return read;
}

/* Other processes append too: whoever loses the next number seals its entry again. */
static bool append_sealed(struct session *session, struct entry *entry, struct ledger_change change,
                          bool *conflict, struct error *err)
{
    if (!session->head_seq && !evidence_read_head(session, err))
        return false;
    do {
        entry->seq = session->head_seq + 1;
        entry->at = clock_now();

        struct entry sealed = *entry;
        const struct hash_text seal = evidence_seal(session->hasher, session->head.text, entry);
        sealed.hash = seal.text;
        change.entry = &sealed;
        if (!session_try_write(session, change, conflict, err))
            return false;
        if (!*conflict) {
            session->head_seq = entry->seq;
            session->head = seal;
            return true;
        }
        if (!evidence_read_head(session, err))
            return false;
    } while (session->head_seq >= entry->seq);
    return true;
}

bool evidence_append(struct session *session, struct entry *entry, cJSON *body,
                     struct ledger_change change, bool *conflict, struct error *err)
{
    struct buffer text = {0};
    bool moved_on = false;

    json_write(&text, body);
    cJSON_Delete(body);
    entry->job = session->catalog->job;
    entry->run = session->id;
    entry->store = entry->store ? entry->store : "";
    entry->state = entry->state ? entry->state : "";
    entry->body = buffer_text(&text);
    const bool written = append_sealed(session, entry, change, &moved_on, err);
    entry->body = NULL;
    buffer_free(&text);
    if (conflict)
        *conflict = moved_on;
    else if (written && moved_on)
        return error_set(err, ERROR_BUSY, "another run has already recorded this %s", entry->kind);
    return written;
}

bool evidence_parse(const struct entry *entry, struct arena *arena, cJSON **body, struct error *err)
{
    if (json_parse_in(arena, entry->body, strlen(entry->body), body, err))
        return true;
    error_set(err, ERROR_PERMANENT, "entry %" PRId64 " of the evidence is damaged", entry->seq);
    return error_hint(err, "Run \"orphan-sweep audit\".");
}

bool evidence_each(struct session *session, struct entry_filter filter, evidence_visitor *visit,
                   void *context, struct error *err)
{
    struct entries page = {.count = PAGE_ENTRIES};
    bool ok = true;

    filter.limit = PAGE_ENTRIES;
    while (ok && page.count == PAGE_ENTRIES) {
        SCOPED(arena) arena = {0};

        ok = session_entries(session, filter, &arena, &page, err);
        for (size_t i = 0; ok && i < page.count; i++) {
            SCOPED(arena) tree = {0};
            cJSON *body = NULL;

            ok = evidence_parse(&page.items[i], &tree, &body, err)
                 && visit(context, &page.items[i], body, err);
            filter.after_seq = page.items[i].seq;
        }
    }
    return ok;
}
