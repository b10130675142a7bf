/* Starting. */
#include "gateway/companions/state.h"

struct companions *companions_load(const struct companions_options *options, struct error *error)
{
    struct companions *companions = xcalloc(1, sizeof *companions);

    *companions = (struct companions){
        .uses = *options,
        .catalog = json_object(),
        .definitions = json_object(),
        .refusals = json_object(),
        .copy_slots =
            shares_create(options->loop, (struct share_limits){.total = 128, .tenant = 32, .user = 16}),
        .offer_slots = shares_create(options->loop, (struct share_limits){.tenant = 1}),
        .push_slots =
            shares_create(options->loop, (struct share_limits){.total = 32, .tenant = 12, .user = 8})};
    scheduler_set_companions(options->scheduler, companions->catalog);
    sweep_start(companions);
    return store_load_companions(options->store, catalog_enter, companions, error) ? companions : NULL;
}
