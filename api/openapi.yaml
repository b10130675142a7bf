openapi: 3.1.0
info:
  title: Muster
  version: v1
  description: >-
    One gateway for training jobs on several Kubernetes clusters. A request that needs a token may have the header
    `Muster-Deadline`, with a time. If the gateway reads it later than that, it does nothing and answers 410.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [{bearer: []}]
paths:
  /healthz:
    get:
      summary: Whether the gateway is up.
      security: []
      responses: &health
        "200": {description: It is., content: {application/json: {schema: {$ref: "#/components/schemas/Health"}}}}
  /readyz:
    get:
      summary: Whether it has loaded its store, and its last commit succeeded.
      security: []
      responses: {<<: *health, default: {$ref: "#/components/responses/Problem"}}
  /openapi.json:
    get:
      summary: This description.
      security: []
      responses:
        "200": {description: OpenAPI 3.1., content: {application/json: {schema: {type: object, required: [paths]}}}}

  /v1/jobs:
    post:
      summary: Submit one job, with its companions if it has any.
      description: The job is on disk when the reply comes. A job that nothing can hold today stays Queued.
      parameters:
        - {name: namespace, in: query, schema: {type: string}, description: For a manifest that names none.}
        - {name: dryRun, in: query, schema: {type: boolean}, description: Store nothing; say where it would go.}
        - {name: rerunOf, in: query, schema: {type: string}, description: A job's id. The new job gets the ConfigMaps and Secrets as that one has them.}
        - name: Idempotency-Key
          in: header
          schema: {type: string, maxLength: 255}
          description: The same key and body give the same job again, for as long as that job is stored.
      requestBody:
        required: true
        content: {application/json: {schema: {type: object}}, application/yaml: {schema: {type: object}}}
      responses:
        "201": &job
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/Job"}}}
        "200": {<<: *job, description: "A dry run: the job with an empty id, and `clusters`."}
        default: &problem {$ref: "#/components/responses/Problem"}
    get:
      summary: A page of jobs, newest first.
      description: A page ends early once its jobs have 5,000 roles in all.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, schema: {type: string}, description: The `next` of the page before.}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: queue, in: query, schema: {type: string}, description: With the queues below it.}
        - {name: cluster, in: query, schema: {type: string}}
        - {name: search, in: query, schema: {type: string}, description: "Part of a name, or a whole id."}
        - {name: submitter, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
        - {name: labelSelector, in: query, schema: {type: string}, description: "It thins each page, so a page may be empty and not the last."}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Job"}}
                  next: {type: [string, "null"]}
        default: *problem
  /v1/jobs/{id}:
    parameters: &which-job
      - {name: id, in: path, required: true, schema: {type: string}, description: "An id, or else a name, for its newest job."}
      - {name: namespace, in: query, schema: {type: string, default: default}, description: Where to look for a name.}
    get:
      summary: One job.
      responses: &job-or-problem {"200": *job, default: *problem}
    delete:
      summary: Stop the job, and remove its record, pods and logs.
      responses:
        "202": {<<: *job, description: It is stopping; its record goes once it has.}
        "204": {description: It is deleted.}
        default: *problem
  /v1/jobs/{id}/events:
    parameters: *which-job
    get:
      summary: The job's last 1000 events, oldest first.
      responses:
        "200":
          description: The events.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Event"}}}
        default: *problem
  /v1/jobs/{id}/incidents:
    parameters: *which-job
    get:
      summary: The job's last 200 incidents, oldest first. Each is also one of its events.
      responses:
        "200":
          description: The incidents.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Incident"}}}
        default: *problem
  /v1/jobs/{id}/logs:
    parameters: *which-job
    get:
      summary: A container's log, live or kept; or those of all, merged by time.
      description: 409 while the pod has yet to start, and 404 if nothing was kept of it.
      parameters:
        - &role {name: role, in: query, schema: {type: string}, description: By default the one that decides success.}
        - &index {name: index, in: query, schema: {type: integer, default: 0}}
        - &container {name: container, in: query, schema: {type: string}}
        - {name: all, in: query, schema: {type: boolean}, description: "Every pod and container, each line with a prefix."}
        - {name: attempt, in: query, schema: {type: integer, minimum: 1}, description: Every run in that attempt.}
        - {name: follow, in: query, schema: {type: boolean}, description: Go on until this run of the container ends.}
        - {name: across, in: query, schema: {type: boolean}, description: "Follow across restarts and clusters, until the job ends."}
        - {name: previous, in: query, schema: {type: boolean}}
        - {name: tail, in: query, schema: {type: integer, minimum: 0}}
        - {name: timestamps, in: query, schema: {type: boolean}}
        - {name: since, in: query, schema: {type: string, format: date-time}, description: Only lines after this time.}
      responses:
        "200": {description: The log., content: {text/plain: {schema: {type: string}}}}
        default: *problem
  /v1/jobs/{id}/manifest:
    parameters: *which-job
    get:
      summary: The job's manifest, without its companions.
      responses:
        "200": {description: The manifest., content: {application/json: {schema: {type: object}}}}
        default: *problem
  /v1/jobs/{id}/exec:
    parameters: *which-job
    get:
      summary: Run a command in a container, over a WebSocket with Kubernetes's v5.channel.k8s.io or v4 protocol.
      parameters:
        - *role
        - *index
        - *container
        - {name: command, in: query, required: true, schema: {type: array, items: {type: string}}}
        - {name: stdin, in: query, schema: {type: boolean}}
        - {name: stdout, in: query, schema: {type: boolean}}
        - {name: stderr, in: query, schema: {type: boolean}}
        - {name: tty, in: query, schema: {type: boolean}}
      responses: &upgrade {"101": {description: The WebSocket is open.}, default: *problem}
  /v1/jobs/{id}/portforward:
    parameters: *which-job
    get:
      summary: Connect to a pod's port, over a WebSocket with Kubernetes's v4.channel.k8s.io protocol.
      parameters: [*role, *index, {name: ports, in: query, required: true, schema: {type: integer}}]
      responses: *upgrade
  /v1/jobs/{id}/move:
    parameters: *which-job
    post:
      summary: Give a waiting job another queue or priority.
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, properties: {queue: {type: string}, priority: {type: integer}}}}}
      responses: *job-or-problem
  /v1/jobs/{id}/why:
    parameters: *which-job
    get:
      summary: The job with `clusters`, which are as of now while it waits, and else as of its placement.
      responses: *job-or-problem
  /v1/jobs/{id}/parts:
    parameters: *which-job
    get:
      summary: The job's roles, with each group as one, and the objects that its pods name.
      responses:
        "200":
          description: Its parts.
          content:
            application/json:
              schema:
                type: object
                required: [roles, leadRole, uses, bringsCode]
                properties:
                  roles:
                    type: array
                    items:
                      type: object
                      required: [name, containers, initContainers]
                      properties:
                        name: {type: string}
                        groupOf: {type: string, description: The entry of the manifest that it is one group of.}
                        container: {type: string, description: The one that speaks for its pods.}
                        containers: {type: array, items: {type: string}}
                        initContainers: {type: array, items: {type: string}}
                        resizable: {type: object, properties: {min: {type: integer}, max: {type: integer}}}
                  leadRole: {type: string, description: The one whose first pod speaks for the job.}
                  uses:
                    type: array
                    items:
                      type: object
                      required: [kind, name, companion]
                      properties:
                        kind: {type: string}
                        name: {type: string}
                        companion: {type: boolean, description: "The gateway has it, and copies it to the job's cluster."}
                  bringsCode: {type: boolean}
        default: *problem
  /v1/jobs/{id}/pods:
    parameters: *which-job
    get:
      summary: The pods that its cluster has of this job, and not of another of its name.
      responses:
        "200":
          description: The pods.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items:
                    type: array
                    items:
                      type: object
                      required: [name, role, index, phase, node]
                      properties:
                        name: {type: string}
                        role: {type: [string, "null"]}
                        index: {type: integer}
                        phase: {type: [string, "null"]}
                        node: {type: [string, "null"]}
                  warning: {type: string, description: Why some may be missing.}
        default: *problem
  /v1/jobs/{id}/cancel:
    parameters: *which-job
    post: {summary: Stop the job for good; or the pods that a finished job has left running., responses: *job-or-problem}
  /v1/jobs/{id}/suspend:
    parameters: *which-job
    post: {summary: Stop the job's pods and free their room., responses: *job-or-problem}
  /v1/jobs/{id}/resume:
    parameters: *which-job
    post: {summary: Put a suspended job back in line., responses: *job-or-problem}
  /v1/jobs/{id}/scale:
    parameters: *which-job
    post:
      summary: Resize a role.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [replicas]
              properties: {replicas: {type: integer, minimum: 0}, role: {type: string}}
      responses: *job-or-problem

  /v1/files:
    post:
      summary: Submit a file of jobs and companions, which is taken whole or not at all.
      parameters:
        - {name: namespace, in: query, schema: {type: string}, description: For the documents that name none.}
        - {name: forJobs, in: query, schema: {type: boolean}, description: The companions are for jobs in a later request. Earlier jobs keep what they have.}
        - {name: dryRun, in: query, schema: {type: boolean}}
        - {name: Idempotency-Key, in: header, schema: {type: string, maxLength: 255}}
      requestBody:
        required: true
        content: {application/json: {schema: {type: object}}, application/yaml: {schema: {type: object}}}
      responses:
        "201": &file {description: What it held., content: {application/json: {schema: {$ref: "#/components/schemas/File"}}}}
        "200": {<<: *file, description: A dry run.}
        default: *problem
  /v1/companions:
    get:
      summary: The names of the caller's companions. A viewer is shown no Secret.
      parameters: [&namespace-query {name: namespace, in: query, schema: {type: string}}]
      responses:
        "200":
          description: The companions.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: &companions {type: array, items: {$ref: "#/components/schemas/Companion"}}}
        default: *problem
  /v1/companions/{name}:
    delete:
      summary: Delete a companion. Its copies go once no job uses them. A claim that an unfinished job uses gives 409.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: kind, in: query, required: true, schema: {type: string}}
        - {name: dryRun, in: query, schema: {type: boolean}}
        - *namespace-query
      responses: {"204": {description: It is deleted.}, default: *problem}
  /v1/profiles:
    get:
      summary: The profiles that the caller's namespaces can get. Each is stored by /v1/files, and deleted as a companion.
      responses:
        "200":
          description: Each profile's spec, with its name.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {type: object, required: [name]}}}
        default: *problem
  /v1/code:
    post:
      summary: Describe an archive of code by its parts, and learn which of them the namespace lacks.
      description: Each part is one zstd frame, and together they are a tar file. A job names the digest in `muster.dev/code`.
      parameters: [*namespace-query]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [parts]
              properties:
                parts:
                  type: array
                  items:
                    type: object
                    required: [digest, size]
                    properties: {digest: {type: string}, size: {type: integer}}
      responses:
        "200":
          description: The archive is ready if nothing is missing.
          content:
            application/json:
              schema:
                type: object
                required: [digest, missing]
                properties: {digest: {type: string}, missing: {type: array, items: {type: string}}}
        default: *problem
  /v1/code/parts/{digest}:
    put:
      summary: Upload one part of an archive.
      parameters: [{name: digest, in: path, required: true, schema: {type: string}}, *namespace-query]
      requestBody: {required: true, content: {application/zstd: {}}}
      responses: {"204": {description: It is stored.}, default: *problem}

  /v1/clusters:
    get:
      summary: Every cluster, by name.
      responses:
        "200":
          description: The clusters.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Cluster"}}}
        default: *problem
    post:
      summary: Add a cluster.
      requestBody: &settings
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ClusterSettings"}}}
      responses:
        "201": &cluster
          description: The cluster.
          content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}
        default: *problem
  /v1/clusters/{name}:
    parameters: &by-name [{name: name, in: path, required: true, schema: {type: string}}]
    get:
      summary: One cluster.
      responses: &cluster-or-problem {"200": *cluster, default: *problem}
    put:
      summary: Add a cluster, or replace its credentials and labels.
      requestBody: *settings
      responses: {"200": *cluster, "201": *cluster, default: *problem}
    patch:
      summary: Change its labels or its preference.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                labels: {type: object, additionalProperties: {type: string}}
                removeLabels: {type: array, items: {type: string}}
                preference: {type: integer}
      responses: *cluster-or-problem
    delete:
      summary: Forget a cluster that has no unfinished job.
      responses: {"204": {description: It is removed.}, default: *problem}
  /v1/clusters/{name}/drain:
    parameters: *by-name
    post:
      summary: Place no new job there.
      parameters:
        - {name: evacuate, in: query, schema: {type: boolean}, description: Also stop the jobs that can run elsewhere.}
      responses: *cluster-or-problem
  /v1/clusters/{name}/undrain:
    parameters: *by-name
    post: {summary: Place jobs there again., responses: *cluster-or-problem}
  /v1/clusters/{name}/lost:
    parameters: *by-name
    post: {summary: "Drain a cluster that is out of reach or has no operator, and take its jobs for stopped.", responses: *cluster-or-problem}
  /v1/clusters/{name}/nodes:
    parameters: *by-name
    get:
      summary: Its nodes, and what is known of their faults.
      responses:
        "200":
          description: The nodes.
          content:
            application/json:
              schema:
                type: object
                required: [items, complete]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Node"}}
                  complete: {type: boolean, description: False if the cluster tells only of nodes that have a record.}
        default: {$ref: "#/components/responses/Problem"}
  /v1/clusters/{name}/cordon:
    parameters: *by-name
    post: &node-order
      summary: Place no new pod on one of its nodes.
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [node], properties: {node: {type: string}}}}}
      responses: {"204": {description: The cluster has the order.}, default: {$ref: "#/components/responses/Problem"}}
  /v1/clusters/{name}/uncordon:
    parameters: *by-name
    post: {<<: *node-order, summary: "Place pods on that node again, and forgive its faults."}
  /v1/clusters/{name}/checks:
    parameters: *by-name
    get:
      summary: Check the cluster now, with the gateway's credentials.
      responses:
        "200": {description: The checks., content: {application/json: {schema: {$ref: "#/components/schemas/Checks"}}}}
        default: *problem
  /v1/events:
    get:
      summary: The events of the caller's jobs, server-sent. Each one's data is an Event with its `job`.
      parameters:
        - {name: after, in: query, schema: {type: integer}, description: An event's id; from now on if unset.}
        - {name: Last-Event-ID, in: header, schema: {type: integer}, description: "The same, and it wins."}
        - {name: namespace, in: query, schema: {type: string}}
      responses:
        "200": {description: The stream., content: {text/event-stream: {schema: {type: string}}}}
        default: *problem
  /v1/history:
    get:
      summary: A page of the events of the caller's jobs, newest first.
      description: A page looks at 100,000 of the fleet's events at most, so even an empty one may have a `next`.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, schema: {type: string}}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: reason, in: query, schema: {type: string}, description: "Such as Preempted, in any case."}
        - {name: since, in: query, schema: {type: string, format: date-time}}
      responses:
        "200":
          description: The page.
          content:
            application/json:
              schema:
                type: object
                required: [items, next]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next: {type: [string, "null"]}
        default: *problem
  /metrics:
    get:
      summary: Prometheus metrics, for the role metrics or a token that has every namespace.
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        default: *problem
  /v1/whoami:
    get:
      summary: The caller, and the gateway's version.
      responses:
        "200": &token {description: The token., content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: *problem
  /v1/tokens:
    get:
      summary: Every token.
      responses:
        "200": {description: The tokens., content: {application/json: {schema: {$ref: "#/components/schemas/Tokens"}}}}
        default: *problem
    post:
      summary: Make a token. Only this reply has its secret.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, role]
              properties:
                name: {type: string}
                role: {enum: [admin, user, viewer, metrics]}
                allNamespaces: {type: boolean, description: A user or a viewer needs either this or namespaces.}
                namespaces: {type: array, items: {type: string}, description: The namespaces that the token is limited to.}
                expiresIn: {type: string, default: 8760h, description: "A duration, or `never`."}
      responses: {"201": *token, default: *problem}
  /v1/tokens/{name}:
    parameters: *by-name
    delete:
      summary: Revoke a token, and end its streams.
      responses: {"204": {description: It is revoked.}, default: *problem}
  /v1/tokens/{name}/rotate:
    parameters: *by-name
    post:
      summary: Give a token a new secret, and end the old one at once.
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, properties: {expiresIn: {type: string, description: As long as before if unset.}}}
      responses: {"201": *token, default: *problem}
  /login:
    get:
      summary: Where a browser signs in, by the code flow with PKCE.
      security: []
      responses:
        "200":
          description: The issuer.
          content:
            application/json:
              schema:
                type: object
                properties: {authorizationEndpoint: {type: string}, clientId: {type: string}, scope: {type: string}}
        default: *problem
  /login/device:
    post:
      summary: Begin the device flow.
      security: []
      responses:
        "200":
          description: Show the user the URL and their code, and then ask /login/token. Times are in seconds.
          content:
            application/json:
              schema:
                type: object
                properties:
                  deviceCode: {type: string}
                  userCode: {type: string}
                  url: {type: string}
                  expiresIn: {type: integer}
                  interval: {type: integer}
        default: *problem
  /login/token:
    post:
      summary: Get a token for a device code, for a code with its verifier, or for a refresh token.
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                deviceCode: {type: string}
                code: {type: string}
                codeVerifier: {type: string}
                redirectUri: {type: string}
                refreshToken: {type: string}
      responses:
        "200":
          description: The token, or that the user has yet to agree.
          content:
            application/json:
              schema:
                type: object
                properties:
                  token: {type: string}
                  refreshToken: {type: string}
                  expiresIn: {type: integer}
                  pending: {type: boolean}
                  slowDown: {type: boolean}
        default: *problem
  /v1/checks:
    get:
      summary: Likely mistakes in the queues and teams that the caller may see.
      responses:
        "200": {description: The checks., content: {application/json: {schema: {$ref: "#/components/schemas/Checks"}}}}
        default: *problem
  /v1/teams:
    get:
      summary: The teams that the caller may see.
      responses:
        "200":
          description: The teams.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Team"}}}
        default: *problem
    post:
      summary: Make a team.
      requestBody:
        required: true
        description: Its queue's spec, with a `name`.
        content: {application/json: {schema: {type: object}}}
      responses:
        "201": &team {description: The team., content: {application/json: {schema: {$ref: "#/components/schemas/Team"}}}}
        default: *problem
  /v1/teams/{name}:
    parameters: *by-name
    delete:
      summary: Delete a team that has no unfinished job, and its namespace where that is safe. Tokens lose the namespace.
      responses: {"200": *team, default: *problem}
  /v1/namespaces:
    get:
      summary: The namespaces whose jobs may be privileged, or that have grants.
      responses:
        "200": {description: Those., content: {application/json: {schema: {$ref: "#/components/schemas/Namespaces"}}}}
        default: *problem
  /v1/namespaces/{name}:
    parameters: *by-name
    put:
      summary: Set the Pod Security Standard of the namespace's new jobs. `baseline` also withdraws every grant.
      requestBody: &namespace {content: {application/json: {schema: {$ref: "#/components/schemas/Namespace"}}}}
      responses: {"200": {<<: *namespace, description: The namespace.}, default: *problem}
    patch:
      summary: Withdraw some of the namespace's grants, and then add others. It is all or nothing.
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/GrantChange"}}}}
      responses: {"200": {<<: *namespace, description: The namespace.}, default: *problem}
  /v1/restore:
    get:
      summary: What a gateway that was restored from a backup holds back.
      responses: &restore
        "200": {description: What is held back now., content: {application/json: {schema: {$ref: "#/components/schemas/Restore"}}}}
        default: *problem
  /v1/restore/release:
    post:
      summary: Let a restored gateway start jobs and admit every token. It is safe to repeat.
      responses: *restore
  /v1/audit:
    get:
      summary: A page of changes, newest first.
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, schema: {type: string}}
        - {name: actor, in: query, schema: {type: string}}
        - {name: subject, in: query, schema: {type: string}}
      responses:
        "200": {description: The page., content: {application/json: {schema: {$ref: "#/components/schemas/Audit"}}}}
        default: *problem
  /v1/queues:
    get:
      summary: Every queue, each after its parent.
      responses:
        "200":
          description: The queues.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties: {items: {type: array, items: {$ref: "#/components/schemas/Queue"}}}
        default: *problem
    post:
      summary: Make a queue, or replace its settings.
      parameters: &queue-dry-run [{name: dryRun, in: query, schema: {type: boolean}}]
      requestBody: &queue-settings
        required: true
        description: A Queue of muster.dev/v1 or scheduling.volcano.sh/v1beta1, or the former's spec with a `name`.
        content: {application/json: {schema: {type: object}}, application/yaml: {schema: {type: object}}}
      responses: &applied-queue
        "200":
          description: The queue. A dry run gives the settings that it would have, beside its `gpus` and use as they are.
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        "201": &queue
          description: The queue.
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: *problem
  /v1/queues/{name}:
    parameters: *by-name
    get: {summary: One queue., responses: {"200": *queue, default: *problem}}
    put:
      summary: Make the queue, or replace its settings.
      parameters: *queue-dry-run
      requestBody: *queue-settings
      responses: *applied-queue
    patch:
      summary: Change some of its settings.
      parameters: *queue-dry-run
      requestBody: {required: true, description: A merge patch of its spec., content: {application/json: {schema: {type: object}}}}
      responses: *applied-queue
    delete:
      summary: Delete a queue that has no unfinished job and no queue below it.
      responses: {"204": {description: It is deleted.}, default: *problem}
  /v1/usage:
    get:
      summary: GPU-hours and cost over a period.
      parameters:
        - {name: from, in: query, schema: {type: string}, description: A date or an RFC 3339 time; 30 days before `to` if unset.}
        - {name: to, in: query, schema: {type: string}, description: Now if unset.}
        - {name: step, in: query, schema: {type: string}, description: A duration; each such part gets its own rows.}
        - {name: by, in: query, schema: {type: string, default: "queue,namespace,model"}, description: "Also cluster, submitter and job."}
        - {name: queue, in: query, schema: {type: string}, description: With those that were below it at the time.}
        - {name: submitter, in: query, schema: {type: string}}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: format, in: query, schema: {enum: [json, csv]}}
      responses:
        "200":
          description: One row for each combination that used anything.
          content:
            text/csv: {schema: {type: string}}
            application/json:
              schema:
                type: object
                required: [from, to, items]
                properties:
                  from: {type: string, format: date-time}
                  to: {type: string, format: date-time}
                  items: {type: array, items: {$ref: "#/components/schemas/Usage"}}
        default: *problem

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
  responses:
    Problem:
      description: An RFC 9457 problem. 429 and 503 come with Retry-After.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
  schemas:
    Health: {type: object, required: [status], properties: {status: {const: ok}}}
    Problem:
      type: object
      required: [type, title, status, detail, errors]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        errors: &findings {type: array, items: {$ref: "#/components/schemas/Finding"}}
        warnings: *findings
        standby: {type: boolean, description: "This gateway does not lead, and has done nothing."}
    Finding:
      type: object
      required: [field, message]
      properties:
        field: {type: string, description: "A path in the request's own manifest, or empty."}
        message: {type: string}
        line: {type: integer}
        document: {type: integer, description: "Which of the file's documents, from 1."}
    Companion:
      type: object
      required: [kind, namespace, name]
      properties:
        kind: {type: string}
        namespace: {type: string}
        name: {type: string}
        cluster: {type: string, description: Where a claim's data is.}
        refused: {type: string, description: Why a cluster does not take its last change.}
        changed: {type: boolean, description: In the reply to a file.}
    File:
      type: object
      required: [items, companions, warnings]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Job"}}
        companions: *companions
        warnings: *findings
    LastWords:
      type: object
      required: [pod, container, lines]
      properties:
        pod: {type: string}
        node: {type: [string, "null"]}
        container: {type: string}
        exitCode: {type: [integer, "null"]}
        reason: {type: [string, "null"]}
        finishedAt: {type: [string, "null"], format: date-time}
        lines: {type: array, items: {type: string}}
        message: {type: string, description: "The kubelet's message, or the container's termination message."}
        diagnosis:
          type: object
          description: What such last words usually mean.
          required: [name, meaning]
          properties: {name: {type: string}, meaning: {type: string}}
        others: {type: array, items: {$ref: "#/components/schemas/LastWords"}, description: Of up to three other pods.}
    State:
      type: string
      enum: [Queued, Provisioning, Starting, Running, Stopping, Suspended, Succeeded, Failed, Cancelled]
    Job:
      type: object
      required: [id, name, namespace, kind, queue, state, reason, message, cluster, attempt, warnings, roles,
                 restarts, recoveries, createdAt, startedAt, finishedAt]
      properties:
        id: {type: string}
        name: {type: string}
        namespace: {type: string}
        kind: {type: string}
        queue: {type: string}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: [string, "null"]}
        message: {type: [string, "null"]}
        cluster: {type: [string, "null"]}
        attempt: {type: integer, description: How many times it has been placed.}
        priority: {type: integer}
        gpus: {type: integer, description: "The accelerators of the pods that run at once, rounded up."}
        profile: {type: string, description: "From `why`, once it is placed: the profiles that its pods get, with commas."}
        growth:
          type: object
          description: From `why`, while it runs with fewer pods than it wants.
          required: [reason, message]
          properties: {reason: {type: string}, message: {type: string}}
        line:
          type: object
          description: From `why`, while it waits.
          required: [position, waiting, reason, message]
          properties:
            position: {type: integer, description: "In its queue, from 1."}
            waiting: {type: integer}
            reason: {type: string}
            message: {type: string}
        warnings: *findings
        roles:
          type: array
          items:
            type: object
            required: [name, replicas, active, succeeded, failed]
            properties:
              name: {type: string}
              replicas: {type: integer}
              active: {type: integer}
              running: {type: integer, description: The active pods that have started and are in no crash loop.}
              succeeded: {type: integer}
              failed: {type: integer}
              stopped: {type: integer, description: "Pods that were stopped before they ended, once the job had succeeded."}
              failedIndexes: {type: string, description: "Such as 2,5-7."}
        restarts: {type: integer, description: Retries spent of its backoff limit.}
        recoveries: {type: integer, description: Restarts that were not its fault.}
        createdAt: {type: string, format: date-time}
        startedAt: &optional-time {type: [string, "null"], format: date-time}
        finishedAt: *optional-time
        submitter: {type: [string, "null"], description: The name of the token that sent it.}
        estimatedStart: {<<: *optional-time, description: "While it waits, if run times tell."}
        failure: {$ref: "#/components/schemas/LastWords", description: "From `why`: the container that failed first."}
        clusters: &verdicts {type: array, items: {$ref: "#/components/schemas/Verdict"}}
    Verdict:
      type: object
      description: Of a cluster, or of one of its pools.
      required: [name, fits, reason, message]
      properties:
        name: {type: string}
        fits: {type: boolean, description: "It is false where the reason is Unproven, though the job may go there on trial."}
        chosen: {type: boolean}
        profile: {type: string, description: "Of a cluster: the profiles that the job gets there, with commas."}
        reason: {type: string}
        message: {type: string}
        pools: *verdicts
    Event:
      type: object
      required: [time, state, reason, message, cluster, attempt]
      properties:
        time: {type: string, format: date-time}
        state: {$ref: "#/components/schemas/State"}
        reason: {type: string}
        message: {type: string}
        cluster: {type: [string, "null"]}
        attempt: {type: integer}
        job: {type: object, description: "In /v1/events and /v1/history: its id, namespace, name and kind."}
    Incident:
      type: object
      required: [time, reason, message, cluster, attempt, culprit, action, spent, recoveredAt, downSeconds]
      properties:
        time: {type: string, format: date-time}
        reason: {type: string}
        message: {type: string}
        cluster: {type: [string, "null"]}
        attempt: {type: integer}
        culprit: {type: string, description: "Job, Node, Cluster or Nobody."}
        node: {type: string}
        pods: {type: array, items: {type: string}, description: Up to 16 of the pods that it explains.}
        podCount: {type: integer}
        action:
          type: string
          description: None, Wait, RestartContainer, RestartPod, RestartRole, RestartJob, ForceDelete, Shrink, Requeue, FailPod or FailJob.
        spent: {type: string, description: "Retry, Recovery or Nothing."}
        advice: {type: string}
        recoveredAt: {type: [string, "null"], format: date-time, description: When the job ran again.}
        downSeconds: {type: [integer, "null"], description: The time until then.}
    ClusterSettings:
      type: object
      required: [name, kubeconfig]
      properties:
        name: {type: string}
        kubeconfig: {type: string, description: "Its text, with inline data only: no file path and no exec plugin."}
        context: {type: string}
        labels: &labels {type: object, additionalProperties: {type: string}}
        preference: {type: integer, minimum: -1000, maximum: 1000}
    Cluster:
      type: object
      required: [name, ready, message, server, labels, preference, draining, jobs, nodes, reportedAt, gpus, pools, warnings]
      properties:
        name: {type: string}
        ready: {type: boolean}
        message: {type: string, description: Why it is not ready.}
        server: {type: [string, "null"]}
        labels: *labels
        preference: {type: integer}
        draining: {type: boolean}
        lost: {type: boolean}
        jobs: {type: integer}
        nodes: {type: integer}
        reportedAt: *optional-time
        gpus: &gpus {type: array, items: {$ref: "#/components/schemas/Accelerators"}}
        pools:
          type: array
          items:
            type: object
            required: [name, nodes, obtainableNodes, gpus]
            properties:
              name: {type: string}
              nodes: {type: integer}
              obtainableNodes: {type: integer}
              costPerHour: {type: number}
              restingUntil: {type: string, format: date-time}
              gpus: *gpus
        warnings: {type: array, items: {type: string}}
        kept:
          type: object
          description: What finished jobs have left there; only when it is asked for by name, with every namespace.
          properties: {jobs: {type: integer}, claims: {type: integer}}
        markedNodes: {type: array, items: {$ref: "#/components/schemas/Node"}, description: Those that are used last or not at all.}
        evacuation:
          type: object
          description: From a drain that evacuates.
          required: [moving, staying]
          properties:
            moving: &evacuees
              type: array
              items:
                type: object
                required: [id, namespace, name]
                properties:
                  id: {type: string}
                  namespace: {type: string}
                  name: {type: [string, "null"]}
                  message: {type: string, description: Why it stays.}
            staying: *evacuees
    Node:
      type: object
      required: [cluster, name, state, pool, model, gpus, used, faults, faultedAt, reason, message, until]
      properties:
        cluster: {type: string}
        name: {type: string}
        state: {type: string, description: "Ready, NotReady, Unschedulable, Cordoned, Ending, LeftOut or Suspect."}
        pool: {type: [string, "null"]}
        model: {type: [string, "null"]}
        gpus: {type: [integer, "null"]}
        used: {type: [integer, "null"]}
        faults: {type: integer}
        faultedAt: *optional-time
        reason: {type: [string, "null"], description: Of its last fault.}
        message: {type: [string, "null"]}
        until: {<<: *optional-time, description: "When it is no longer suspect or left out, if that is known."}
    Accelerators:
      type: object
      required: [model, resource, total, used, free, obtainable]
      properties:
        model: {type: string}
        resource: {type: string}
        total: {type: integer}
        used: {type: integer}
        free: {type: integer}
        obtainable: {type: integer, description: What pools could add.}
        part: {type: number, description: "For slices, the part of an accelerator that each is."}
    Queue:
      type: object
      required: [name, parent, state, weight, reclaimable, cap, modelCaps, guarantee, namespaces, maxPriority,
                 used, usedByModel, borrowed, reserved, gpus, running, waiting]
      properties:
        name: {type: string}
        parent: {type: [string, "null"]}
        state: {enum: [Open, Closed]}
        weight: {type: integer}
        reclaimable: {type: boolean}
        cap: &amounts {type: object, additionalProperties: {type: string}}
        modelCaps: &by-model {type: object, additionalProperties: {type: integer}}
        guarantee: *amounts
        namespaces: {type: array, items: {type: string}, description: Empty for any.}
        maxPriority: {type: [integer, "null"]}
        maxRunTime: {type: [string, "null"]}
        shareBy: {enum: [Age, Submitter]}
        usageHalfLife: {type: string}
        team: {type: boolean}
        created: {type: boolean, description: "From a dry run: whether it would make the queue."}
        changes:
          type: array
          description: From a change.
          items: {type: object, required: [field, from, to], properties: {field: {type: string}, from: {}, to: {}}}
        used: *amounts
        usedByModel: *by-model
        borrowed: *amounts
        reserved: *amounts
        gpus:
          type: object
          description: Accelerators of every kind, added up.
          required: [used, guaranteed, borrowed, cap]
          properties:
            used: {type: integer}
            guaranteed: {type: integer}
            borrowed: {type: integer}
            cap: {type: [integer, "null"]}
        running: {type: integer, description: "Placed jobs, those of the queues below included."}
        waiting: {type: integer}
        warnings: *findings
    Team:
      type: object
      required: [name, clusters]
      properties:
        name: {type: string}
        queue: {$ref: "#/components/schemas/Queue"}
        warnings: {type: array}
        clusters:
          type: array
          items:
            type: object
            required: [name, hasNamespace]
            properties:
              name: {type: string}
              hasNamespace: {type: boolean}
              message: {type: string, description: "Why it lacks it; or after a deletion, why it keeps it."}
    Usage:
      type: object
      required: [gpuHours, cost, unpricedGpuHours, jobs]
      properties:
        queue: {type: string}
        namespace: {type: string}
        model: {type: string}
        cluster: {type: string}
        submitter: {type: string}
        job: {type: string}
        jobName: {type: string}
        time: {type: string, format: date-time, description: The start of its step.}
        gpuHours: {type: number}
        cost: {type: number, description: Where pools have a costPerHour.}
        unpricedGpuHours: {type: number, description: The part of `gpuHours` that `cost` leaves out.}
        unpricedCpuPodHours: {type: number, description: The hours of pods with no accelerator that `cost` leaves out.}
        jobs: {type: integer}
    Checks:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            required: [name, ok, message]
            properties:
              name: {type: string}
              ok: {type: boolean}
              warning: {type: boolean}
              checked: {type: boolean, description: It is false for what could not be checked.}
              message: {type: string}
              fix: {type: string}
    Token:
      type: object
      required: [name, role, namespaces, expiresAt]
      properties:
        name: {type: string}
        role: {enum: [admin, user, viewer, metrics]}
        namespaces: {type: array, items: {type: string}}
        createdAt: {type: string, format: date-time}
        expiresAt: *optional-time
        expired: {type: boolean}
        token: {type: string}
        version: {type: string}
    Tokens: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
    Grants:
      description: Each is a flag of `muster namespace allow`, as in host-network or host-path=/data:ro.
      type: array
      items: {type: string}
    GrantChange:
      type: object
      properties: {allow: {$ref: "#/components/schemas/Grants"}, withdraw: {$ref: "#/components/schemas/Grants"}}
    Namespace:
      type: object
      required: [podSecurity]
      properties:
        name: {type: string}
        podSecurity: {enum: [baseline, privileged]}
        grants: {$ref: "#/components/schemas/Grants", readOnly: true}
    Namespaces:
      type: object
      required: [items]
      properties: {items: {type: array, items: {$ref: "#/components/schemas/Namespace"}}}
    Restore:
      type: object
      required: [awaitsRelease, jobs, tokens, unheardCluster]
      properties:
        awaitsRelease: {type: boolean}
        jobs:
          description: Those that the release lets start.
          type: array
          items: {type: object, required: [id, namespace, name], properties: {id: {type: string}, namespace: {type: string}, name: {type: string}}}
        tokens: {description: Those that work again after it., type: array, items: {$ref: "#/components/schemas/Token"}}
        adminTokens: {description: Those that work before it too., type: array, items: {$ref: "#/components/schemas/Token"}}
        unheardCluster: {description: One that jobs from the backup still wait to hear from., type: [string, "null"]}
    Audit:
      type: object
      required: [items, next]
      properties:
        next: {type: [string, "null"]}
        items:
          type: array
          items:
            type: object
            required: [time, actor, address, action, subject, detail]
            properties:
              time: {type: string, format: date-time}
              actor: {type: string}
              address: {type: string}
              action: {type: string}
              subject: {type: string}
              detail: {type: string}
