/* These commands make a backup, and put one back. */
#include "store/backup.h"
#include "base/crypto/crypto.h"
#include "base/file.h"
#include "cli/admin/release.h"
#include "cli/admin/scratch.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"
#include "gateway/config.h"
#include "gateway/gateway.h"

#include <sys/stat.h>
#include <unistd.h>

#define PLACE_FLAGS                                                                \
    {"store", 0, "URL", "the gateway's store, if that is in PostgreSQL"},          \
    {                                                                              \
        "config", 0, "F", "the gateway's config, if that says where its blobs are" \
    }

/* A site is a gateway's place, as its own flags would give it, and a folder to work in. */
struct backup_site {
    struct store_place place;
    char *blobs;
    struct scratch scratch;
    struct backup_summary summary;
};
#define site_auto CLEANUP(site_clear) struct backup_site

static void site_clear(struct backup_site *site)
{
    scratch_remove(&site->scratch);
    free(site->blobs);
    free(site->summary.set_aside);
}

static bool read_place(struct backup_site *site, const struct invocation *invocation, struct error *error)
{
    const char *folder = flag_value(invocation, "data"), *url = flag_value(invocation, "store");

    if (url && !store_is_url(url))
        return error_set(error,
                         "--store takes a postgresql:// URL; without it, the store is SQLite in --data");
    autofree char *sign = xasprintf("%s/" SHARED_STORE_FILE, folder);
    if (!url && access(sign, F_OK) == 0)
        return error_set(
            error,
            "the gateway of %s last ran on PostgreSQL; give its --store, or to use SQLite again, remove %s",
            folder, sign);
    struct gateway_config *config = gateway_config_read(flag_value(invocation, "config"), error);
    if (!config)
        return false;
    if (!config->blobs.bucket)
        site->blobs =
            config->blobs.folder ? xstrdup(config->blobs.folder) : xasprintf("%s/" BLOBS_FOLDER, folder);
    gateway_config_destroy(config);
    site->place = (struct store_place){.folder = folder,
                                       .url = url,
                                       .blobs = site->blobs,
                                       .guesses_blobs = !flag_value(invocation, "config")};
    return true;
}

/* The file gets its name only once it is whole and on disk. */
static bool write_file(struct backup_site *site, const char *target, struct error *error)
{
    autofree char *temporary = xasprintf("%s/backup.XXXXXX", site->scratch.path);
    int fd = mkstemp(temporary);
    FILE *file = fd >= 0 ? fdopen(fd, "wb") : NULL;

    if (!file)
        return error_set(error, "cannot write beside %s: %m", target);
    bool ok = backup_write(&site->place, site->scratch.path, file, &site->summary, error) &&
              ((fsync(fd) == 0 && rename(temporary, target) == 0) ||
               error_set(error, "cannot write %s: %m", target));
    fclose(file);
    file_sync_folder_of(target);
    return ok;
}

static int run_backup(const struct invocation *invocation)
{
    const char *folder = flag_value(invocation, "data"), *target = invocation->arguments[0];
    bool piped = text_equal(target, "-");
    autofree char *beside = piped ? xstrdup(folder) : file_beside(target, ".");
    autofree char *own_store = xasprintf("%s/muster.db", folder);
    site_auto site = {0};
    struct error error;

    if (!piped && access(target, F_OK) == 0)
        return fail("%s exists; name a new file, or - for standard output", target);
    if (!flag_value(invocation, "store") && access(own_store, F_OK) != 0)
        return fail("cannot read %s: %m; --data must be a gateway's folder, with --store for PostgreSQL",
                    own_store);
    if (piped)
        output_make_private();
    if (!read_place(&site, invocation, &error) || !scratch_make(&site.scratch, beside, &error) ||
        !(piped ? backup_write(&site.place, site.scratch.path, stdout, &site.summary, &error)
                : write_file(&site, target, &error)))
        return fail("%s", error.text);
    print_line(stderr,
               "wrote %s; clusters' credentials in it need the gateway's key file, which it does not hold",
               piped ? "the backup" : target);
    if (site.summary.lacks_blobs)
        print_line(
            stderr,
            "warning: it lacks the logs and the code, since %s has no blob; bring that folder back, or if "
            "they are in another, give --config, and back up again",
            site.blobs);
    else if (site.summary.in_bucket)
        print_line(stderr, "the logs and the code are in a bucket, so copy that now");
    return EXIT_DONE;
}

