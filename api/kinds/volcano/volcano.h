/* Shared by the files that make up the Volcano Job. */
#pragma once

#include "api/kinds/common/reader.h"

extern const struct framework framework_volcano;

/* Turns the job's and its tasks' policies into rules. */
void volcano_read_policies(struct reader *reader);
/* Returns whether a plugin writes the tasks' sizes into the pods, so that they cannot change. */
bool volcano_plugins_fix_sizes(const json_t *plugins);

/* A plugin's argument, or its default. */
const char *volcano_flag(const struct job *job, const char *plugin, const char *name);
int volcano_number(const struct job *job, const char *plugin, const char *name);
bool volcano_switch(const struct job *job, const char *plugin, const char *name);
void volcano_check_flags(const struct job *job, const char *plugin, const json_t *arguments, const char *path,
                         struct findings *findings);
