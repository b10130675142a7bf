/* This folder reads, writes and walks JSON and YAML trees. What a user wrote is read within bounds on depth
 * and size.
 *
 * Shorthand for jansson trees. A path is keys joined by dots; getters take NULL and absent paths. */
#pragma once

#include "base/text.h"

#include <jansson.h>

/* Loops that declare their own variables. `break` and `continue` work as usual. */
#define TREE_EACH(item, array)                  \
    for (struct {                               \
             json_t *list;                      \
             size_t at;                         \
         } item##_in = {(array), 0};            \
         item##_in.list; item##_in.list = NULL) \
        for (json_t * item; (item = json_array_get(item##_in.list, item##_in.at)); item##_in.at++)
/* The position of `item` in the TREE_EACH that declared it. */
#define TREE_INDEX(item) (item##_in.at)
/* `field.key` and `field.value`. The body may delete the current field. */
#define TREE_EACH_FIELD(field, object) \
    for (struct tree_field field = tree_fields(object); tree_next_field(&field);)

struct tree_field {
    const char *key;
    json_t *value;
    json_t *object;
    void *next;
};

struct tree_field tree_fields(const json_t *object);
bool tree_next_field(struct tree_field *field);

json_t *tree_get(const json_t *tree, const char *path);
/* Returns NULL unless there is a string at the path. */
const char *tree_text(const json_t *tree, const char *path);
/* For keys that hold dots, such as labels: `key` within the object at `path`. */
const char *tree_entry(const json_t *tree, const char *path, const char *key);
bool tree_is(const json_t *tree, const char *path, const char *text);
int64_t tree_int(const json_t *tree, const char *path, int64_t fallback);
bool tree_true(const json_t *tree, const char *path);
int64_t tree_time(const json_t *tree, const char *path);
/* The first object in `array` whose `key` is `text`. */
json_t *tree_find(const json_t *array, const char *key, const char *text);
bool tree_has_text(const json_t *array, const char *text);

/* These make the objects along the path as needed. */
json_t *tree_object(json_t *tree, const char *path);
json_t *tree_array(json_t *tree, const char *path);
/* Takes the reference to `value`. NULL sets nothing. */
void tree_set(json_t *tree, const char *path, json_t *value);
/* Shares the value at `from_path`, if there is one. */
void tree_copy(json_t *tree, const char *path, const json_t *from, const char *from_path);
void tree_set_entry(json_t *tree, const char *path, const char *key, const char *text);

/* Returns a copy of a string, or of "" for any other value, in which each NUL is a question mark. */
char *tree_dup_string(const json_t *string);
/* A string from any bytes: what is not UTF-8 becomes '?'. NULL gives NULL. */
json_t *tree_string(const char *text);
json_t *tree_format(const char *format, ...) PRINTF(1, 2);
/* Returns NULL for moment 0. */
json_t *tree_moment(int64_t moment);

/* tree_write.c: the first gives compact text in the tree's own order. The second sorts the keys, so that
 * equal trees give equal text. */
char *tree_dump(const json_t *tree);
char *tree_dump_sorted(const json_t *tree);

/* tree_read.c: does as json_loadb, but faster. Of its flags it takes those for duplicates, NUL and the end of
 * the text. */
json_t *tree_read(const char *text, size_t length, size_t flags, json_error_t *fault);
/* Parses text that a program wrote, or returns NULL if that is absent or no JSON. */
json_t *tree_parse(const char *text);
/* Returns about how many bytes of memory the tree takes, which is many times its text. */
int64_t tree_weight(const json_t *tree);
