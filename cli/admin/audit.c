#include "base/url.h"
#include "cli/client/client.h"

static int run(const struct invocation *invocation)
{
    text_auto path = {0};

    text_printf(&path, "/v1/audit");
    for (const struct flag *flag = invocation->command->flags; !text_equal(flag->name, "output"); flag++) {
        autofree char *value = url_escape(text_or(flag_value(invocation, flag->name), ""));

        text_printf(&path, "%c%s=%s", flag == invocation->command->flags ? '?' : '&', flag->name, value);
    }
    return client_print_list(invocation, path.data, "TIME ACTOR ADDRESS ACTION SUBJECT DETAIL",
                             "time actor address action subject detail");
}

const struct command command_audit = {
    "audit",
    "",
    "Show who changed what, newest first",
    0,
    0,
    run,
    {
        {"actor", 0, "NAME", "only this token's changes"},
        {"subject", 0, "ID", "only those to this job, cluster, queue, token or namespace"},
        {"limit", 0, "N", "at most this many, up to 1000; 100 if unset"},
        {"cursor", 0, "NEXT", "go on from an earlier page"},
        OUTPUT_FLAG,
    }};
