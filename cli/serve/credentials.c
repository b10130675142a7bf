/* This command is for a gateway in a pod, whose image has no shell to read its files with. */
#include "base/file.h"
#include "cli/terminal/command.h"
#include "cli/terminal/output.h"

static int run(const struct invocation *invocation)
{
    static const char *const names[] = {"token", "ca", "key"}, *const files[] = {"admin.token", "ca.crt",
                                                                                 "store.key"};
    int which = text_index(invocation->arguments[0], names, ARRAY_LEN(names));
    struct error error;

    if (which < 0)
        return fail_usage(invocation, "expected token, ca or key");
    autofree char *path = xasprintf("%s/%s", flag_value(invocation, "data"), files[which]);
    autofree char *text = file_read_text(path, &error);
    if (!text_equal(names[which], "ca"))
        output_make_private();
    return text ? fputs(text, stdout) < 0 : fail("%s", error.text);
}

const struct command command_credentials = {
    "credentials",
    "--data DIR token|ca|key",
    "Print the admin's token, the CA or the key from a gateway's folder",
    1,
    1,
    run,
    {{"data", 0, "DIR", "the gateway's folder", true}}};
