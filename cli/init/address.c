#include "cli/init/address.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char name_bytes[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-";

static cJSON *secret_from(const char *source, const char *name)
{
    cJSON *secret = cJSON_CreateObject();

    json_add_string(secret, source, name);
    return secret;
}

/* The catalog is printed, so nobody knows the folder that a relative path would start at. */
static bool find_file(struct arena *arena, const char *path, const char **absolute,
                      struct error *err)
{
    char *folder = realpath(".", NULL);
    const bool found = folder && access(path, F_OK) == 0;

    if (found)
        *absolute = path[0] == '/' ? path : arena_printf(arena, "%s/%s", folder, path);
    else
        error_format(err, ERROR_USAGE, "could not open \"%s\": %s", path, strerror(errno));
    free(folder);
    return found;
}

static void name_after(struct arena *arena, struct address *address, const char *text)
{
    const char *path = arena_copy(arena, text, strcspn(text, "?"));
    const char *last = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;

    if (!address->name)
        address->name = *last && *last != '.' && !strpbrk(last, "@:=")
                            ? arena_copy(arena, last, strcspn(last, "."))
                            : address->type;
}

static void start(struct address *address, const char *type)
{
    address->type = type;
    json_add_string(address->usable, "type", type);
}

static bool read_d1(struct invocation *call, const char *text, struct address *address,
                    struct error *err)
{
    const char *slash = strchr(text, '/');

    if (!slash)
        return error_set(err, ERROR_USAGE, "a D1 database is written d1:ACCOUNT/DATABASE");
    start(address, "d1");
    if (option_given(call, "d1-url"))
        json_add_string(address->usable, "url", option_value(call, "d1-url"));
    json_add_string(address->usable, "account",
                    arena_copy(&call->arena, text, (size_t)(slash - text)));
    json_add_string(address->usable, "database", slash + 1);
    cJSON_AddItemToObject(address->usable, "token", secret_from("env", "CLOUDFLARE_API_TOKEN"));
    name_after(&call->arena, address, "");
    return true;
}

static bool holds_password(const char *url)
{
    const char *user = strstr(url, "://") + strlen("://");
    const char *at = strrchr(user, '@');

    return (at && memchr(user, ':', (size_t)(at - user))) || strstr(url, "password=");
}

static void hide_password(struct arena *arena, struct address *address)
{
    char *variable = arena_printf(arena, "%s_URL", address->name);

    for (char *at = variable; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
    address->printable = cJSON_Duplicate(address->usable, true);
    cJSON_ReplaceItemInObjectCaseSensitive(address->printable, "url", secret_from("env", variable));
    log_warning("the URL of \"%s\" holds a password, so the catalog reads it from $%s",
                address->name, variable);
}

/* `setting` is the URL as the catalog gives it, and passes to the address. */
static bool read_url(struct invocation *call, cJSON *setting, struct address *address,
                     struct error *err)
{
    const struct settings holder = {cJSON_CreateObject(), "", "/"};
    const char *url = NULL;

    cJSON_AddItemToObject(holder.json, "url", cJSON_Duplicate(setting, true));
    const bool read = settings_secret(&holder, "url", &call->arena, &url, err);
    const bool web = read && (text_starts(url, "https://") || text_starts(url, "http://"));

    cJSON_Delete(holder.json);
    start(address, web ? "postgrest" : "postgres");
    cJSON_AddItemToObject(address->usable, "url", setting);
    if (!read)
        return false;
    if (!web && !text_starts(url, "postgres://") && !text_starts(url, "postgresql://")) {
        error_format(err, ERROR_USAGE, "a URL must start with postgres:// or https://");
        return error_hint(
            err, "Name a SQLite file by its path. For other stores see orphan-sweep-catalog(5).");
    }
    if (web && option_given(call, "token-env"))
        cJSON_AddItemToObject(address->usable, "token",
                              secret_from("env", option_value(call, "token-env")));
    name_after(&call->arena, address, web ? "" : url);
    if (cJSON_IsString(setting) && holds_password(url))
        hide_password(&call->arena, address);
    return true;
}

static bool read_connection(struct invocation *call, const char *text, struct address *address,
                            struct error *err)
{
    const char *path = NULL;
    struct stat status;

    if (text_starts(text, "d1:"))
        return read_d1(call, text + strlen("d1:"), address, err);
    if (text_starts(text, "env:"))
        return read_url(call, secret_from("env", text + strlen("env:")), address, err);
    if (strstr(text, "://"))
        return read_url(call, cJSON_CreateString(text), address, err);
    if (strstr(text, "password="))
        return error_set(err, ERROR_USAGE, "write a PostgreSQL database as a postgres:// URL");
    if (text_starts(text, "file:"))
        return find_file(&call->arena, text + strlen("file:"), &path, err)
               && read_url(call, secret_from("file", path), address, err);
    if (!find_file(&call->arena, text, &path, err))
        return false;
    const bool folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    while (folder && strlen(path) > 1 && path[strlen(path) - 1] == '/')
        path = arena_copy(&call->arena, path, strlen(path) - 1);
    start(address, folder ? "files" : "sqlite");
    json_add_string(address->usable, "path", path);
    name_after(&call->arena, address, path);
    return true;
}

bool address_read(struct invocation *call, const char *text, struct address *address,
                  struct error *err)
{
    const size_t size = strspn(text, name_bytes);

    *address = (struct address){.usable = cJSON_CreateObject()};
    if (size && text[size] == '=' && !text_starts(text, "password=") && access(text, F_OK) != 0) {
        address->name = arena_copy(&call->arena, text, size);
        address->named = true;
        text += size + 1;
    }
    if (!read_connection(call, text, address, err))
        return false;
    if (!address->printable)
        address->printable = cJSON_Duplicate(address->usable, true);
    return true;
}

void address_free(struct address *address)
{
    cJSON_Delete(address->usable);
    cJSON_Delete(address->printable);
}
