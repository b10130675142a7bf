#include "api/after.h"

#include "api/names.h"

#include <strings.h>

json_t *after_parse(const char *text)
{
    autofree char *copy = xstrdup(text);
    json_auto_t *awaited = json_object();

    for (char *rest = copy, *item; (item = strsep(&rest, ", \t\r\n"));) {
        const char *name = strsep(&item, ":");
        bool any_end = item && strcasecmp(item, "ended") == 0;

        if (!*name && !item)
            continue;
        if (!name_is_valid(name, NAME_SUBDOMAIN) || (item && !any_end && strcasecmp(item, "succeeded") != 0))
            return NULL;
        json_object_set_new(awaited, name,
                            json_boolean(any_end && !json_is_false(json_object_get(awaited, name))));
    }
    return json_object_size(awaited) && json_object_size(awaited) <= AFTER_MOST ? json_incref(awaited) : NULL;
}
