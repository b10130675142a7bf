/* A backup is an SQLite store, then a record for each file among the blobs, and then the SHA-256 of all that.
 * SQLite reads no further than its header says, so the file also opens as a store. The backups of earlier
 * releases end where the store does, and the store says which sort it is in. */
#include "store/backup.h"

#include "base/file.h"
#include "store/blobs/blobs.h"
#include "store/engine/call.h"

#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <sys/stat.h>
#include <unistd.h>

#define DAMAGED "the backup is cut off or damaged; use another"

/* Each record's head is followed by the file's name and its bytes. Both numbers are big-endian, and an empty
 * name ends the records. */
struct record_head {
    uint32_t name_length, length;
};

/* A stream keeps the digest of what has passed through it. */
struct backup_stream {
    FILE *file;
    EVP_MD_CTX *digest;
};

static struct backup_stream stream_of(FILE *file)
{
    struct backup_stream stream = {file, mem_check(EVP_MD_CTX_new())};

    EVP_DigestInit(stream.digest, EVP_sha256());
    return stream;
}

static void stream_clear(struct backup_stream *stream)
{
    EVP_MD_CTX_free(stream->digest);
}

static bool put(struct backup_stream *out, const void *bytes, size_t length, struct error *error)
{
    EVP_DigestUpdate(out->digest, bytes, length);
    return fwrite(bytes, 1, length, out->file) == length || error_set(error, "cannot write the backup: %m");
}

static bool take(struct backup_stream *in, void *bytes, size_t length, struct error *error)
{
    if (fread(bytes, 1, length, in->file) != length)
        return ferror(in->file) ? error_set(error, "cannot read the backup: %m") : error_set(error, DAMAGED);
    EVP_DigestUpdate(in->digest, bytes, length);
    return true;
}

/* With no `to`, the bytes only count towards the digest. */
static bool pour(struct backup_stream *in, FILE *to, int64_t length, struct error *error)
{
    char block[1 << 16];

    for (size_t part; (part = (size_t)min64(length, sizeof block)); length -= (int64_t)part) {
        if (!take(in, block, part, error))
            return false;
        if (to && fwrite(block, 1, part, to) != part)
            return error_set(error, "cannot write: %m");
    }
    return true;
}

static void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

/* A blob that is removed while it is open can still be read to its end. */
static bool put_file(struct backup_stream *out, const char *path, const char *name, int64_t *count,
                     struct error *error)
{
    CLEANUP(close_file) FILE *file = fopen(path, "rbe");
    struct stat status;

    if (!file || fstat(fileno(file), &status) != 0)
        return (name && errno == ENOENT) || error_set(error, "cannot read %s: %m", path);
    if (name && status.st_size > UINT32_MAX)
        return error_set(error, "%s is too large to be a blob; move it out of that folder", path);
    if (name &&
        !(put(out, &(struct record_head){htonl((uint32_t)strlen(name)), htonl((uint32_t)status.st_size)},
              sizeof(struct record_head), error) &&
          put(out, name, strlen(name), error)))
        return false;
    *count += name && !text_starts(name, BLOB_MARK_PREFIX);
    return pour(&(struct backup_stream){file, out->digest}, out->file, status.st_size, error) ||
           error_wrap(error, "copying %s", path);
}

/* Anything may be removed meanwhile. The names in the backup are the paths from `root_length` on. */
static bool put_folder(struct backup_stream *out, const char *path, size_t root_length, int64_t *count,
                       struct error *error)
{
    DIR *folder = opendir(path);
    bool ok = true;

