openapi: 3.1.0
info:
  title: Muster
  version: v1
  description: One gateway for training jobs on several Kubernetes clusters.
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
      summary: Submit one manifest.
      description: The job is on disk when the reply comes. A job that nothing can hold today stays Queued.
      parameters:
        - {name: namespace, in: query, schema: {type: string}, description: For a manifest that names none.}
        - {name: dryRun, in: query, schema: {type: boolean}, description: Store nothing; say where it would go.}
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
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, schema: {type: string}, description: The `next` of the page before.}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/State"}}
        - {name: namespace, in: query, schema: {type: string}}
        - {name: queue, in: query, schema: {type: string}}
        - {name: cluster, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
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
  /v1/jobs/{id}/logs:
    parameters: *which-job
    get:
      summary: One pod's log, streamed from its cluster.
      description: 409 while the pod has yet to start, and 404 once it is gone.
      parameters:
        - {name: role, in: query, schema: {type: string}, description: By default the one that decides success.}
        - {name: index, in: query, schema: {type: integer, default: 0}}
        - {name: container, in: query, schema: {type: string}}
        - {name: follow, in: query, schema: {type: boolean}}
        - {name: previous, in: query, schema: {type: boolean}}
        - {name: tail, in: query, schema: {type: integer, minimum: 0}}
      responses:
        "200": {description: The log., content: {text/plain: {schema: {type: string}}}}
        default: *problem
  /v1/jobs/{id}/why:
    parameters: *which-job
    get:
      summary: The job with `clusters`, which are as of now while it waits, and else as of its placement.
      responses: *job-or-problem
  /v1/jobs/{id}/cancel:
    parameters: *which-job
    post: {summary: Stop the job for good., responses: *job-or-problem}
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
    delete:
      summary: Forget a cluster that has no unfinished job.
      responses: {"204": {description: It is removed.}, default: *problem}
  /v1/clusters/{name}/drain:
    parameters: *by-name
    post: {summary: Place no new job there., responses: *cluster-or-problem}
  /v1/clusters/{name}/undrain:
    parameters: *by-name
    post: {summary: Place jobs there again., responses: *cluster-or-problem}
  /v1/clusters/{name}/lost:
    parameters: *by-name
    post: {summary: "Drain a cluster that is not ready, and take its jobs for stopped.", responses: *cluster-or-problem}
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
  /metrics:
    get:
      summary: Prometheus metrics, for a token that has every namespace.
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
                role: {enum: [admin, user, viewer]}
                namespaces: {type: array, items: {type: string}, description: All if empty.}
                expiresIn: {type: string, default: 8760h, description: "A duration, or `never`."}
      responses: {"201": *token, default: *problem}
  /v1/tokens/{name}:
    parameters: *by-name
    delete:
      summary: Revoke a token, and end its streams.
      responses: {"204": {description: It is revoked.}, default: *problem}
  /v1/namespaces:
    get:
      summary: The namespaces whose jobs may be privileged.
      responses:
        "200": {description: Those., content: {application/json: {schema: {$ref: "#/components/schemas/Namespaces"}}}}
        default: *problem
  /v1/namespaces/{name}:
    parameters: *by-name
    put:
      summary: Set the Pod Security Standard of the namespace's new jobs.
      requestBody: &namespace {content: {application/json: {schema: {$ref: "#/components/schemas/Namespace"}}}}
      responses: {"200": {<<: *namespace, description: The namespace.}, default: *problem}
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
      requestBody: &queue-settings
        required: true
        description: A Queue of muster.dev/v1 or scheduling.volcano.sh/v1beta1, or the former's spec with a `name`.
        content: {application/json: {schema: {type: object}}, application/yaml: {schema: {type: object}}}
      responses: &applied-queue
        "200": &queue
          description: The queue.
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        "201": *queue
        default: *problem
  /v1/queues/{name}:
    parameters: *by-name
    get: {summary: One queue., responses: {"200": *queue, default: *problem}}
    put: {summary: "Make the queue, or replace its settings.", requestBody: *queue-settings, responses: *applied-queue}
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
        - {name: by, in: query, schema: {type: string, default: "queue,namespace,model"}}
        - {name: queue, in: query, schema: {type: string}}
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
    Finding:
      type: object
      required: [field, message]
      properties:
        field: {type: string, description: "A path in the request's own manifest, or empty."}
        message: {type: string}
        line: {type: integer}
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
        gpus: {type: integer, description: The accelerators of all its replicas.}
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
              succeeded: {type: integer}
              failed: {type: integer}
        restarts: {type: integer, description: Retries spent of its backoff limit.}
        recoveries: {type: integer, description: Restarts that were not its fault.}
        createdAt: {type: string, format: date-time}
        startedAt: &optional-time {type: [string, "null"], format: date-time}
        finishedAt: *optional-time
        clusters: &verdicts {type: array, items: {$ref: "#/components/schemas/Verdict"}}
    Verdict:
      type: object
      description: Of a cluster, or of one of its pools.
      required: [name, fits, reason, message]
      properties:
        name: {type: string}
        fits: {type: boolean}
        chosen: {type: boolean}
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
        job: {type: object, description: "In /v1/events: its id, namespace, name and kind."}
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
    Usage:
      type: object
      required: [gpuHours, cost, jobs]
      properties:
        queue: {type: string}
        namespace: {type: string}
        model: {type: string}
        time: {type: string, format: date-time, description: The start of its step.}
        gpuHours: {type: number}
        cost: {type: number, description: Where pools have a costPerHour.}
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
            properties: {name: {type: string}, ok: {type: boolean}, message: {type: string}, fix: {type: string}}
    Token:
      type: object
      required: [name, role, namespaces, expiresAt]
      properties:
        name: {type: string}
        role: {enum: [admin, user, viewer]}
        namespaces: {type: array, items: {type: string}}
        createdAt: {type: string, format: date-time}
        expiresAt: *optional-time
        token: {type: string}
        version: {type: string}
    Tokens: {type: object, required: [items], properties: {items: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
    Namespace: {type: object, required: [podSecurity], properties: {name: {type: string}, podSecurity: {enum: [baseline, privileged]}}}
    Namespaces:
      type: object
      required: [items]
      properties: {items: {type: array, items: {$ref: "#/components/schemas/Namespace"}}}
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
