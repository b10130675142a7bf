/* Lets a restored gateway go on, after showing what that means: `muster restore --release`. */
#pragma once

#include "cli/terminal/command.h"

int release_restored(const struct invocation *invocation);
