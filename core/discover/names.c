#include "core/discover/names.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* clang-format off */
static const char *const owners[] = {
    "account", "actor", "author", "blocked", "blocker", "buyer", "commenter", "created_by",
    "creator", "customer", "doer", "followed", "followee", "follower", "friend", "guest", "member",
    "owned_by", "owner", "participant", "person", "posted_by", "poster", "profile", "publisher",
    "receiver", "recipient", "reporter", "requester", "seller", "sender", "sent_by", "subscriber",
    "uploaded_by", "uploader", "user", "voter", NULL};
static const char *const mentions[] = {
    "approver", "assigned_to", "assignee", "editor", "inviter", "manager", "merger", "moderator",
    "referrer", "resolver", "reviewer", "shared_with", "watcher", NULL};
static const char *const secrets[] = {
    "code", "hash", "nonce", "otp", "passwd", "password", "salt", "secret", "token", NULL};
static const char *const secret_keys[] = {"access", "api", "private", NULL};
static const char *const quantities[] = {
    "age", "amount", "at", "balance", "bytes", "cents", "count", "date", "day", "days", "duration",
    "height", "index", "kind", "length", "level", "line", "minutes", "mode", "month", "n", "num",
    "number", "order", "points", "position", "price", "priority", "qty", "quantity", "rank",
    "rating", "score", "seconds", "seq", "size", "sort", "stars", "state", "status", "time",
    "total", "type", "unix", "version", "views", "weight", "width", "year", NULL};
static const char *const creators[] = {"created_by", "creator", "added_by", "made_by", "founder", NULL};
static const char *const teams[] = {
    "company", "group", "guild", "org", "organisation", "organization", "project", "realm", "team",
    "tenant", "workspace", NULL};
static const char *const parties[] = {
    "account", "client", "contact", "customer", "employee", "guest", "lead", "patient", "student",
    NULL};
static const char *const loose_roles[] = {
    "account", "actor", "buyer", "customer", "guest", "member", "participant", "person", "profile",
    "publisher", "recipient", "seller", "subscriber", NULL};
static const char *const bookkeeping[] = {
    "action", "created", "id", "ids", "languages", "locale", "on", "role", "timestamp", "updated",
    "uri", "url", "uuid", NULL};
static const char *const money[] = {"amount", "balance", "cents", "price", "total", NULL};
static const char *const addresses[] = {"email", "mail", NULL};
static const char *const personal[] = {
    "about", "address", "bio", "birthday", "birthdate", "city", "dob", "firstname", "fullname",
    "homepage", "ip", "lastname", "location", "login", "metadata", "meta", "mobile", "name",
    "nickname", "note", "phone", "street", "surname", "username", "website", NULL};
static const char *const files[] = {
    "attachment", "avatar", "blob", "file", "filename", "filepath", "image", "object", "path",
    "photo", "picture", "s3", "storage", "thumbnail", "upload", NULL};
static const char *const deletions[] = {
    "anonymized", "deleted", "deletion", "destroyed", "discarded", "erased", "purged", "removed",
    "trashed", NULL};
static const char *const dormancies[] = {"closed", "deactivated", "inactive", NULL};
/* clang-format on */

static bool ends_with(const char *text, const char *suffix)
{
    return strlen(text) >= strlen(suffix)
           && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

const char *name_words(const char *name, struct arena *arena)
{
    struct buffer words = {0};

    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        if (isupper(*at) && words.size && (islower(at[-1]) || isdigit(at[-1])))
            buffer_putc(&words, '_');
        buffer_putc(&words, (char)(*at == ' ' || *at == '-' ? '_' : tolower(*at)));
    }
    return buffer_finish(&words, arena);
}

const char *name_singular(const char *name, struct arena *arena)
{
    static const char *const endings[][2] = {
        {"people", "person"}, {"ies", "y"},   {"sses", "ss"}, {"tuses", "tus"}, {"xes", "x"},
        {"ches", "ch"},       {"shes", "sh"}, {"ss", "ss"},   {"us", "us"},     {"s", ""},
    };
    const char *words = name_words(name, arena);

    for (size_t i = 0; i < LENGTH(endings); i++)
        if (ends_with(words, endings[i][0]))
            return arena_printf(arena, "%.*s%s", (int)(strlen(words) - strlen(endings[i][0])),
                                words, endings[i][1]);
    return words;
}