/* A backup is read twice, so one that comes through a pipe is first kept in a file that has no name. */
static FILE *open_backup(const char *path, const char *scratch, struct error *error)
{
    FILE *in = text_equal(path, "-") ? stdin : fopen(path, "rbe");
    char block[1 << 16];

    if (!in)
        error_set(error, "cannot read %s: %m", path);
    if (!in || fseeko(in, 0, SEEK_CUR) == 0)
        return in;
    autofree char *spool_path = xasprintf("%s/spool", scratch);
    FILE *spool = fopen(spool_path, "w+be");
    unlink(spool_path);
    for (size_t length; spool && !ferror(spool) && (length = fread(block, 1, sizeof block, in));)
        fwrite(block, 1, length, spool);
    bool ok = spool && !ferror(spool) && !ferror(in) && fseeko(spool, 0, SEEK_SET) == 0;
    if (!ok)
        error_set(error, "cannot copy the backup to %s: %m", scratch);
    fclose(in);
    if (spool && !ok)
        fclose(spool);
    return ok ? spool : NULL;
}

static bool restore_file(struct backup_site *site, const char *path, struct error *error)
{
    autofree char *token_file = xasprintf("%s/" ADMIN_TOKEN_FILE, site->place.folder);
    autofree char *token = file_read_text(token_file, error);
    autofree char *journal = xasprintf("%s-wal", path), *beside = file_beside(path, ".");
    struct stat status;

    if (stat(journal, &status) == 0 && status.st_size)
        return error_set(
            error,
            "its last changes are in %s; first make one file of both, with `muster backup --data %s FILE`",
            journal, beside);
    FILE *file = open_backup(path, site->scratch.path, error);
    if (!file)
        return false;
    if (token)
        text_trim_end(token);
    bool ok = backup_restore(&site->place, site->scratch.path, file,
                             token ? crypto_sha256_text(token).hex : NULL, &site->summary, error);
    fclose(file);
    return ok;
}

static int run_restore(const struct invocation *invocation)
{
    const char *folder = flag_value(invocation, "data");
    site_auto site = {0};
    struct error error;

    if (flag_value(invocation, "release"))
        return folder || invocation->argument_count
                   ? fail_usage(invocation, "--release asks the running gateway, and takes no --data or FILE")
                   : release_restored(invocation);
    if (!folder || !invocation->argument_count || flag_value(invocation, "dry-run"))
        return fail_usage(invocation,
                          "give --data DIR and a FILE, or else --release, which --dry-run goes with");
    if (!read_place(&site, invocation, &error) || !file_make_folder(folder, &error) ||
        !scratch_make(&site.scratch, folder, &error) ||
        !restore_file(&site, invocation->arguments[0], &error))
        return fail("cannot restore %s: %s", invocation->arguments[0], error.text);
    print_line(stdout, "restored the store and %lld file%s of logs and code%s%s",
               (long long)site.summary.blobs, text_plural(site.summary.blobs),
               site.summary.blobs ? " to " : "", site.summary.blobs ? site.blobs : "");
    if (site.summary.set_aside)
        print_line(stdout, "the store that was there is now in %s", site.summary.set_aside);
    if (site.summary.lacks_blobs)
        print_line(stdout, "the backup has no blobs, so the gateway needs its folder or bucket of those");
    print_line(stdout, "start the gateway with its key file; it starts no job, and admits only admins, until "
                       "`muster restore --release`");
    return EXIT_DONE;
}

const struct command command_backup = {
    "backup",
    "--data DIR FILE",
    "Copy a gateway's store and blobs, while it runs, to a new file or with - to standard output",
    1,
    1,
    run_backup,
    {{"data", 0, "DIR", "the gateway's folder", true}, PLACE_FLAGS}};
const struct command command_restore = {
    "restore",
    "--data DIR FILE | --release",
    "Put a backup back, or let the gateway that was started on it go on",
    0,
    1,
    run_restore,
    {{"data", 0, "DIR", "the folder of the gateway, which must be stopped"},
     PLACE_FLAGS,
     {"release", 0, NULL, "show the jobs that will start and the tokens that will work again, and let them"},
     {"dry-run", 0, NULL, "with --release, only show them"}}};
