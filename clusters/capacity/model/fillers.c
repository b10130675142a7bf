#include "clusters/capacity/model/fillers.h"

/* A name is this, the resource, "@" and the priority. So it matches no pattern of an accelerator's. */
#define PREFIX "filler:"

void fillers_add(struct resources *room, const struct resources *requests, int64_t priority)
{
    ARRAY_EACH(amount, requests->items, requests->count) {
        const char *name = FORMAT(PREFIX "%s@%lld", amount->name, (long long)priority);

        if (amount->value > 0)
            resources_set(room, name, quantity_add(resources_get(room, name), amount->value));
    }
}

bool fillers_below(const struct resources *room, int64_t priority, struct resources *sum)
{
    bool any = false;

    ARRAY_EACH(amount, room->items, room->count) {
        const char *mark =
            *amount->name == *PREFIX && text_starts(amount->name, PREFIX) ? strrchr(amount->name, '@') : NULL;

        if (!mark || strtoll(mark + 1, NULL, 10) >= priority)
            continue;
        any = true;
        if (!sum)
            break;
        const char *start = amount->name + strlen(PREFIX), *name = FORMAT("%.*s", (int)(mark - start), start);
        resources_set(sum, name, quantity_add(resources_get(sum, name), amount->value));
    }
    return any;
}
