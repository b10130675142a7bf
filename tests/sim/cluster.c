/* The simulated operators, and the books on what their pods really hold. */
#include "clusters/capacity/report/report.h"
#include "tests/sim/sim.h"

#define GPU "nvidia.com/gpu"

static int model_of(const struct node_class *class)
{
    return class->model[1] - '0';
}

void sim_add_cluster(struct sim *sim, const int nodes_by_model[SIM_MODELS])
{
    struct sim_cluster *cluster = APPEND(sim->clusters, sim->cluster_count);
    json_auto_t *facts = json_object();

    cluster->candidate = scheduler_add_cluster(sim->scheduler, FORMAT("c%zu", sim->cluster_count));
    snapshot_set_namespace(&cluster->snapshot, "default", facts);
    cluster->snapshot.knows_nodes = cluster->snapshot.knows_all_pods = sim->has_racks;
    if (sim->has_racks)
        string_list_add(&cluster->snapshot.topology_levels, "rack");
    for (int model = 0; model < SIM_MODELS; model++)
        for (int i = 0; i < nodes_by_model[model]; i++) {
            struct node_class *class = xcalloc(1, sizeof *class);

            *class =
                (struct node_class){.pool = xstrdup("default"), .position = cluster->snapshot.class_count};
            *APPEND(cluster->snapshot.classes, cluster->snapshot.class_count) = class;
            labels_add(&class->labels, "nvidia.com/gpu.product", FORMAT("m%d", model));
            if (sim->has_racks) {
                class->name = xasprintf("n%zu", class->position);
                labels_add(&class->labels, "rack", FORMAT("r%d-%d", model, i / SIM_RACK_NODES));
            }
            node_class_find_model(class);
            resources_set(&class->allocatable, GPU, SIM_NODE_GPUS * QUANTITY_ONE);
            resources_set(&class->allocatable, "pods", 110 * QUANTITY_ONE);
            struct node_group *group = snapshot_add_group(&cluster->snapshot, class, &class->allocatable, 1);
            *APPEND(group->hashes, group->hash_count) = node_hash(FORMAT("n%zu", class->position));
            cluster->gpus += SIM_NODE_GPUS;
        }
    cluster->report_due = sim->now;
}

void sim_report(struct sim *sim, struct sim_cluster *cluster)
{
    json_auto_t *report = json_pack("{s:{s:{}},s:o}", "namespaces", "default", "jobsVersion",
                                    tree_format("%lld", (long long)cluster->version));

    for (size_t i = 0; i < sim->job_count; i++) {
        const struct sim_job *job = sim->jobs[i];

        for (int pod = 0; pod < job->live && cluster == &sim->clusters[job->cluster]; pod++)
            node_group_add_occupant(
                cluster->snapshot.groups[job->nodes[pod]],
                (struct occupant){job->key, .pods = 1, .rank = pod < job->pods ? -1 : pod});
    }
    report_write_nodes(&cluster->snapshot, report);
    for (size_t i = 0; i < cluster->snapshot.group_count; i++)
        node_group_forget_occupants(cluster->snapshot.groups[i]);
    candidate_set_report(cluster->candidate, report);
    cluster->report_due = 0;
}

static void count_pod(struct sim *sim, const struct sim_job *job, int node, int sign)
{
    struct sim_cluster *cluster = &sim->clusters[job->cluster];
    struct node_group *group = cluster->snapshot.groups[node];
    int model = model_of(group->class);

    resources_add(
        &group->free,
        &(struct resources){(struct amount[]){{GPU, job->gpus * QUANTITY_ONE}, {"pods", QUANTITY_ONE}}, 2},
        -sign);
    for (int i = job->queue; i >= 0; i = sim->queues[i].parent) {
        struct sim_queue *queue = &sim->queues[i];

        queue->used += sign * job->gpus;
        queue->used_by_model[model] += sign * job->gpus;
        sim_check(sim, queue->cap == SIM_UNCAPPED || queue->used <= queue->cap, "q%d passed its cap", i);
        sim_check(sim,
                  queue->model_caps[model] == SIM_UNCAPPED ||
                      queue->used_by_model[model] <= queue->model_caps[model],
                  "q%d passed its cap on m%d", i, model);
    }
    if (!cluster->report_due)
        cluster->report_due = sim->now + sim->lag;
}

static bool is_selected(const void *context, int role, const struct node_class *class)
{
    const struct role_allocation *own = ((const struct sim_job *)context)->allocation->roles;

    return !own->model_label || text_equal(own->model, class->model);
}

static double price(const void *context, const struct node_group *group, const struct resources *free,
                    const struct resources *requests, int pods)
{
    return report_price_choice(((const struct sim_job *)context)->allocation->placement.choice, group, free,
                               requests, pods);
}

void sim_add_pods(struct sim *sim, struct sim_job *job, int pods)
{
    struct snapshot *snapshot = &sim->clusters[job->cluster].snapshot;
    struct gang gang = job->allocation->shape->gang;
    struct gang_role role = gang.roles[0];
    fit_auto fit = {0};

    role.count = job->live ? 0 : min_int(job->pods, pods);
    role.extra = pods - job->live - role.count;
    struct node_assignment assignment = {0};
    autofree char *told = allocation_describe_nodes(job->allocation);
    assignment_read(&assignment, 1, told);
    autofree uint32_t *hashes = assignment.hashes;
    role.wishes = hashes + job->live;
    role.wish_count = assignment.count - job->live;
    gang.roles = &role;
    if (!fit_gang(&fit, snapshot, &gang,
                  &(struct fit_options){.beside = job->live ? snapshot->groups[job->nodes[0]]->class : NULL,
                                        .allow = is_selected,
                                        .price = price,
                                        .context = job}))
        return;
    for (size_t i = 0; i < fit.spot_count; i++)
        for (int pod = 0; pod < fit.spots[i].pods; pod++) {
            job->pod_ends[job->live] = sim->now + job->work + job->live * SECOND / 10;
            count_pod(sim, job, job->nodes[job->live++] = (int)fit.spots[i].group->class->position, 1);
        }
}

void sim_remove_pods(struct sim *sim, struct sim_job *job, int keep)
{
    while (job->live > keep)
        count_pod(sim, job, job->nodes[--job->live], -1);
}
