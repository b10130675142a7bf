#include "cli/install/installation.h"
#include "cli/install/served.h"
#include "cli/terminal/output.h"

static int run(const struct invocation *invocation)
{
    const char *what = invocation->arguments[0];
    json_auto_t *objects = json_array();
    int status = EXIT_DONE;

    if (text_equal(what, "crds")) {
        status = installation_add_crds(objects, invocation);
    } else if (text_equal(what, "operator")) {
        status = installation_add_operator(objects, invocation);
    } else if (text_equal(what, "gateway")) {
        installation_add_access(objects);
        if (flag_value(invocation, "image"))
            installation_add_gateway(objects, flag_value(invocation, "image"));
    } else {
        return fail_usage(invocation, "expected crds, operator or gateway, not \"%s\"", what);
    }
    if (status == EXIT_DONE)
        print_objects(objects, wants_json(invocation));
    return status;
}

const struct command command_manifests = {
    "manifests",
    "crds|operator|gateway",
    "Print what a member cluster needs, for `kubectl apply --server-side -f -`",
    1,
    1,
    run,
    {
        SERVE_FLAG,
        {"image", 0, "IMAGE",
         "the operator's, if not " DEFAULT_IMAGE "; with `gateway`, adds the gateway itself"},
        OPERATOR_CONFIG_FLAG,
        NO_DEPLOYMENT_FLAG,
        {"output", 'o', "json|yaml", "the format; YAML if unset"},
    }};
