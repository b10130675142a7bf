#include "clusters/kube/list_reader.h"

enum { ITEMS_DEPTH = 2 };

/* Returns whether the character ends an item. */
static bool scan(struct list_reader *reader, char character)
{
    if (reader->in_string) {
        reader->in_string = reader->escaped || character != '"';
        reader->escaped = !reader->escaped && character == '\\';
    } else if (character == '"') {
        reader->in_string = true;
    } else if (character == '{' || character == '[') {
        if (reader->depth == ITEMS_DEPTH)
            reader->item_at = reader->scanned;
        if (++reader->depth == ITEMS_DEPTH)
            reader->in_items = character == '[';
    } else if (character == '}' || character == ']') {
        reader->in_items &= --reader->depth >= ITEMS_DEPTH;
        return reader->in_items && reader->depth == ITEMS_DEPTH;
    }
    return false;
}

const char *list_reader_next(struct list_reader *reader, size_t *length)
{
    while (reader->scanned < reader->input.length) {
        const char *character = reader->input.data + reader->scanned;
        bool was_in_items = reader->in_items, ends_item = scan(reader, *character);

        reader->scanned++;
        if (!was_in_items || !reader->in_items)
            text_add(&reader->envelope, character, 1);
        if (ends_item) {
            *length = reader->scanned - reader->item_at;
            return reader->input.data + reader->item_at;
        }
    }
    size_t done = reader->in_items && reader->depth > ITEMS_DEPTH ? reader->item_at : reader->scanned;
    if (done)
        text_drop(&reader->input, done);
    reader->scanned -= done;
    reader->item_at = 0;
    return NULL;
}

void list_reader_clear(struct list_reader *reader)
{
    text_clear(&reader->input);
    text_clear(&reader->envelope);
    *reader = (struct list_reader){0};
}
