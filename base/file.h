/* Whole files. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* Adds the file to `out`. "-" is standard input. */
bool file_read(const char *path, struct text *out, struct error *error);
/* Returns NULL on failure. */
char *file_read_text(const char *path, struct error *error);
/* Mode 0600. The file is either wholly there or unchanged, even after a crash. */
bool file_write(const char *path, const char *bytes, size_t length, struct error *error);
bool file_write_secret(const char *path, const char *content, struct error *error);
/* Makes a file's new name outlast a power cut. */
void file_sync_folder_of(const char *path);
/* Makes a folder and its parents, with the mode 0700. */
bool file_make_folder(const char *path, struct error *error);
/* `path` as seen from the folder that holds `anchor`. */
char *file_beside(const char *anchor, const char *path);
