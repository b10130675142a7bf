/* Parts end where the files' names say so, and around large files, so that a change to one file changes few
 * parts. */
#include "cli/code/archive.h"

#include "api/render/code.h"
#include "base/compress.h"
#include "base/crypto/crypto.h"
#include "base/json/string_list.h"
#include "base/url.h"
#include "cli/code/tar.h"
#include "cli/terminal/output.h"

#include <unistd.h>

enum { LARGE_FILE = 256 << 10, LARGEST_NAMED = 5, MOST_WITHHELD_NAMED = 30 };

struct code_archive {
    FILE *spool;   /* The spool has the parts, one after the other. */
    json_t *parts; /* Each part is {digest, size}. */
    struct text pending;
    struct digest digest;
    size_t files;
    int64_t size;
    struct string_list sent_to;
};

static const char *describe_size(int64_t size, char *buffer)
{
    return size < 1 << 20 ? text_format_into(buffer, "%lld KiB", (long long)((size + 1023) >> 10))
                          : text_format_into(buffer, "%.1f MiB", (double)size / (1 << 20));
}

#define SIZE(size) describe_size(size, (char[TEXT_SHORT]){0})

static void show_progress(const char *doing, int64_t done, int64_t all)
{
    if (!isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\r\033[K");
    if (doing)
        fprintf(stderr, "%s: %s of %s", doing, SIZE(done), SIZE(all));
}

static void end_part(struct code_archive *archive)
{
    text_auto frame = {0};

    if (!archive->pending.length)
        return;
    compress_bytes(archive->pending.data, archive->pending.length, &frame);
    text_clear(&archive->pending);
    fwrite(frame.data, 1, frame.length, archive->spool);
    json_array_append_new(archive->parts,
                          json_pack("{s:s,s:I}", "digest", crypto_sha256(frame.data, frame.length).hex,
                                    "size", (json_int_t)frame.length));
}

static bool take_bytes(void *context, const char *bytes, size_t length)
{
    struct code_archive *archive = context;

    for (size_t part; length; bytes += part, length -= part) {
        part = (size_t)min64((int64_t)length, LARGEST_CODE_PART - (int64_t)archive->pending.length);
        text_add(&archive->pending, bytes, part);
        if (archive->pending.length == LARGEST_CODE_PART)
            end_part(archive);
    }
    return true;
}

static int compare_sizes(const void *a, const void *b)
{
    return compare64(((const struct folder_entry *)b)->size, ((const struct folder_entry *)a)->size);
}

static bool check_size(struct folder *folder, const char *path, struct error *error)
{
    const char *advice = "list what the job does not need in .musterignore, and put data on a volume";
    text_auto largest = {0};

    if (folder->count > MOST_CODE_FILES)
        return error_set(error, "%s has over %d files, such as %.200s; %s", path, MOST_CODE_FILES,
                         folder->entries[MOST_CODE_FILES].path, advice);
    if (folder->size <= LARGEST_CODE)
        return true;
    mem_sort(folder->entries, folder->count, sizeof *folder->entries, compare_sizes);
    for (size_t i = 0; i < folder->count && i < LARGEST_NAMED && folder->entries[i].size; i++)
        text_join(&largest, ", ", "%.70s (%s)", folder->entries[i].path, SIZE(folder->entries[i].size));
    return error_set(error, "%.60s has %s, and code may be %d MiB; the largest files are %s; %s", path,
                     SIZE(folder->size), LARGEST_CODE >> 20, largest.data, advice);
}

static bool pack(struct code_archive *archive, const struct folder *folder, struct error *error)
{
    struct tar_writer *writer = tar_begin(take_bytes, archive);
    bool ok = true;

    ARRAY_EACH(entry, folder->entries, folder->count) {
        if (!ok)
            break;
        autofree char *source = xasprintf("%s%s", folder->root, entry->path);
        struct digest name = crypto_sha256_text(entry->path);

        /* One name in 32 ends a part. */
        if (entry->size >= LARGE_FILE || (name.hex[0] == '0' && name.hex[1] < '8'))
            end_part(archive);
        ok = tar_add(writer, entry, source, error);
        if (entry->size >= LARGE_FILE) {
            end_part(archive);
            show_progress("packing", archive->size, folder->size);
        }
        archive->size += entry->size;
        archive->files += !S_ISDIR(entry->mode);
    }
    tar_end(writer);
    end_part(archive);
    show_progress(NULL, 0, 0);
    return ok && ((fflush(archive->spool) == 0 && !ferror(archive->spool)) ||
                  error_set(error, "cannot write a temporary file: %m"));
}

static void name_withheld(const struct folder *folder)
{
    text_auto names = {0};

    for (size_t i = 0; i < folder->withheld_count && i < MOST_WITHHELD_NAMED; i++)
        text_join(&names, ", ", "%s", folder->withheld[i]);
    if (folder->withheld_count > MOST_WITHHELD_NAMED)
        text_printf(&names, " and %zu more", folder->withheld_count - MOST_WITHHELD_NAMED);
    if (names.length)
        print_line(stderr,
                   "left out as credentials or environments: %s; to send one, add a line such as !%s to "
                   ".musterignore",
                   names.data, folder->withheld[0]);
}

struct code_archive *code_archive_pack(const char *path, struct error *error)
{
    struct code_archive *archive = xcalloc(1, sizeof *archive);
    folder_auto folder = {0};
    text_auto digests = {0};

    *archive = (struct code_archive){tmpfile(), json_array()};
    if (!(archive->spool || error_set(error, "cannot make a temporary file: %m")) ||
        !folder_read(&folder, path, true, MOST_CODE_FILES, error) || !check_size(&folder, path, error) ||
        !pack(archive, &folder, error)) {
        code_archive_destroy(archive);
        return NULL;
    }
    name_withheld(&folder);
    if (!archive->files)
        print_line(stderr, "warning: %s has no file that .gitignore and .musterignore let through", path);
    TREE_EACH(part, archive->parts)
        text_printf(&digests, "%s\n", tree_text(part, "digest"));
    archive->digest = crypto_sha256_text(text_get(&digests));
    return archive;
}

const char *code_archive_digest(const struct code_archive *archive)
{
    return archive->digest.hex;
}

static bool send_part(const struct code_archive *archive, struct client *client, const json_t *part,
                      int64_t offset, const char *query)
{
    size_t size = (size_t)tree_int(part, "size", 0);
    autofree char *bytes = xrealloc(NULL, size);
    struct call call = {"PUT", FORMAT("/v1/code/parts/%s%s", tree_text(part, "digest"), query),
                        .bytes = bytes, size, .repeatable = true};

    if (pread(fileno(archive->spool), bytes, size, offset) != (ssize_t)size)
        return !fail("cannot read a temporary file: %m");
    json_auto_t *reply = client_try(client, &call);
    return call.status == 204 || !fail("%s", tree_text(reply, "detail"));
}

bool code_archive_upload(struct code_archive *archive, struct client *client, const char *namespace)
{
    json_auto_t *offer = json_pack("{s:O}", "parts", archive->parts);
    json_auto_t *missing = json_object();
    text_auto query = {0};
    int64_t all = 0, sent = 0, offset = 0;

    if (string_list_has(&archive->sent_to, namespace))
        return true;
    url_add_query(&query, "namespace", namespace);
    struct call call = {"POST", FORMAT("/v1/code%s", query.data), offer, .repeatable = true};
    json_auto_t *reply = client_try(client, &call);
    if (call.status != 200)
        return !fail("%s", tree_text(reply, "detail"));
    TREE_EACH(digest, tree_get(reply, "missing"))
        json_object_set_new(missing, json_string_value(digest), json_true());
    TREE_EACH(part, archive->parts)
        all += json_object_get(missing, tree_text(part, "digest")) ? tree_int(part, "size", 0) : 0;
    TREE_EACH(part, archive->parts) {
        bool is_missing = json_object_del(missing, tree_text(part, "digest")) == 0;

        if (is_missing && !send_part(archive, client, part, offset, query.data))
            return false;
        sent += is_missing ? tree_int(part, "size", 0) : 0;
        offset += tree_int(part, "size", 0);
        show_progress("uploading", sent, all);
    }
    show_progress(NULL, 0, 0);
    print_line(stderr, "code: %zu file%s, %s; %s", archive->files, text_plural((int64_t)archive->files),
               SIZE(archive->size), sent ? FORMAT("sent %s", SIZE(sent)) : "unchanged, so nothing was sent");
    string_list_add(&archive->sent_to, namespace);
    return true;
}

void code_archive_destroy(struct code_archive *archive)
{
    if (!archive)
        return;
    if (archive->spool)
        fclose(archive->spool);
    json_decref(archive->parts);
    text_clear(&archive->pending);
    string_list_clear(&archive->sent_to);
    free(archive);
}
