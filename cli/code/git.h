/* This asks git about the files under a folder. */
#pragma once

#include "base/error.h"
#include "base/json/tree.h"

/* Both members are sets of whole paths, in which a folder has no closing slash. */
struct git_listing {
    json_t *tracked; /* This also has each folder that holds a tracked file. */
    json_t *ignored; /* This leaves out what is inside an ignored folder. */
};
#define git_listing_auto CLEANUP(git_listing_clear) struct git_listing

/* Every folder here ends in a slash. */
bool git_is_top(const char *folder);
/* The folder must be in a repository. If the repository ignores the folder itself, the listing is left
 * empty. */
bool git_list(struct git_listing *listing, const char *folder, struct error *error);
void git_listing_clear(struct git_listing *listing);
