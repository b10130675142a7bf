/* Listens for a running gang's output, by asking for its containers' last lines. Silence is only ever proved
 * by an answer for every container, and only the lines' own times are compared, so no two clocks are. */
#pragma once

#include "operator/cache/record.h"

/* After each pass: listens while the job runs, if it has asked for that. */
void silence_follow(struct record *record, const struct status *status);
/* Returns whether the gang of this round has been silent for too long. */
bool silence_is_proved(const struct record *record, int round);
void silence_stop(struct record *record);
