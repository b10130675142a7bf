/* YAML to and from JSON trees, on libyaml. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

/* See document_parse and document_lines. `lines` is an array to fill, or NULL. */
json_t *yaml_read(const char *text, size_t length, json_t *lines, struct error *error);
/* Adds one document, opened by `---`. */
void yaml_write(const json_t *document, struct text *out);
/* The value of an unquoted scalar under YAML 1.1, as kubectl types it. */
json_t *yaml_type_scalar(const char *text);