    if (!folder)
        return errno == ENOENT || error_set(error, "cannot read %s: %m", path);
    for (const struct dirent *entry; ok && (errno = 0, entry = readdir(folder));) {
        autofree char *child = xasprintf("%s/%s", path, entry->d_name);
        struct stat status;

        /* The root of a volume has lost+found, which only root can read. */
        if (text_index(entry->d_name, (const char *[]){".", "..", "lost+found"}, 3) >= 0)
            continue;
        if (stat(child, &status) != 0)
            ok = errno == ENOENT || error_set(error, "cannot read %s: %m", child);
        else if (S_ISDIR(status.st_mode))
            ok = put_folder(out, child, root_length, count, error);
        else if (S_ISREG(status.st_mode))
            ok = put_file(out, child, child + root_length, count, error);
    }
    ok = ok && (!errno || error_set(error, "cannot read %s: %m", path));
    closedir(folder);
    return ok;
}

static void note_number(void *number, struct values columns)
{
    *(int64_t *)number = columns.items->integer;
}

/* Runs one query on the SQLite store in a folder. With `writes`, the store is first brought up to this
 * version. */
static bool ask(const char *folder, bool writes, const char *query, struct values parameters,
                void (*note)(void *answer, struct values columns), void *answer, struct error *error)
{
    struct database *database = backend_sqlite.open(folder, writes, error);
    bool ok = database && backend_sqlite.query(database, query, parameters, note, answer, error);

    if (database)
        backend_sqlite.close(database);
    return ok;
}

/* A store of the first release has neither logs nor code, and so the query fails there. */
static bool names_blobs(const char *folder)
{
    int64_t any = 0;

    return ask(folder, false, "names_blobs", (struct values){0}, note_number, &any, &(struct error){0}) &&
           any;
}

static void note_text(void *text, struct values columns)
{
    text_replace(text, columns.items->text);
}

/* Returns the folder or the bucket's URL that the store's gateway last used. Earlier releases did not note
 * it. */
static char *last_blob_place(const char *folder)
{
    char *place = NULL;

    ask(folder, false, "blob_place", (struct values){0}, note_text, &place, &(struct error){0});
    return place;
}

static bool put_blobs(struct backup_stream *out, const char *folder, const char *scratch, int64_t *count,
                      struct error *error)
{
    autofree char *real_folder = realpath(folder, NULL), *real_scratch = realpath(scratch, NULL);
    autofree char *inside = xasprintf("%s/", text_or(real_folder, ""));

    if (real_folder && text_starts(real_scratch, inside))
        return error_set(error, "a backup cannot be made inside %s, which it copies; name a file elsewhere",
                         folder);
    return put_folder(out, folder, strlen(folder) + 1, count, error);
}

static bool find_and_put_blobs(struct backup_stream *out, const struct store_place *place, const char *store,
                               const char *scratch, struct backup_summary *summary, struct error *error)
{
    autofree char *last = place->guesses_blobs ? last_blob_place(store) : NULL;

    summary->in_bucket = !place->blobs || (last && strstr(last, "://"));
    if (summary->in_bucket)
        return true;
    if (!put_blobs(out, place->blobs, scratch, &summary->blobs, error) ||
        (!summary->blobs && last && !put_blobs(out, last, scratch, &summary->blobs, error)))
        return false;
    summary->lacks_blobs = !summary->blobs && names_blobs(store);
    return !summary->lacks_blobs || (place->guesses_blobs && !last) ||
           error_set(error,
                     "%s has none of the store's blobs; bring that folder back, or give the --config that "
                     "says where they are",
                     text_or(last, place->blobs));
}

/* A blob is stored before the row that names it, so the store is read first. */
bool backup_write(const struct store_place *place, const char *scratch, FILE *file,
                  struct backup_summary *summary, struct error *error)
{
    CLEANUP(stream_clear) struct backup_stream out = stream_of(file);
    autofree char *copy = xasprintf("%s/copy.db", scratch);
    const char *source = place->url ? scratch : place->folder;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool ok = (!place->url || store_copy_live(place->url, scratch, error)) &&
              sqlite_copy(source, copy, error) && put_file(&out, copy, NULL, &summary->blobs, error) &&
              find_and_put_blobs(&out, place, source, scratch, summary, error) &&
              put(&out, &(struct record_head){0}, sizeof(struct record_head), error);

