// Enforces Cloudflare's documented paid-plan limits, which local workerd does not, and counts usage.
import * as Duration from "effect/Duration"

const MIB = 1024 * 1024
const LIMITS = {
  steps: 10_000,
  subrequests: 10_000,
  queries: 1000,
  payloadBytes: MIB,
  rowBytes: 2_000_000,
  batchBytes: 32 * MIB,
  stepTimeoutMs: 30 * 60_000,
  creationsPerSecond: 100,
}

/** The last second's instance creations and R2 writes, as `{key, time, invocation}`. All invocations share them. */
let recentRequests = []

const getByteLength = (value) =>
  new TextEncoder().encode(typeof value === "string" ? value : JSON.stringify(value)).length

/** Whether a statement only shows progress: the fence, events, or a step's row without the attempts of an outcome. */
const isProgress = (query, values) =>
  /INTO wf_(guard|run_log)/.test(query) || (query.includes("INTO wf_run_step") && values[10] === null)

/** An instance's usage across all its invocations. */
export const createUsage = () => ({
  steps: [],
  waits: 0,
  subrequests: 0,
  queries: 0,
  maxQueries: 0,
  rejectedCalls: 0,
  flushes: 0,
  rowsRead: 0,
  rateLimitErrors: 0,
})

/**
 * One invocation's view of the platform. Incrementing `tenant.crashCount` kills it: its later operations have no effect.
 * Exceeding a limit throws, as it would when deployed, and is recorded in `tenant.violations`.
 */
export function withPlatformLimits(env, tenant, usage = createUsage()) {
  const { crashCount } = tenant
  let queries = 0
  function check(isWithinLimit, limit) {
    if (isWithinLimit) return
    tenant.violations.push(limit)
    throw new Error(`Over the platform's limit: ${limit}.`)
  }
  const checkAlive = () => {
    if (tenant.crashCount !== crashCount) throw new Error("This invocation is dead.")
  }
  function guard(kind) {
    checkAlive()
    check(++usage.subrequests <= LIMITS.subrequests, "subrequests per instance")
    if (!tenant.outages?.includes(kind)) return
    usage.rejectedCalls++
    throw new Error(`The ${kind} binding is down.`)
  }
  /** An invocation cannot know of another's requests, so only its own are a violation. The platform rejects both. */
  function checkRate(key, count, maxPerSecond, limit) {
    const [invocation, time] = [checkAlive, Date.now()]
    recentRequests = recentRequests.filter((request) => Math.abs(time - request.time) < 1000)
    const earlier = recentRequests.filter((request) => request.key === key)
    check(earlier.filter((request) => request.invocation === invocation).length + count <= maxPerSecond, limit)
    if (earlier.length + count > maxPerSecond) {
      usage.rateLimitErrors++
      throw new Error(`429 Too Many Requests: ${limit}.`)
    }
    recentRequests.push(...Array.from({ length: count }, () => ({ key, time, invocation })))
  }
  const guardMethods = (kind, target, methods) =>
    Object.fromEntries(
      methods.map((method) => [
        method,
        async (...args) => {
          guard(kind)
          if (kind === "workflow") check(getByteLength(args) <= LIMITS.payloadBytes, "size of params or of an event")
          if (method === "put") checkRate(args[0], 1, 1, "writes per second to an R2 key")
          if (method.startsWith("create"))
            checkRate("create", args[0].instances?.length ?? 1, LIMITS.creationsPerSecond, "instances per second")
          const result = await target[method](...args)
          return kind === "workflow" && method === "get" ? guardMethods(kind, result, ["status", "sendEvent"]) : result
        },
      ]),
    )
  function countQuery() {
    guard("d1")
    usage.queries++
    usage.maxQueries = Math.max(usage.maxQueries, ++queries)
    // A client that follows a run polls for the whole duration of the test.
    if (usage.isInstance || usage.isSweep) check(queries <= LIMITS.queries, "D1 queries per invocation")
  }
  function countStep() {
    checkAlive()
    check(usage.steps.length + usage.waits < LIMITS.steps, "steps per instance")
  }

  const progress = new WeakSet()
  const d1 = env[tenant.database]
  const rooms = tenant.isShared ? env.SHARED_RUN_ROOM : env.RUN_ROOM
  const sizes = new WeakMap()
  const limitedEnv = {
    HOST_URL: env.HOST_URL,
    guard,
    WF_DB: {
      prepare: (query) => ({
        bind(...values) {
          const rowBytes = values.reduce((sum, value) => sum + getByteLength(value), 0)
          check(rowBytes <= LIMITS.rowBytes, "size of a D1 row")
          const statement = d1.prepare(query).bind(...values)
          sizes.set(statement, rowBytes + query.length)
          if (isProgress(query, values)) progress.add(statement)
          return statement
        },
      }),
      async batch(statements) {
        countQuery()
        const batchBytes = statements.reduce((sum, statement) => sum + sizes.get(statement), 0)
        check(batchBytes <= LIMITS.batchBytes, "size of a D1 batch")
        if (statements.every((statement) => progress.has(statement))) usage.flushes++
        const results = await d1.batch(statements)
        checkAlive()
        for (const { meta } of results) usage.rowsRead += meta.rows_read
        return results
      },
    },
    WF_ENCRYPTION_KEY: env.WF_ENCRYPTION_KEY,
    WF_BLOBS: tenant.bucket === false ? undefined : guardMethods("r2", env.WF_BLOBS, ["get", "put", "list", "delete"]),
    GRAPH_WORKFLOW: guardMethods("workflow", env.GRAPH_WORKFLOW, ["create", "createBatch", "deleteBatch", "get"]),
    RUN_ROOM: { getByName: (name) => guardMethods("room", rooms.getByName(name), ["publish", "fetch", "clear"]) },
  }

  const limitedStep = (step) => ({
    async do(name, config, body) {
      countStep()
      check(Duration.toMillis(config.timeout ?? 0) <= LIMITS.stepTimeoutMs, "timeout of a step")
      usage.steps.push(name)
      return step.do(name, config, async (context) => {
        usage.lastStarted = { name, type: "do" }
        const result = await body(context)
        check(getByteLength(result) <= LIMITS.payloadBytes, "size of a step's result")
        return result
      })
    },
    async sleep(name, ms) {
      checkAlive()
      check(ms <= 365 * 86_400_000, "length of a sleep")
      return step.sleep(name, ms)
    },
    async waitForEvent(name, options) {
      countStep()
      usage.waits++
      check(/^\w[\w-]{0,99}$/.test(options.type), "form of an event type")
      check(options.timeout >= 1000 && options.timeout <= 365 * 86_400_000, "timeout of a wait")
      return step.waitForEvent(name, options)
    },
  })
  return { env: limitedEnv, limitedStep }
}
