/* Blobs as files. */
#include "base/file.h"
#include "store/blob_backend.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The database may be on the same disk, and must never find it full for the sake of a log. */
enum { SPARE_ROOM = 256 << 20 };

static bool put(const char *path, const char *folder, struct blob_operation *operation)
{
    struct statvfs disk;

    if (!file_make_folder(folder, &operation->error))
        return false;
    if (statvfs(folder, &disk) == 0 && disk.f_bavail * disk.f_frsize < SPARE_ROOM)
        return error_set(&operation->error, "its disk has less than %d MiB free", SPARE_ROOM >> 20);
    return file_write(path, operation->bytes.data, operation->bytes.length, &operation->error);
}

bool blob_folder_run(const struct blob_settings *settings, struct blob_operation *operation)
{
    autofree char *path = xasprintf("%s/%s", settings->folder, operation->key);
    autofree char *folder = file_beside(path, "");

    if (operation->verb == BLOB_PUT)
        return put(path, folder, operation);
    operation->absent = access(path, F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
    if (operation->verb == BLOB_GET)
        return file_read(path, &operation->bytes, &operation->error);
    return operation->absent || unlink(path) == 0 ||
           error_set(&operation->error, "cannot remove %s: %m", path);
}
