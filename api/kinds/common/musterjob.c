/* MusterJob is the normal form, so there is nothing to translate. */
#include "api/kinds/common/reader.h"
#include "api/kube/names.h"

static void read_musterjob(struct reader *reader)
{
    json_object_update(reader->to, reader->from);
}

static bool is_ours(const json_t *object)
{
    return true;
}

static const struct framework no_framework = {.name = "none", .options_type = "NoOptions"};
static const struct family muster = {.write_status = status_to_json, .is_ours = is_ours};

const struct kind kind_musterjob = {.api_version = MUSTER_API_VERSION,
                                    .name = "MusterJob",
                                    .plural = "musterjobs",
                                    .spec_type = "MusterJobSpec",
                                    .family = &muster,
                                    .framework = &no_framework,
                                    .read = read_musterjob,
                                    .is_normal_form = true};
