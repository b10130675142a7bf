#include "store/engine/backend.h"

#include "base/text.h"

char *backend_describe_insert(const char *table, struct values row)
{
    text_auto columns = {0};
    text_auto parameters = {0};

    for (size_t i = 0; i < row.count; i++) {
        text_join(&columns, ", ", "\"%s\"", row.items[i].name);
        text_join(&parameters, ", ", ":%s", row.items[i].name);
    }
    return xasprintf("INSERT INTO %s (%s) VALUES (%s)", table, text_get(&columns), text_get(&parameters));
}
