#include "api/kinds/common/reader.h"

void reader_alias(struct reader *reader, const char *normal_path, const char *path)
{
    json_object_set_new(reader->aliases, normal_path, tree_string(path));
}

void reader_copy(struct reader *reader, const char *to_path, const char *from_path)
{
    if (!tree_get(reader->from, from_path))
        return;
    tree_copy(reader->to, to_path, reader->from, from_path);
    reader_alias(reader, FORMAT("spec.%s", to_path), FORMAT("spec.%s", from_path));
}

json_t *reader_add_role(struct reader *reader, const char *name, const char *path, json_t *template)
{
    json_t *roles = tree_array(reader->to, "roles");
    json_t *role = json_pack("{s:s,s:O*}", "name", name, "template", template);

    reader_alias(reader, FORMAT("spec.roles[%zu]", json_array_size(roles)), path);
    json_array_append_new(roles, role);
    return role;
}

json_t *reader_role(const struct reader *reader, const char *name)
{
    return tree_find(tree_get(reader->to, "roles"), "name", name);
}

json_t *reader_add_rule(struct reader *reader, const char *role, const char *event, const char *action)
{
    json_t *rule = json_pack("{s:s*,s:s,s:s}", "role", role, "event", event, "action", action);

    json_array_append_new(tree_array(reader->to, "rules"), rule);
    return rule;
}

void reader_check_managed_by(struct reader *reader, const char *from_path)
{
    const char *manager = tree_text(reader->from, from_path);

    if (manager && !reader->options->in_cluster && !text_equal(manager, MANAGED_BY_MUSTER))
        findings_warn(reader->findings, FORMAT("spec.%s", from_path),
                      "has no effect: a job sent to the gateway is run by Muster, not by %.80s", manager);
}