    EVP_DigestFinal(out.digest, digest, NULL);
    return ok && ((fwrite(digest, sizeof digest, 1, file) == 1 && fflush(file) == 0) ||
                  error_set(error, "cannot write the backup: %m"));
}

static bool take_store(struct backup_stream *in, const char *folder, struct error *error)
{
    enum { PAGE_SIZE_AT = 16, PAGE_COUNT_AT = 28, HEADER_LENGTH = 100, LARGEST_PAGE = 1 << 16 };
    static const char magic[] = "SQLite format 3";
    autofree char *path = xasprintf("%s/%s", folder, sqlite_files[0]);
    unsigned char header[HEADER_LENGTH];
    uint32_t pages;

    if (!take(in, header, sizeof header, error))
        return false;
    if (memcmp(header, magic, sizeof magic) != 0)
        return error_set(error,
                         "it is not a file that `muster backup` wrote; if it is compressed, unpack it first");
    memcpy(&pages, header + PAGE_COUNT_AT, sizeof pages);
    int page_size = header[PAGE_SIZE_AT] << 8 | header[PAGE_SIZE_AT + 1];
    int64_t length = (int64_t)ntohl(pages) * (page_size == 1 ? LARGEST_PAGE : page_size);
    if (length < HEADER_LENGTH)
        return error_set(error, DAMAGED);
    if (ntohl(pages) == 1)
        return error_set(error,
                         "it is an empty store, as a copy of muster.db is that lacks its muster.db-wal; make "
                         "backups with `muster backup`");
    int fd = open(path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    CLEANUP(close_file) FILE *store = fd >= 0 ? fdopen(fd, "wb") : NULL;
    if (!store || fwrite(header, sizeof header, 1, store) != 1)
        return error_set(error, "cannot write %s: %m", path);
    return pour(in, store, length - HEADER_LENGTH, error) &&
           ((fflush(store) == 0 && fsync(fd) == 0) || error_set(error, "cannot write %s: %m", path));
}

static bool stays_inside(const char *name)
{
    autofree char *framed = xasprintf("/%s/", name);

    return !strstr(framed, "//") && !strstr(framed, "/../") && !strstr(framed, "/./");
}

static bool unpack_blob(struct backup_stream *in, const char *folder, const char *name, size_t length,
                        struct error *error)
{
    autofree char *path = xasprintf("%s/%s", folder, name);
    autofree char *parent = file_beside(path, "");
    autofree char *bytes = xcalloc(length + 1, 1);
    text_auto present = {0};

    if (!take(in, bytes, length, error))
        return false;
    if (file_read(path, &present, error) && present.length == length &&
        memcmp(text_get(&present), bytes, length) == 0)
        return true;
    return file_make_folder(parent, error) && file_write(path, bytes, length, error);
}

/* With no `folder`, the records are only checked. */
static bool take_blobs(struct backup_stream *in, const char *folder, int64_t *count, struct error *error)
{
    struct record_head head;

    for (*count = 0; take(in, &head, sizeof head, error);) {
        size_t name_length = ntohl(head.name_length);
        char name[PATH_MAX] = {0};

        if (!name_length)
            return true;
        if (name_length >= sizeof name || !take(in, name, name_length, error) || !stays_inside(name))
            return error_set(error, DAMAGED);
        *count += !text_starts(name, BLOB_MARK_PREFIX);
        if (!(folder ? unpack_blob(in, folder, name, ntohl(head.length), error)
                     : pour(in, NULL, ntohl(head.length), error)))
            return false;
    }
    return false;
}

static bool check_digest(struct backup_stream *in, struct error *error)
{
    unsigned char digest[SHA256_DIGEST_LENGTH], written[SHA256_DIGEST_LENGTH + 1];

    EVP_DigestFinal(in->digest, digest, NULL);
    bool matches = fread(written, 1, sizeof written, in->file) == sizeof digest &&
                   memcmp(digest, written, sizeof digest) == 0;
    EVP_DigestInit(in->digest, EVP_sha256());
    return matches || error_set(error, DAMAGED);
}

/* Leaves the store in `scratch`, marked as restored, and the stream at its first record. */
static bool stage(struct backup_stream *in, const char *scratch, const char *admin_hash, bool in_bucket,
                  int64_t *blobs, struct error *error)
{
    struct value hash = {"hash", admin_hash ? VALUE_TEXT : VALUE_NULL, .text = admin_hash,
                         .length = strlen(text_or(admin_hash, ""))};

    if (!take_store(in, scratch, error))
        return false;
    off_t records_at = ftello(in->file);
    bool has_records = ungetc(getc(in->file), in->file) != EOF;
    if (has_records && !(take_blobs(in, NULL, blobs, error) && check_digest(in, error)))
        return false;
    if (!sqlite_verify(scratch, error))
        return error_set(error, DAMAGED);
    int64_t earlier_marks = 0, marks = RESTORE_CLUSTERS_UNHEARD | RESTORE_AWAITS_RELEASE |
                                       (in_bucket || *blobs ? RESTORE_BLOBS_EXIST : 0);
    struct value parameters[] = {hash, {"marks", VALUE_INTEGER, .integer = marks}};
    return ask(scratch, true, "mark_restored", (struct values){parameters, ARRAY_LEN(parameters)},
               note_number, &earlier_marks, error) &&
           (has_records || !(earlier_marks & RESTORE_BLOBS_FOLLOW) || error_set(error, DAMAGED)) &&
           (fseeko(in->file, records_at, SEEK_SET) == 0 || error_set(error, "cannot read the backup: %m"));
}

/* The journal goes last. Without its store it is harmless, whereas a store without it has lost commits. */
static bool set_store_aside(const char *folder, char **aside, struct error *error)
{
    for (size_t i = 0; i < SQLITE_FILE_COUNT; i++) {
        autofree char *path = xasprintf("%s/%s", folder, sqlite_files[i]);

        if (access(path, F_OK) != 0)
            continue;
        if (!*aside && !mkdtemp(*aside = xasprintf("%s/replaced.XXXXXX", folder)))
            return error_set(error, "cannot make a folder in %s: %m", folder);
        autofree char *target = xasprintf("%s/%s", *aside, sqlite_files[i]);
        if (rename(path, target) != 0)
            return error_set(error, "cannot move %s aside: %m", path);
        file_sync_folder_of(target);
    }
    return true;
}

static bool move_store_in(const char *scratch, const char *folder, char **aside, struct error *error)
{
    autofree char *staged = xasprintf("%s/%s", scratch, sqlite_files[0]);
    autofree char *target = xasprintf("%s/%s", folder, sqlite_files[0]);

    if (!set_store_aside(folder, aside, error))
        return false;
    if (rename(staged, target) != 0)
        return error_set(error, "cannot write %s: %m", target);
    file_sync_folder_of(target);
    return true;
}

/* The store goes in last, so a restore that fails can be run again. */
bool backup_restore(const struct store_place *place, const char *scratch, FILE *file, const char *admin_hash,
                    struct backup_summary *summary, struct error *error)
{
    CLEANUP(stream_clear) struct backup_stream in = stream_of(file);
    int lock = place->url ? -1 : sqlite_lock_folder(place->folder, error);
    bool ok = (place->url ? store_is_unused(place->url, error) : lock >= 0) &&
              stage(&in, scratch, admin_hash, !place->blobs, &summary->blobs, error);

    summary->lacks_blobs = ok && !summary->blobs && names_blobs(scratch);
    if (ok && summary->blobs)
        ok = place->blobs ? take_blobs(&in, place->blobs, &summary->blobs, error)
                          : error_set(error, "the backup has blobs, and the config names a bucket; restore "
                                             "without --config, and copy the folder `blobs` into the bucket");
    ok = ok && (place->url ? store_copy_live(scratch, place->url, error)
                           : move_store_in(scratch, place->folder, &summary->set_aside, error));
    if (lock >= 0)
        close(lock);
    return ok;
}
