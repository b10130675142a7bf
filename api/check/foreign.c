/* The annotations of the projects that Muster stands in for, and Kueue's labels. Their controllers never see
 * the job, so each such key is either honoured where it stands or warned of. */
#include "api/check/check.h"
#include "api/kube/names.h"
#include "api/render/render.h"

enum { JOB_LABEL = KEYS_OF_POD << 1, MOST_PARAMETERS = 100, LONGEST_PARAMETER = 255 };

static bool names_volcano(const struct job *job)
{
    return render_wanted_scheduler(job, DEFAULT_COSCHEDULING_NAME) == GANG_VOLCANO;
}

static bool has_exclusive_role(const struct job *job)
{
    JOB_EACH_ENTRY(role, job)
        if (job->roles[role].exclusive_topology)
            return true;
    return false;
}

#define RUN_TIME KUEUE_PARAMETER_PREFIX "maxRunDurationSeconds"
#define ON_POD_TEMPLATE "it is read only among a pod template's annotations; move it there"
#define IN_JOB_LABELS "it is read only among the job's own labels; move it there"
#define OWN_GANG "Muster makes the job's gang and its PodGroup itself; remove it"

/* The first row whose `part` is in a key decides. */
static const struct foreign_key {
    const char *part;
    const char *advice;
    int honoured_at;
    bool (*honoured_if)(const struct job *job); /* This may be NULL. */
} foreign_keys[] = {
    {KUEUE_QUEUE, IN_JOB_LABELS, JOB_LABEL},
    {KUEUE_PRIORITY_CLASS, IN_JOB_LABELS, JOB_LABEL},
    {KUEUE_PARAMETER_PREFIX, "it is read only among the job's own annotations; move it there", KEYS_OF_JOB},
    {KUEUE_REQUIRED_TOPOLOGY, ON_POD_TEMPLATE, KEYS_OF_POD},
    {KUEUE_PREFERRED_TOPOLOGY, ON_POD_TEMPLATE, KEYS_OF_POD},
    {"kueue.x-k8s.io/podset-unconstrained-topology", ON_POD_TEMPLATE, KEYS_OF_POD},
    {"kueue.x-k8s.io/podset-",
     "of Kueue's topologies, only the required and the preferred one are; use those"},
    {"kueue.x-k8s.io/max-exec-time-seconds", "set activeDeadlineSeconds instead"},
    {"kueue.x-k8s.io/job-min-parallelism", "to start with fewer pods, set " ANNOTATION_GANG ": \"false\""},
    {"kueue.x-k8s.io/", "Muster admits the job, and Kueue never sees it; remove it"},
    {JOBSET_EXCLUSIVE, "it is read only on a JobSet, or on the template of one of its Jobs; move it there",
     KEYS_OF_JOB | KEYS_OF_GROUP, has_exclusive_role},
    {"jobset.sigs.k8s.io/", "Muster makes the pods, and JobSet's controller never sees the job; remove it"},
    {"scheduling.volcano.sh/queue-name", "name the queue in the job's spec, or with " ANNOTATION_QUEUE},
    {"scheduling.volcano.sh/group-", OWN_GANG},
    {"scheduling.k8s.io/group-name", OWN_GANG},
    {"volcano.sh/",
     "only Volcano's scheduler reads it, on the job or on a pod template; put it there with schedulerName: "
     "volcano, or remove it",
     KEYS_OF_JOB | KEYS_OF_POD, names_volcano},
    /* Kubeflow's webhook acts on any pod, whoever has made it. */
    {"admission.kubeflow.org/", ON_POD_TEMPLATE, KEYS_OF_POD},
    {"kubeflow.org/", "Muster makes the pods, and Kubeflow's controllers never see the job; remove it"},
    {"workload.codeflare.dev.appwrapper/", "the job's own restart policy, limits and TTL decide; set those"},
};

static const struct foreign_key *find_key(const char *key)
{
    for (size_t i = 0; i < ARRAY_LEN(foreign_keys); i++)
        if (strstr(key, foreign_keys[i].part))
            return &foreign_keys[i];
    return NULL;
}

/* Recipes often repeat a setting of the job on its templates, and then nothing is lost. */
static bool repeats_jobs_own(const struct job *job, const struct foreign_key *row, struct tree_field entry)
{
    return job && (row->honoured_at & (JOB_LABEL | KEYS_OF_JOB)) &&
           (!row->honoured_if || row->honoured_if(job)) &&
           json_equal(entry.value, json_object_get(tree_get(job->object, row->honoured_at & JOB_LABEL
                                                                             ? "metadata.labels"
                                                                             : "metadata.annotations"),
                                                   entry.key));
}

static void check_key(const struct job *job, struct tree_field entry, int place, const char *path,
                      struct findings *findings)
{
    const struct foreign_key *row = find_key(entry.key);

    if (!row || repeats_jobs_own(job, row, entry) ||
        ((row->honoured_at & place) && (!job || !row->honoured_if || row->honoured_if(job))))
        return;
    findings_warn(findings, FORMAT("%s.%s", path, entry.key), "is not honoured: %s", row->advice);
}

void check_foreign_keys(const struct job *job, const json_t *metadata, enum keys_place place,
                        const char *path, struct findings *findings)
{
    TREE_EACH_FIELD(note, tree_get(metadata, "annotations"))
        check_key(job, note, (int)place, FORMAT("%s.annotations", path), findings);
    /* The other projects' labels only say what a thing is. */
    TREE_EACH_FIELD(label, tree_get(metadata, "labels"))
        if (text_starts(label.key, "kueue.x-k8s.io/"))
            check_key(job, label, place == KEYS_OF_JOB ? JOB_LABEL : 0, FORMAT("%s.labels", path), findings);
}

void check_provisioning_parameters(const struct job *job, struct findings *findings)
{
    const char *run_time = job_annotation(job, RUN_TIME);
    int64_t seconds = 0;
    int count = 0;

    if (run_time && (!text_to_int(run_time, &seconds) || seconds <= 0))
        findings_warn(
            findings, "metadata.annotations." RUN_TIME,
            "is no number of seconds, which is all that GKE takes there; write one such as \"3600\"");
    TREE_EACH_FIELD(note, tree_get(job->object, "metadata.annotations"))
        if (text_starts(note.key, KUEUE_PARAMETER_PREFIX) &&
            (++count > MOST_PARAMETERS || json_string_length(note.value) > LONGEST_PARAMETER))
            findings_error(
                findings, FORMAT("metadata.annotations.%s", note.key),
                "a ProvisioningRequest takes %d parameters of %d characters; use fewer or shorter ones",
                MOST_PARAMETERS, LONGEST_PARAMETER);
}