const char *name_subject_of(const char *table, struct arena *arena)
{
    static const char *const prefixes[] = {"live_", "living_", "active_", "auth_"};
    const char *words = name_singular(table, arena);

    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (text_starts(words, prefixes[i]))
            return words + strlen(prefixes[i]);
    return words;
}

const char *name_of_type(const char *type, struct arena *arena)
{
    for (const char *at = type; *at; at++)
        if (strchr("\\:.", *at))
            type = at + 1;
    return name_singular(type, arena);
}

const char *name_referent(const char *name, struct arena *arena)
{
    static const char *const suffixes[] = {"_id", "_uuid", "_uid", "_guid", "_fk", "_ref"};
    static const char *const prefixes[] = {"id_", "fk_"};
    const char *words = name_words(name, arena);
    const size_t size = strlen(words);

    for (size_t i = 0; i < LENGTH(suffixes); i++)
        if (ends_with(words, suffixes[i]))
            return arena_copy(arena, words, size - strlen(suffixes[i]));
    for (size_t i = 0; i < LENGTH(prefixes); i++)
        if (text_starts(words, prefixes[i]))
            return words + strlen(prefixes[i]);
    if (text_equal(words, "uid"))
        return "user";
    if (ends_with(words, "ed_by") || text_equal(words, "sent_by")
        || text_equal(words, "assigned_to"))
        return words;
    /* PostgreSQL folds an unquoted userId to userid. */
    return size > strlen("valid") && ends_with(words, "id") ? arena_copy(arena, words, size - 2)
                                                            : NULL;
}

bool name_ends_with(const char *words, const char *last)
{
    return ends_with(words, last)
           && (strlen(words) == strlen(last) || words[strlen(words) - strlen(last) - 1] == '_');
}

static bool ends_with_any(const char *words, const char *const *list)
{
    for (; *list; list++)
        if (name_ends_with(words, *list))
            return true;
    return false;
}

static bool holds_any(const char *words, const char *const *list)
{
    while (*words) {
        const size_t size = strcspn(words, "_");

        for (const char *const *word = list; *word; word++)
            if (strlen(*word) == size && text_starts(words, *word))
                return true;
        words += size + (words[size] != '\0');
    }
    return false;
}

bool name_is_mention(const char *words)
{
    if (ends_with_any(words, mentions))
        return true;
    /* As in closed_by and closed_by_user. */
    return strstr(words, "ed_by") && !strstr(words, "created_by")
           && !(ends_with(words, "_by") && ends_with_any(words, owners));
}

bool name_is_person(const char *words)
{
    return ends_with_any(words, owners) || name_is_mention(words);
}

bool name_is_secret(const char *words)
{
    return holds_any(words, secrets)
           || (name_ends_with(words, "key") && holds_any(words, secret_keys));
}

bool name_is_password(const char *words)
{
    return name_ends_with(words, "password") || text_starts(words, "password_")
           || text_starts(words, "pass_");
}

bool name_is_quantity(const char *words)
{
    return holds_any(words, quantities);
}

bool name_is_creator(const char *words)
{
    return ends_with_any(words, creators) || strstr(words, "created_by");
}

bool name_is_team(const char *words)
{
    return ends_with_any(words, teams);
}

bool name_is_party(const char *words)
{
    return ends_with_any(words, parties);
}

bool name_is_loose_role(const char *words)
{
    return ends_with_any(words, loose_roles);
}

bool name_is_bookkeeping(const char *words)
{
    return ends_with_any(words, bookkeeping) || name_is_quantity(words) || name_is_secret(words);
}

bool name_is_money(const char *words)
{
    return holds_any(words, money);
}

bool name_is_address(const char *words)
{
    return ends_with_any(words, addresses) || ends_with(words, "email_address");
}

bool name_is_personal(const char *words)
{
    return (holds_any(words, addresses) || holds_any(words, personal)) && !name_is_quantity(words);
}

bool name_is_file(const char *words)
{
    return holds_any(words, files);
}

bool name_is_deletion(const char *words)
{
    return holds_any(words, deletions);
}

bool name_is_dormancy(const char *words)
{
    return holds_any(words, dormancies);
}
