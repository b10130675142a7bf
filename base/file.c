#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far above any manifest or config, so that a wrong path such as /dev/zero ends in an error. */
enum { LARGEST_FILE = 64 << 20 };

bool file_read(const char *path, struct text *out, struct error *error)
{
    FILE *file = text_equal(path, "-") ? stdin : fopen(path, "rbe");
    char block[16384];

    if (!file)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    for (size_t length; out->length <= LARGEST_FILE && (length = fread(block, 1, sizeof block, file));)
        text_add(out, block, length);
    int cause = ferror(file) ? errno : out->length > LARGEST_FILE ? EFBIG : 0;
    if (file != stdin)
        fclose(file);
    return !cause || error_set(error, "cannot read %s: %s", path, strerror(cause));
}

char *file_read_text(const char *path, struct error *error)
{
    text_auto content = {0};

    return file_read(path, &content, error) ? text_take(&content) : NULL;
}

bool file_write_secret(const char *path, const char *content, struct error *error)
{
    return file_write(path, content, strlen(content), error);
}

bool file_write(const char *path, const char *bytes, size_t length, struct error *error)
{
    autofree char *temporary = xasprintf("%s.XXXXXX", path);
    int fd = mkstemp(temporary);
    bool ok = fd >= 0 && write(fd, bytes, length) == (ssize_t)length && fsync(fd) == 0 &&
              rename(temporary, path) == 0;

    if (!ok) {
        error_set(error, "cannot write %s: %s", path, strerror(errno));
        unlink(temporary);
    }
    if (fd >= 0)
        close(fd);
    file_sync_folder_of(path);
    return ok;
}

void file_sync_folder_of(const char *path)
{
    autofree char *folder = file_beside(path, ".");
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return;
    fsync(fd);
    close(fd);
}

bool file_make_folder(const char *path, struct error *error)
{
    autofree char *prefix = xasprintf("%s/", path);

    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST)
            return error_set(error, "cannot make the folder %s: %s", prefix, strerror(errno));
        *slash = '/';
    }
    return true;
}

char *file_beside(const char *anchor, const char *path)
{
    const char *slash = strrchr(anchor, '/');

    if (*path == '/' || !slash)
        return xstrdup(path);
    return xasprintf("%.*s/%s", (int)(slash - anchor), anchor, path);
}
