#include "api/check/steering.h"

#include "api/kube/names.h"
#include "api/render/render.h"

static const char *const lists[] = {"spec.initContainers", "spec.containers"};

static bool is_unset(const json_t *value)
{
    return !value || json_is_null(value) || json_is_false(value) ||
           ((json_is_array(value) || json_is_object(value) || json_is_string(value)) &&
            json_array_size(value) + json_object_size(value) + json_string_length(value) == 0);
}

/* This takes the tree. */
static struct digest digest_of(json_t *tree)
{
    json_auto_t *own = tree;
    autofree char *text = is_unset(own) ? NULL : tree_dump_sorted(own);

    return text ? crypto_sha256_text(text) : (struct digest){0};
}

static void add(json_t *found, const char *key, json_t *value)
{
    if (!is_unset(value))
        json_object_set(found, key, value);
}

static void add_digest(json_t *found, const char *key, struct digest digest)
{
    if (*digest.hex)
        json_object_set_new(found, key, json_string(digest.hex));
}

static json_t *own_steering(const json_t *container)
{
    static const char *const harmless[] = {
        "name",  "image",           "imagePullPolicy", "resources",          "resizePolicy",
        "ports", "securityContext", "restartPolicy",   "restartPolicyRules", "terminationMessagePolicy"};
    json_t *found = json_object();

    TREE_EACH_FIELD(field, container)
        if (text_index(field.key, harmless, ARRAY_LEN(harmless)) < 0)
            add(found, field.key, field.value);
    return found;
}

/* Some kinds give a container its command, or keys or a shell with which another pod runs one there. All such
 * kinds add a command or a volume. */
static bool is_wired(const struct job *job)
{
    JOB_EACH_ENTRY(role, job) {
        json_auto_t *added = render_additions(job, role);

        if (tree_get(added, "spec.volumes"))
            return true;
        TREE_EACH(container, tree_get(added, "spec.containers"))
            if (tree_get(container, "command") || tree_get(container, "args"))
                return true;
    }
    return false;
}

/* In a job that is wired, every container steers every other. A job's code is mounted in all of them. */
static struct digest digest_of_job(const struct job *job)
{
    json_t *found = json_object();

    tree_set(found, "code", tree_string(job_annotation(job, ANNOTATION_CODE)));
    if (!is_wired(job))
        return digest_of(found);
    add(found, "options", (json_t *)job->options);
    JOB_EACH_ENTRY(role, job)
        for (size_t i = 0; i < ARRAY_LEN(lists); i++)
            TREE_EACH(container, tree_get(job->roles[role].template, lists[i]))
                json_array_append_new(
                    tree_array(found, "containers"),
                    json_pack("[O?,o]", tree_get(container, "image"), own_steering(container)));
    return digest_of(found);
}

static struct digest digest_of_pod(const json_t *spec)
{
    static const char *const reaching[] = {"shareProcessNamespace", "hostAliases", "dnsConfig"};
    json_t *found = json_object();

    for (size_t i = 0; i < ARRAY_LEN(reaching); i++)
        add(found, reaching[i], tree_get(spec, reaching[i]));
    return digest_of(found);
}

struct digest steering_of(struct steering *steering, const struct role *role, const json_t *container)
{
    if (!steering->role)
        steering->of_job = digest_of_job(steering->job);
    if (steering->role != role) {
        steering->role = role;
        steering->of_pod = digest_of_pod(tree_get(role->template, "spec"));
        steering->of_volumes = digest_of(json_incref(tree_get(role->template, "spec.volumes")));
    }
    json_t *own = own_steering(container), *found = json_object();
    if (tree_get(own, "volumeMounts") || tree_get(own, "volumeDevices"))
        add_digest(found, "volumes", steering->of_volumes);
    add_digest(found, "container", digest_of(own));
    add_digest(found, "pod", steering->of_pod);
    add_digest(found, "job", steering->of_job);
    return digest_of(found);
}
