#include "cli/code/tar.h"

#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct tar_writer {
    struct archive *archive;
    tar_sink *sink;
    void *context;
    bool broken;
};

static la_ssize_t on_write(struct archive *archive, void *context, const void *bytes, size_t length)
{
    const struct tar_writer *writer = context;

    return writer->broken || writer->sink(writer->context, bytes, length) ? (la_ssize_t)length : -1;
}

struct tar_writer *tar_begin(tar_sink *sink, void *context)
{
    struct tar_writer *writer = xcalloc(1, sizeof *writer);

    *writer = (struct tar_writer){mem_check(archive_write_new()), sink, context};
    /* GNU's format keeps a name as bytes, whatever the locale. */
    archive_write_set_format_gnutar(writer->archive);
    archive_write_set_bytes_per_block(writer->archive, 0);
    archive_write_open(writer->archive, writer, NULL, on_write, NULL);
    return writer;
}

static bool add_content(struct tar_writer *writer, FILE *file, const char *source, int64_t size,
                        struct error *error)
{
    char block[64 << 10];

    for (size_t length; size > 0 && (length = fread(block, 1, sizeof block, file)) &&
                        archive_write_data(writer->archive, block, length) > 0;)
        size -= (int64_t)length;
    if (ferror(file))
        return error_set(error, "cannot read %s: %m", source);
    return !size || error_set(error, "%s changed while it was read, or could not be sent; try again", source);
}

bool tar_add(struct tar_writer *writer, const struct folder_entry *entry, const char *source,
             struct error *error)
{
    FILE *file = entry->size ? fopen(source, "rbe") : NULL;
    char target[PATH_MAX] = "";

    if (entry->size && !file)
        return error_set(error, "cannot read %s: %m", source);
    struct archive_entry *header = mem_check(archive_entry_new());
    archive_entry_set_pathname(header, entry->path);
    archive_entry_set_mode(header, (entry->mode & S_IFMT) | (entry->mode & S_IXUSR ? 0755 : 0644));
    archive_entry_set_size(header, entry->size);
    if (S_ISLNK(entry->mode) && readlink(source, target, sizeof target - 1) > 0)
        archive_entry_set_symlink(header, target);
    bool ok = archive_write_header(writer->archive, header) >= ARCHIVE_WARN ||
              error_set(error, "cannot pack %s: %s", source,
                        text_or(archive_error_string(writer->archive), "the write failed"));
    archive_entry_free(header);
    ok = ok && (!file || add_content(writer, file, source, entry->size, error));
    if (file)
        fclose(file);
    /* libarchive fills a short entry with zeros, which must not pass for the file's content. */
    writer->broken |= !ok;
    archive_write_finish_entry(writer->archive);
    return ok;
}

void tar_end(struct tar_writer *writer)
{
    archive_write_free(writer->archive);
    free(writer);
}

static la_ssize_t on_read(struct archive *archive, void *context, const void **bytes)
{
    const struct tar_extraction *extraction = context;

    return extraction->source(extraction->context, bytes);
}

/* Returns NULL if the path is not among what was asked for. */
static char *rename_path(const struct tar_extraction *extraction, const char *path)
{
    if (!extraction->from)
        return xstrdup(path);
    return text_starts(path, extraction->from) && strchr("/", path[strlen(extraction->from)])
               ? xasprintf("%s%s", extraction->to, path + strlen(extraction->from))
               : NULL;
}

static bool extract_entry(struct archive *archive, struct archive_entry *entry,
                          const struct tar_extraction *extraction, struct error *error)
{
    const int flags = ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_SYMLINKS |
                      ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS;
    const char *name = text_or(archive_entry_pathname(entry), ""), *linked = archive_entry_hardlink(entry);
    autofree char *path = rename_path(extraction, name);
    autofree char *original = linked ? rename_path(extraction, linked) : NULL;
    mode_t type = archive_entry_filetype(entry), mode = archive_entry_perm(entry) & 0777;

    if (!path || (linked ? !original : type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK))
        return error_set(
            error, "the archive has %.200s, which is no file, folder or link, or was not asked for", name);
    archive_entry_set_pathname(entry, path);
    archive_entry_set_hardlink(entry, original);
    if (extraction->for_anyone)
        mode = mode & S_IXUSR ? 0777 : 0666;
    archive_entry_set_perm(entry, mode);
    return archive_read_extract(archive, entry, flags) == ARCHIVE_OK ||
           error_set(error, "cannot unpack %.200s: %s", path,
                     text_or(archive_error_string(archive), "it is cut short"));
}

bool tar_extract(const struct tar_extraction *extraction, struct error *error)
{
    struct archive *archive = mem_check(archive_read_new());
    struct archive_entry *entry;
    int64_t bytes = 0;
    bool ok = true;

    archive_read_support_format_tar(archive);
    if (extraction->compressed)
        archive_read_support_filter_zstd(archive);
    if (extraction->for_anyone)
        umask(0);
    int result = archive_read_open(archive, (void *)extraction, NULL, on_read, NULL);
    while (ok && (result == ARCHIVE_OK || result == ARCHIVE_WARN) &&
           ((result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK || result == ARCHIVE_WARN)) {
        /* An entry takes room even if it is empty. */
        bytes += min64(archive_entry_size(entry), INT32_MAX) + 512;
        ok = (!extraction->most_bytes || bytes <= extraction->most_bytes ||
              error_set(error, "the archive is larger than code may be")) &&
             extract_entry(archive, entry, extraction, error);
    }
    if (ok && result != ARCHIVE_EOF)
        ok = error_set(error, "cannot read the archive: %s",
                       text_or(archive_error_string(archive), "it is cut short"));
    archive_read_free(archive);
    return ok;
}
