/* `muster restore --release` lets a restored gateway go on, after showing what that means. */
#pragma once

#include "cli/terminal/command.h"

int release_restored(const struct invocation *invocation);
