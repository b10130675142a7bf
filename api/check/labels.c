/* The keys and values of labels and annotations. */
#include "api/check/check.h"
#include "api/kube/names.h"

void check_labels(const json_t *labels, const char *path, bool with_values, struct findings *findings)
{
    TREE_EACH_FIELD(label, labels) {
        autofree char *key = with_values ? xstrdup(label.key) : text_lower(label.key);

        if (!name_is_valid(key, NAME_LABEL_KEY))
            findings_error(findings, FORMAT("%s.%s", path, label.key), "the key must be %s",
                           name_rule_text(NAME_LABEL_KEY));
        else if (with_values && !name_is_valid(json_string_value(label.value), NAME_LABEL_VALUE))
            findings_error(findings, FORMAT("%s.%s", path, label.key), "must be %s",
                           name_rule_text(NAME_LABEL_VALUE));
    }
}
