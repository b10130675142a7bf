/* This keeps blobs as files. An operation opens the folder once and works from there, so the folder in which
 * it has seen the mark is the one that it reads or writes, whatever is renamed or mounted meanwhile. */
#include "base/crypto/crypto.h"
#include "base/file.h"
#include "store/blobs/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The database may be on the same disk, and must never find it full for the sake of a log. */
enum { SPARE_ROOM = 256 << 20, RANDOM_LETTERS = 8 };

static void close_file(const int *file)
{
    if (*file >= 0)
        close(*file);
}

#define file_auto CLEANUP(close_file) int

static bool fail(const struct blob_place *place, const char *verb, struct blob_operation *operation)
{
    return error_set(&operation->error, "cannot %s %s/%s: %m", verb, place->settings.folder, operation->key);
}

static bool is_marked(const struct blob_place *place, int folder, struct blob_operation *operation)
{
    if (folder >= 0 && faccessat(folder, place->mark, F_OK, 0) == 0)
        return true;
    operation->unmarked = errno == ENOENT;
    return error_set(&operation->error, "cannot look into %s: %m", place->settings.folder);
}

static bool get(const struct blob_place *place, int folder, struct blob_operation *operation)
{
    file_auto file = openat(folder, operation->key, O_RDONLY | O_CLOEXEC);
    char block[16384];
    ssize_t length = -1;

    if (file < 0 && errno == ENOENT) {
        fail(place, "read", operation);
        operation->absent = is_marked(place, folder, operation);
        return false;
    }
    while (file >= 0 && (length = read(file, block, sizeof block)) > 0)
        text_add(&operation->bytes, block, (size_t)length);
    return length == 0 || fail(place, "read", operation);
}

/* Opens the folder that is to hold the key's file, and makes it if need be. */
static int open_parent(int folder, const char *key)
{
    autofree char *path = xstrdup(key);
    int parent = fcntl(folder, F_DUPFD_CLOEXEC, 0);

    for (char *name = path, *slash; parent >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        file_auto above = parent;

        *slash = '\0';
        if (mkdirat(above, name, 0700) == 0)
            fsync(above);
        else if (errno != EEXIST)
            return -1;
        parent = openat(above, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    return parent;
}

static bool put(const struct blob_place *place, int folder, struct blob_operation *operation)
{
    const struct text *bytes = &operation->bytes;
    char random[RANDOM_LETTERS + 1];
    struct statvfs disk;

    if (!text_equal(operation->key, place->mark) && fstatvfs(folder, &disk) == 0 &&
        disk.f_bavail * disk.f_frsize < SPARE_ROOM)
        return error_set(&operation->error, "its disk has less than %d MiB free", SPARE_ROOM >> 20);
    if (faccessat(folder, operation->key, F_OK, 0) == 0)
        return true;
    crypto_random_text(random, RANDOM_LETTERS);
    autofree char *temporary = xasprintf("%s.%s", operation->key, random);
    file_auto parent = open_parent(folder, operation->key);
    file_auto file =
        parent < 0 ? -1 : openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0 && write(file, text_get(bytes), bytes->length) == (ssize_t)bytes->length &&
        fsync(file) == 0 && renameat(folder, temporary, folder, operation->key) == 0) {
        fsync(parent);
        return true;
    }
    fail(place, "write", operation);
    unlinkat(folder, temporary, 0);
    return false;
}

bool blob_folder_run(const struct blob_place *place, struct blob_operation *operation)
{
    bool marks = operation->verb == BLOB_PUT && text_equal(operation->key, place->mark);

    if (!blob_may_write(place, operation) ||
        (marks && !file_make_folder(place->settings.folder, &operation->error)))
        return false;
    file_auto folder = open(place->settings.folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (operation->verb == BLOB_GET && folder >= 0)
        return get(place, folder, operation);
    if (!(marks && folder >= 0) && !is_marked(place, folder, operation))
        return false;
    if (operation->verb == BLOB_PUT)
        return put(place, folder, operation);
    return unlinkat(folder, operation->key, 0) == 0 || errno == ENOENT || fail(place, "remove", operation);
}
