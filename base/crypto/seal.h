/* Authenticated encryption of text, by AES-256-GCM under the SHA-256 of a secret. */
#pragma once

#include "base/text.h"

/* `subject` says what the text belongs to, and must be the same to open it. */
char *seal_text(const char *secret, const char *subject, const char *text);
/* Returns NULL if the secret or the subject is another, or the sealed text was changed. */
char *seal_open(const char *secret, const char *subject, const char *sealed);
