#include "tests/bench/packing/trace.h"

#include "base/file.h"

static char *models[TRACE_MOST_MODELS];

const char *trace_model(int bit)
{
    return models[bit];
}

static unsigned model_bits(char *names)
{
    unsigned bits = 0;

    for (const char *name; (name = strsep(&names, "|")) && *name;) {
        int bit = 0;

        while (bit < TRACE_MOST_MODELS - 1 && models[bit] && !text_equal(models[bit], name))
            bit++;
        if (!models[bit])
            models[bit] = xstrdup(name);
        bits |= 1U << bit;
    }
    return bits ? bits : ANY_MODEL;
}

bool trace_read(const char *path, struct items *items)
{
    enum { MOST_COLUMNS = 16 };
    struct error unused;
    autofree char *text = file_read_text(path, &unused);
    char *rest = text, *header = strsep(&rest, "\n");
    const char *columns[MOST_COLUMNS] = {0};

    for (int i = 0; header && i < MOST_COLUMNS; i++)
        columns[i] = strsep(&header, ",\r");
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        struct item *item = APPEND(items->all, items->count);

        item->models = ANY_MODEL;
        for (int i = 0; line && i < MOST_COLUMNS; i++) {
            char *cell = strsep(&line, ",\r");

            if (text_equal(columns[i], "cpu_milli"))
                item->cpu = strtoll(cell, NULL, 10);
            else if (text_equal(columns[i], "memory_mib"))
                item->memory = strtoll(cell, NULL, 10);
            else if (text_equal(columns[i], "gpu") || text_equal(columns[i], "num_gpu"))
                item->gpus = (int)strtol(cell, NULL, 10);
            else if (text_equal(columns[i], "model") || text_equal(columns[i], "gpu_spec"))
                item->models = model_bits(cell);
        }
    }
    return items->count > 0;
}
