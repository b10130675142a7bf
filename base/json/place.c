#include "base/json/place.h"

json_t *place_value(const struct place *place)
{
    return json_is_array(place->parent) ? json_array_get(place->parent, place->index)
                                        : json_object_get(place->parent, place->key);
}

void place_clear(struct place *place)
{
    free(place->key);
}
