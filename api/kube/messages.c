#include "api/kube/messages.h"

bool message_is_of_quota(const char *message)
{
    return message && strstr(message, "exceeded quota");
}

bool message_is_of_webhook(const char *message)
{
    return message && strstr(message, "admission webhook");
}

bool message_is_of_pod_security(const char *message)
{
    return message && strstr(message, "violates PodSecurity");
}

bool message_is_of_own_limit(const char *message)
{
    return message && strstr(message, " exceed") && !text_starts(message, "The node ");
}

static bool has_any(const char *message, const char *const *phrases, size_t count)
{
    ARRAY_EACH(phrase, phrases, message ? count : 0)
        if (strcasestr(message, *phrase))
            return true;
    return false;
}

/* A layer that is "not found" may be missing only from a mirror, or from the node's own store. */
bool message_is_of_absent_image(const char *message)
{
    static const char *const phrases[] = {"manifest unknown", "name unknown", "repository does not exist",
                                          "no match for platform"};

    return has_any(message, phrases, ARRAY_LEN(phrases)) ||
           (message && strstr(message, "not found") && !strstr(message, "content digest") &&
            !strstr(message, "failed to copy") && !strstr(message, "failed to extract"));
}

bool message_is_of_denied_image(const char *message)
{
    static const char *const phrases[] = {"unauthorized", "forbidden", "denied", "no basic auth credentials",
                                          "no such host"};

    return has_any(message, phrases, ARRAY_LEN(phrases));
}

bool message_is_of_autopilot(const char *message)
{
    return message && strcasestr(message, "autopilot");
}

/* The message reads "Node scale up in zones A, B associated with this pod failed: ...". */
void message_read_failed_zones(const char *message, struct string_list *zones)
{
    const char *start = strstr(text_or(message, ""), " in zones "),
               *end = start ? strstr(start, " associated with ") : NULL;
    size_t skipped = strlen(" in zones ");
    autofree char *list =
        end && end > start + skipped ? xstrndup(start + skipped, (size_t)(end - start) - skipped) : NULL;

    for (char *rest = list, *zone; (zone = strsep(&rest, ", "));)
        if (*zone)
            string_list_add(zones, zone);
}
