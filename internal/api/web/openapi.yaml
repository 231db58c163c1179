openapi: 3.0.3
info:
  title: edged
  version: "1"
  description: |
    The HTTP listener of one node. Every route but /healthz needs a token from
    `edged token`, and acts as that node at the token's level.
    An option that a route does not have is an error. Later versions may add
    routes, options and fields, and will remove none.

    To a request with the header `Edged-Errors: inline`, an error comes with the
    status 200, its own status in the header Edged-Status, and its usual body.
security: [{ token: [] }]

paths:
  /v1/query:
    post:
      operationId: query
      summary: Answer one SELECT
      description: |
        The answer is whole at the node before its first byte is sent, so a refusal or a
        missing shard always has its own status. If sending then fails, the connection
        is broken before the end of the body, a JSON document stays unclosed, and the
        rows are fewer than Edged-Rows. To close the connection cancels the query.
      parameters:
        - name: format
          in: query
          description: |
            The default is that of the first type in Accept, or else json.
            json, jsonl, csv and spreadsheet are as `edged query` prints them.
            grid has the types and the warnings, and each value as text.
            In parquet a HUGEINT, which any sum of integers is, becomes DECIMAL(38,0), and one of
            39 digits is an error. An INTERVAL, a TIMETZ and a nested VARIANT become text.
          schema: { type: string, enum: [json, jsonl, csv, spreadsheet, parquet, grid] }
        - $ref: "#/components/parameters/allow_partial"
        - $ref: "#/components/parameters/param"
        - { name: plan, in: query, description: "With grid, adds the measured plan.", schema: { type: boolean } }
        - { name: limit, in: query, description: "With grid, the most rows to send. `count` still has them all.", schema: { type: integer, minimum: 0 } }
      requestBody: { $ref: "#/components/requestBodies/SQL" }
      responses:
        "200":
          description: The answer
          headers:
            Edged-Rows: { description: The number of rows in the answer, required: true, schema: { type: integer } }
            Edged-Warning: { description: "One in quotes for each warning, as that the answer is partial or released", schema: { type: string } }
          content:
            application/json:
              schema:
                oneOf:
                  - { type: array, items: { type: object, additionalProperties: true } }
                  - $ref: "#/components/schemas/Grid"
            application/jsonl: {}
            text/csv: {}
            application/vnd.apache.parquet: {}
        default: { $ref: "#/components/responses/Failure" }

  /v1/explain:
    post:
      operationId: explain
      summary: Plan a query, or one step of a continuous query
      parameters:
        - { name: analyze, in: query, description: "Runs it too, and measures each fragment.", schema: { type: boolean } }
        - $ref: "#/components/parameters/allow_partial"
        - $ref: "#/components/parameters/param"
      requestBody: { $ref: "#/components/requestBodies/SQL" }
      responses:
        "200": { description: The plan, content: { application/json: { schema: { $ref: "#/components/schemas/Plan" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/peers:
    get:
      operationId: listPeers
      summary: List the nodes, this one too
      responses:
        "200": { description: The nodes by name, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Peer" } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/links:
    get:
      operationId: listLinks
      summary: List the estimated link each way between every two nodes that are alive
      responses:
        "200": { description: The links, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Link" } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/tables:
    get:
      operationId: listTables
      summary: List the tables and streams, with their shards and labels
      responses:
        "200": { description: The tables by name, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Table" } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/jobs:
    get:
      operationId: listJobs
      summary: List the jobs that this node directs, up to the token's level
      responses:
        "200": { description: "The jobs, oldest first", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Job" } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/jobs/{id}:
    get:
      operationId: getJob
      summary: Describe one job
      parameters: [{ $ref: "#/components/parameters/id" }]
      responses:
        "200": { description: The job, content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/jobs/{id}/cancel:
    post:
      operationId: cancelJob
      summary: End a job for good
      parameters: [{ $ref: "#/components/parameters/id" }]
      responses:
        "200": { description: "The job, once it has stopped", content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/streams/{name}:
    post:
      operationId: publish
      summary: Append events to a stream of this node
      description: Each good line is stored as it comes. The token must satisfy the labels of the stream and all its columns, and not be read-only; or else it was made with --publish for this stream.
      parameters: [{ name: name, in: path, required: true, schema: { type: string } }]
      requestBody:
        required: true
        description: A JSON object on each line, whatever the declared type
        content: { application/jsonl: {} }
      responses:
        "200": { description: All the events are durable, content: { application/json: { schema: { $ref: "#/components/schemas/Tally" } } } }
        default:
          description: An error. If any line was read, the tally says which are stored.
          content:
            application/json:
              schema: { oneOf: [{ $ref: "#/components/schemas/Tally" }, { $ref: "#/components/schemas/Failure" }] }

  /v1/watch:
    post:
      operationId: watch
      summary: Run a continuous query
      parameters:
        - $ref: "#/components/parameters/event_format"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/final"
        - $ref: "#/components/parameters/allow_partial"
      requestBody: { $ref: "#/components/requestBodies/SQL" }
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Failure" }
    get:
      operationId: watchByURL
      summary: Run a continuous query, for clients of server-sent events that cannot POST
      parameters:
        - { name: sql, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/event_format"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/final"
        - $ref: "#/components/parameters/allow_partial"
      responses:
        "200": { $ref: "#/components/responses/Events" }
        default: { $ref: "#/components/responses/Failure" }

  /v1/watches:
    get:
      operationId: listWatches
      summary: List this node's standing queries, or none for a token below the node's level
      parameters: [{ name: limit, in: query, description: "The most to list. If there are more, those in trouble come first.", schema: { type: integer, minimum: 0 } }]
      responses:
        "200": { description: The standing queries, content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Standing" } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/audit:
    get:
      operationId: listAudit
      summary: List the labelled data that this node sent or refused, up to the token's level
      parameters: [{ name: limit, in: query, description: How many of the latest entries., schema: { type: integer, minimum: 0, default: 1000 } }]
      responses:
        "200": { description: "The entries, oldest first", content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/AuditEntry" } } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/session:
    get:
      operationId: getSession
      summary: Describe the node and the token
      responses:
        "200": { description: The session, content: { application/json: { schema: { $ref: "#/components/schemas/Session" } } } }
        default: { $ref: "#/components/responses/Failure" }

  /v1/openapi.yaml:
    get:
      operationId: getOpenAPI
      summary: This file
      responses:
        "200": { description: This file, content: { application/yaml: {} } }
        default: { $ref: "#/components/responses/Failure" }

  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      responses:
        "200": { description: The metrics, content: { text/plain: {} } }
        default: { $ref: "#/components/responses/Failure" }

  /healthz:
    get:
      operationId: getHealth
      summary: Say whether the node can serve
      security: []
      responses:
        "200": { description: It can, content: { text/plain: {} } }
        "503": { description: It is no longer a member, content: { text/plain: {} } }

components:
  securitySchemes:
    token: { type: http, scheme: bearer }

  parameters:
    id: { name: id, in: path, required: true, schema: { type: string } }
    allow_partial: { name: allow_partial, in: query, description: "Leaves out the shards that cannot be reached, with a warning for each.", schema: { type: boolean } }
    param:
      name: param
      in: query
      description: The values of $1, $2 and so on, in order. Each is text that DuckDB casts to the type which its place in the query calls for.
      schema: { type: array, items: { type: string } }
    from: { name: from, in: query, description: "With start, reads the retained events first.", schema: { type: string, enum: [now, start], default: now } }
    final: { name: final, in: query, description: "Waits for every source, leaves late events out, and never revises a result.", schema: { type: boolean } }
    event_format: { name: format, in: query, description: "A row is an object for json, and a list of texts for grid.", schema: { type: string, enum: [json, grid], default: json } }

  requestBodies:
    SQL:
      required: true
      description: One statement of up to 256 KiB, in UTF-8, whatever the declared type
      content: { text/plain: { schema: { type: string } } }

  responses:
    Failure:
      description: |
        400 for wrong SQL or options, a write included; 401 for the token; 403 for a refusal;
        404, 405, 408 and 413 as usual; 503 for data or a node that is out of reach; 500 for a failure while running.
      content: { application/json: { schema: { $ref: "#/components/schemas/Failure" } } }
    Events:
      description: |
        Server-sent events, each with JSON. `columns` comes first. An event with no name is a row,
        and `warning` is a sentence. `error` is a Problem, and the last.

        An object that is revised or partial also has `_revision` and `_partial`, the list of missing sources.
        A revision replaces all the rows of its window. One that leaves none is an object with the window's
        bounds, `_revision` and `"_retracted": true`. In a grid, a `group` event comes before a window's rows
        instead, with its `id`, `revision` and `partial`, or with null before rows that belong to none.
      content: { text/event-stream: {} }

  schemas:
    Texts: { type: array, items: { type: string } }
    Level: { type: integer, minimum: 0, maximum: 9 }
    Label:
      type: object
      required: [level]
      properties:
        level: { $ref: "#/components/schemas/Level" }
        allow: { description: A member must match a term of each list., type: array, items: { $ref: "#/components/schemas/Texts" } }
    Column:
      type: object
      required: [name, type]
      properties: { name: { type: string }, type: { description: DuckDB's name for it, type: string } }
    Failure:
      type: object
      required: [error]
      additionalProperties: false
      properties: { error: { $ref: "#/components/schemas/Problem" } }
    Problem:
      type: object
      required: [kind, cause]
      properties:
        kind: { type: string, enum: [failed, invalid, refused, unreachable] }
        cause: { type: string }
        remedy: { type: string }
        obstacles:
          description: For a refusal, each label that the token falls short of
          type: array
          items:
            type: object
            required: [node, table, label, why]
            properties: { node: { type: string }, table: { type: string }, column: { type: string }, label: { $ref: "#/components/schemas/Label" }, why: { type: string } }
    Grid:
      type: object
      required: [columns, count, rows]
      properties:
        columns: { type: array, items: { $ref: "#/components/schemas/Column" } }
        warnings: { $ref: "#/components/schemas/Texts" }
        count: { type: integer }
        plan: { $ref: "#/components/schemas/Plan" }
        rows: { type: array, items: { type: array, items: { type: string, nullable: true } } }
    Plan:
      type: object
      required: [estimated_ms, exact, fragments]
      properties:
        estimated_ms: { type: number }
        measured_ms: { type: number }
        exact: { description: The search left no plan out., type: boolean }
        continuous: { description: It is a continuous query's. The estimates of what reads a stream are then 0., type: boolean }
        warnings: { $ref: "#/components/schemas/Texts" }
        fragments:
          description: Each comes after its inputs, and the last yields the answer.
          type: array
          items:
            type: object
            required: [id, site, steps, inputs, label, estimated, sql]
            properties:
              id: { type: integer }
              site: { type: string }
              steps: { $ref: "#/components/schemas/Texts" }
              inputs: { type: array, items: { type: integer } }
              label: { $ref: "#/components/schemas/Label" }
              estimated: { $ref: "#/components/schemas/Output" }
              measured: { $ref: "#/components/schemas/Output" }
              ruled_out:
                description: The nodes that may not see its data
                type: array
                items: { type: object, required: [site, why], properties: { site: { type: string }, why: { type: string } } }
              detours:
                type: array
                items: { type: object, required: [to, via], properties: { to: { type: string }, via: { type: string } } }
              sql: { type: string }
    Output:
      type: object
      required: [rows, bytes, ready_ms]
      properties: { rows: { type: number }, bytes: { type: number }, ready_ms: { description: From the start of the query, type: number } }
    Peer:
      type: object
      required: [name, state, level, tags, rtt_ms, sql, cpus, memory_limit, load]
      properties:
        name: { type: string }
        state: { type: string, enum: [alive, down] }
        level: { $ref: "#/components/schemas/Level" }
        tags: { $ref: "#/components/schemas/Texts" }
        rtt_ms: { type: number, nullable: true }
        relay: { description: The node through which it is reached, type: string }
        sql: { description: It has an SQL engine., type: boolean }
        cpus: { type: integer }
        memory_limit: { description: In bytes, type: integer }
        load: { description: "The share of its cores in use, in quarters", type: number }
        temperature: { description: In °C, type: number }
        problem: { type: string }
    Link:
      type: object
      required: [from, to, rtt_ms, bytes_per_second]
      properties: { from: { type: string }, to: { type: string }, rtt_ms: { type: number }, bytes_per_second: { type: number } }
    Table:
      type: object
      required: [name, columns, shards]
      properties:
        name: { type: string }
        columns: { type: array, items: { $ref: "#/components/schemas/Column" } }
        warnings: { $ref: "#/components/schemas/Texts" }
        shards: { type: array, items: { $ref: "#/components/schemas/Shard" } }
    Shard:
      type: object
      required: [node, state, label, rows_approx, columns]
      properties:
        node: { type: string }
        replica: { type: string }
        stream: { type: boolean }
        state: { type: string, enum: [ready, unavailable, missing, down] }
        label: { $ref: "#/components/schemas/Label" }
        hidden: { description: "The token falls short of the label, and is shown only the columns of its release rules", type: boolean }
        rows_approx: { description: "Rounded up to a power of two, or 0 if the shard is hidden", type: integer }
        columns:
          type: array
          items:
            type: object
            required: [name, type, label, readers]
            properties: { name: { type: string }, type: { type: string }, label: { $ref: "#/components/schemas/Label" }, readers: { $ref: "#/components/schemas/Texts" } }
        releases:
          type: array
          items:
            type: object
            required: [aggregates, by, min_rows, label, readers]
            properties:
              aggregates: { $ref: "#/components/schemas/Texts" }
              by: { $ref: "#/components/schemas/Texts" }
              min_rows: { type: integer }
              unit: { description: The column whose distinct values min_rows counts, type: string }
              label: { $ref: "#/components/schemas/Label" }
              readers: { $ref: "#/components/schemas/Texts" }
    Job:
      type: object
      required: [id, state, level, started, elapsed_ms, output, stages, units, done, failed, nodes]
      properties:
        id: { type: string }
        state: { type: string, enum: [running, interrupted, failed, done, cancelled] }
        level: { $ref: "#/components/schemas/Level" }
        started: { type: string, format: date-time }
        elapsed_ms: { type: number }
        input: { type: string }
        output: { type: string }
        stages: { $ref: "#/components/schemas/Texts" }
        units: { type: integer }
        done: { type: integer }
        failed: { type: integer }
        nodes:
          type: array
          items:
            type: object
            required: [node, runs, failures, busy_ms, bytes_in, bytes_out]
            properties:
              node: { type: string }
              runs: { type: integer }
              failures: { type: integer }
              busy_ms: { type: number }
              bytes_in: { type: integer }
              bytes_out: { type: integer }
              left: { description: Why it is no longer working on the job, type: string }
        failures:
          description: The first 100 units that were given up
          type: array
          items:
            type: object
            required: [unit, status, why]
            properties: { unit: { type: string }, stage: { type: string }, node: { type: string }, status: { type: integer }, why: { type: string }, stderr: { type: string } }
        warnings: { $ref: "#/components/schemas/Texts" }
        problem: { $ref: "#/components/schemas/Problem" }
    Tally:
      type: object
      required: [lines, stored, rejected]
      properties:
        lines: { type: integer }
        stored: { type: integer }
        rejected: { type: integer }
        flaws:
          description: The first five bad lines
          type: array
          items: { type: object, required: [line, cause], properties: { line: { type: integer }, cause: { type: string } } }
        error: { $ref: "#/components/schemas/Problem" }
    Standing:
      type: object
      required: [name, sql, into, state, events_per_second, lag_ms, events, results, late, lost, revisions, failed]
      properties:
        name: { type: string }
        sql: { type: string }
        into: { type: string }
        state: { type: string, enum: [starting, running, waiting, failed] }
        problem: { type: string }
        events_per_second: { type: number }
        lag_ms: { type: number }
        events: { type: integer }
        results: { type: integer }
        late: { type: integer }
        lost: { type: integer }
        revisions: { description: The windows that were given again, type: integer }
        failed: { description: "The rows on which an expression failed, or that could not be written", type: integer }
        failure: { description: The cause of the latest of those, type: string }
    AuditEntry:
      type: object
      required: [time, query, to, requester, tables, label, rows, bytes, allowed]
      properties:
        time: { type: string, format: date-time }
        query: { type: string }
        to: { description: "A member, a broker's topic, or token:NAME", type: string }
        requester: { type: string }
        token: { description: "The requester's token that asked, if one did", type: string }
        coordinator: { description: "The node that directed the query, if that was not the requester", type: string }
        text_digest: { description: The digest of the text that the requester then signed, type: string }
        tables: { $ref: "#/components/schemas/Texts" }
        label: { $ref: "#/components/schemas/Label" }
        released: { type: boolean }
        what: { type: string }
        rows: { type: integer }
        bytes: { type: integer }
        allowed: { type: boolean }
        reason: { type: string }
    Session:
      type: object
      required: [node, version, time, token]
      properties:
        node: { type: string }
        version: { type: string }
        time: { description: By the node's clock, type: string, format: date-time }
        token:
          type: object
          required: [name, level, read_only, created]
          properties:
            name: { type: string }
            level: { $ref: "#/components/schemas/Level" }
            read_only: { type: boolean }
            created: { type: string, format: date-time }
            expires: { description: Absent if it does not, type: string, format: date-time }
