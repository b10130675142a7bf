#include "gateway/access/oidc_config.h"

#include "base/url.h"

bool oidc_is_safe_url(const char *text)
{
    url_auto url = url_split(text);

    return text_equal(url.scheme, "https") ||
           (text_equal(url.scheme, "http") && !url.user && url_is_loopback(&url));
}

void oidc_config_read(struct oidc_config *config, const json_t *section, struct findings *findings)
{
    *config = (struct oidc_config){
        tree_text(section, "issuer"), tree_text(section, "audience"),
        text_or(tree_text(section, "usernameClaim"), "sub"),
        text_or(tree_text(section, "groupsClaim"), "groups"),
        .login = {tree_text(section, "login.clientId"), tree_text(section, "login.clientSecret"),
                  text_or(tree_text(section, "login.scope"), "openid offline_access"),
                  tree_is(section, "login.token", "access")}};
    if (config->issuer && !oidc_is_safe_url(config->issuer))
        findings_error(findings, "oidc.issuer", "must start with https://");
    TREE_EACH(mapping, tree_get(section, "groups")) {
        struct oidc_group *group = APPEND(config->groups, config->group_count);

        *group = (struct oidc_group){tree_text(mapping, "group"),
                                     access_named(text_or(tree_text(mapping, "role"), "user"))};
        group->team = tree_text(mapping, "team");
        string_list_add(&group->namespaces, group->team);
        string_list_read(&group->namespaces, tree_get(mapping, "namespaces"));
        if (!tree_get(mapping, "role") && !tree_get(mapping, "team"))
            findings_missing(findings, FORMAT("oidc.groups[%zu].role", TREE_INDEX(mapping)),
                             " unless it names a team");
        if (text_equal(group->name, ""))
            findings_error(findings, FORMAT("oidc.groups[%zu].group", TREE_INDEX(mapping)),
                           "is empty; name a group");
        if (group->access == ACCESS_ADMIN && group->namespaces.count)
            findings_error(findings, FORMAT("oidc.groups[%zu].namespaces", TREE_INDEX(mapping)),
                           "an admin has every namespace; remove them, or make the role user");
    }
}

void oidc_config_clear(struct oidc_config *config)
{
    for (size_t i = 0; i < config->group_count; i++)
        string_list_clear(&config->groups[i].namespaces);
    free(config->groups);
    *config = (struct oidc_config){0};
}
