#include "base/file.h"

#include "base/buffer.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool file_read(struct arena *arena, const char *path, size_t limit, char **text, size_t *size,
               struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    FILE *file = fopen(path, "rb");

    if (!file)
        return error_set(err, ERROR_PERMANENT, "%s", strerror(errno));
    *text = arena_alloc(arena, limit + 2, 1);
    *size = fread(*text, 1, limit + 1, file);
    const int failure = ferror(file) ? errno : 0;
    fclose(file);
    if (failure)
        return error_set(err, ERROR_PERMANENT, "%s", strerror(failure));
    if (*size > limit)
        return error_set(err, ERROR_PERMANENT, "larger than the limit of %zu KiB", limit / 1024);
    if (text_starts(*text, byte_order_mark)) {
        *text += strlen(byte_order_mark);
        *size -= strlen(byte_order_mark);
    }
    return true;
}

bool file_publish(const char *path, const char *text, mode_t mode, enum file_policy policy,
                  struct error *err)
{
    SCOPED(buffer) temporary = {0};

    buffer_printf(&temporary, "%s.XXXXXX", path);
    const int descriptor = mkstemp(temporary.bytes);
    const bool done =
        descriptor >= 0 && dprintf(descriptor, "%s", text) >= 0 && fchmod(descriptor, mode) == 0
        && fsync(descriptor) == 0
        && (policy == FILE_REPLACE ? rename(temporary.bytes, path) == 0
                                   : link(temporary.bytes, path) == 0 || errno == EEXIST);
    if (!done)
        error_set(err, ERROR_PERMANENT, "%s", strerror(errno));
    if (descriptor >= 0) {
        close(descriptor);
        unlink(temporary.bytes);
    }
    return done;
}
