#include "cli/client/sign_in.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

/* A token is refreshed this long before its end, or halfway through a shorter life. */
#define MARGIN MINUTE

static char *path_of(const struct client *client)
{
    return xasprintf("%s/login.json", client->folder);
}

static json_t *read_all(const struct client *client)
{
    autofree char *path = path_of(client);
    autofree char *text = file_read_text(path, &(struct error){0});
    json_auto_t *all = tree_parse(text);

    return json_is_object(all) ? json_incref(all) : json_object();
}

static void take(struct client *client, const json_t *entry)
{
    text_replace(&client->token, tree_text(entry, "token"));
    client->refresh_at = tree_time(entry, "refreshAt");
}

/* A refresh token may work only once, so commands take turns. Returns what must be closed. */
static int lock(const struct client *client)
{
    int folder = open(client->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (folder >= 0)
        flock(folder, LOCK_EX);
    return folder;
}

static void unlock(const int *folder)
{
    if (*folder >= 0)
        close(*folder);
}

static bool save(struct client *client, const json_t *answer, const char *refresh_token)
{
    autofree char *path = path_of(client);
    json_auto_t *all = read_all(client);
    int64_t life = tree_int(answer, "expiresIn", 0) * SECOND;
    struct error error;

    json_object_del(all, client->addresses);
    if (answer)
        json_object_set_new(all, client->addresses,
                            json_pack("{s:s*,s:s*,s:o}", "token", tree_text(answer, "token"), "refreshToken",
                                      text_or(tree_text(answer, "refreshToken"), refresh_token), "refreshAt",
                                      tree_moment(clock_now() + life - min64(life / 2, MARGIN))));
    take(client, json_object_get(all, client->addresses));
    autofree char *text = tree_dump(all);
    return file_write_secret(path, text, &error) || !fail("%s", error.text);
}

bool sign_in_keep(struct client *client, const json_t *answer)
{
    struct error error;

    if (!file_make_folder(client->folder, &error))
        return !fail("%s", error.text);
    CLEANUP(unlock) int held = lock(client);
    return save(client, answer, NULL);
}

bool sign_in_resume(struct client *client)
{
    CLEANUP(unlock) int held = lock(client);
    json_auto_t *all = read_all(client);
    const json_t *entry = json_object_get(all, client->addresses);

    take(client, entry);
    if (!entry || clock_now() < client->refresh_at || !tree_text(entry, "refreshToken"))
        return true;
    json_auto_t *grant = json_pack("{s:s}", "refreshToken", tree_text(entry, "refreshToken"));
    struct call call = {
        .method = "POST", .path = "/login/token", .body = grant, .repeatable = true, .anonymous = true};
    json_auto_t *answer = call_make(client, &call);
    if (call.status == 200)
        return save(client, answer, tree_text(entry, "refreshToken"));
    return call_may_pass(&call) ||
           !fail("your sign-in has ended (%s); run `muster login`", tree_text(answer, "detail"));
}
