// A random workflow of every node kind, executed once.
import assert from "node:assert/strict"
import { isFinal } from "#internal/core"
import { scriptedModel } from "weft-sdk/eval"
import { createTestConfig, hangForever } from "../support/host.ts"
import { checkCode } from "./code.ts"
import { generateWorkflow, TOOLS } from "./graphs.ts"
import { ignoreErrors, MAX_CALL_MS, waitUntilIdle } from "./operator.ts"
import { sleep } from "./virtual-loop.ts"

const SETTINGS = {
  read: { recovery: "read-only" },
  write: { recovery: "idempotent-write" },
  once: {},
  gated: { needsApproval: true },
}
const CALL_MS = [1, 20, 300, MAX_CALL_MS]

export async function simulateWorkflow(random, { open, count, cover }) {
  /** The actual side effects, recorded outside the engine. */
  const ledger = {
    calls: new Map(),
    approved: new Set(),
    retries: new Map(),
    sent: [],
    reads: [],
    states: [],
    answers: [],
    callbacks: [],
    violations: [],
    cover,

    /** The start of a step, which is named by its path or by its idempotency key. A dead process starts none. */
    async begin(process, runId, { key, path, suffix = "" }) {
      if (process.isDead) return hangForever()
      const step = (path ?? (await getStepPath(runId, key))) + suffix
      const sql =
        "SELECT 1 FROM wf_run_step WHERE run_id = ?1 AND path = ?2 AND attempts IS NOT NULL UNION ALL SELECT 1 FROM wf_run_entry WHERE run_id = ?1 AND key = ?2"
      if ((await world.query(sql, runId, step)).length > 0)
        ledger.violations.push(`The finished step ${step} ran again.`)
    },

    /** A side effect, which takes time and may fail. */
    async call(key, call) {
      ledger.calls.set(key, [...(ledger.calls.get(key) ?? []), call])
      await sleep(random.pick(CALL_MS))
      if (random.chance(0.06)) throw new Error("The call failed.")
    },
  }

  const createConfig = (process) => {
    const build =
      (toolId) =>
      ({ runId }) =>
      async (args, { idempotencyKey: key, toolCallId }) => {
        await ledger.begin(process, runId, toolCallId === key ? { key } : { path: toolCallId })
        await ledger.call(key, { toolId, isOnce: !SETTINGS[toolId].recovery, args, runId, toolCallId })
        return args.id
      }
    const getModel = (_id, { runId }) =>
      scriptedModel(async ({ prompt, turn }) => {
        const key = `${prompt[0].content as string}/turn:${turn}`
        await ledger.begin(process, runId, { path: key })
        await sleep(random.below(300))
        if (random.chance(0.05)) return { text: "Half an", error: "overloaded" }
        const toolCalls = [0, 1].map((i) => ({
          name: random.pick(TOOLS),
          id: `${key}/call:${i}`,
          input: { id: `${key} ${random.below(1e6)}` },
        }))
        return turn < 2 && random.chance(0.6) ? { toolCalls } : `An answer ${random.below(1e6)}`
      })
    const createCallback = (callback) => (_ctx, payload) =>
      process.isDead
        ? hangForever()
        : random.chance(0.2)
          ? Promise.reject(new Error("Busy."))
          : void ledger.callbacks.push({ callback, ...payload })
    return createTestConfig({
      tools: Object.fromEntries(TOOLS.map((id) => [id, { ...SETTINGS[id], build: build(id) }])),
      buildRunDeps: ({ runId }) => ({ runId, process }),
      getModel,
      ...Object.fromEntries(["onRunComplete", "onRunFailed"].map((callback) => [callback, createCallback(callback)])),
    })
  }
  /** Node ids are short, so a key is its run's prefix and its path, unless it had to be hashed. */
  const getStepPath = async (runId, key) =>
    key.slice((await world.query("SELECT key_prefix FROM wf_run WHERE id = ?", runId))[0].key_prefix.length + 1)

  const { graph, manifest, definitions } = generateWorkflow(random, ledger)
  const world = await open({ createConfig, definitions })
  const weft = world.client
  const run = await weft.start({
    graph,
    manifest,
    concurrency: random.pick([undefined, undefined, { key: "tenant", limit: 1 }]),
  })
  const firstResult = run.result().then(
    (output) => ({ output }),
    () => undefined,
  )
  if (random.chance(0.15))
    setTimeout(
      () => void run.cancel().then((status) => status === "cancelled" && count("cancellation")),
      random.below(6000),
    )

  let sent = 0
  async function send(runId, channel) {
    const key = `m${sent++}`
    for (const fault of [undefined, "duplicate message"].slice(0, 1 + random.below(2))) {
      await weft
        .getRun(runId)
        .sendChannel(channel, key, { key })
        .then(
          () => (fault ? count(fault) : ledger.sent.push({ runId, channel, payload: key })),
          ignoreErrors("ConflictError"),
        )
    }
  }
  for (const channel of graph.nodes.flatMap(({ config }) => config.channel ?? config.channels ?? []))
    while (random.chance(0.4)) await send(run.id, channel).then(() => count("early message"))

  async function answerWait(wait) {
    if (wait.kind === "event") {
      do await send(wait.runId, wait.channels[0])
      while (random.chance(0.3))
      return
    }
    if (wait.kind === "approval") {
      const approved = random.chance(0.8)
      await weft.decide(wait.id, { approved })
      return approved && ledger.approved.add(`${wait.runId} ${wait.toolCallId}`)
    }
    count("reconciliation")
    const outcome = random.pick(["succeeded", "retry", "failed"])
    const key = wait.idempotencyKey
    if (ledger.calls.keys().some((callKey) => key.startsWith(`${callKey}/`)))
      ledger.violations.push(`The reconciliation of ${key} names another key than its call received.`)
    if (outcome === "retry") ledger.retries.set(key, (ledger.retries.get(key) ?? 0) + 1)
    await weft.reconcile(wait.id, { outcome, output: `${wait.runId} reconciled` })
  }
  await waitUntilIdle(
    world,
    (wait) => random.chance(0.6) && answerWait(wait).catch(ignoreErrors("WaitExpiredError", "WaitCancelledError")),
  )
  await checkInvariants(world, run, ledger, await firstResult)
}

async function checkInvariants(world, run, ledger, firstResult) {
  const weft = world.client
  assert.deepEqual(ledger.violations, [], ledger.violations[0])
  for (const [key, calls] of ledger.calls) {
    const [{ toolId, isOnce, args, runId, toolCallId }] = calls
    for (const call of calls) assert.deepEqual(call.args, args, `The call ${key} was made with two sets of arguments.`)
    if (isOnce)
      assert(calls.length <= 1 + (ledger.retries.get(key) ?? 0), `The unknown-outcome call ${key} started twice.`)
    if (toolId === "gated") assert(ledger.approved.has(`${runId} ${toolCallId}`), `The call ${key} was never approved.`)
  }

  for (const { id, status, error } of await weft.listRuns({ limit: 1000 })) {
    const each = weft.getRun(id)
    assert(isFinal(status), `A run is still ${status}.`)
    const { failure } = await each.status()
    assert(failure?._tag !== "InternalError" || error.includes("in a row"), `A run failed with: ${error}`)
    const events = await Array.fromAsync(each.events())
    const ends = events.filter(({ type }) => type === "node-end" || type === "output").map(({ path }) => path)
    assert.equal(new Set(ends).size, ends.length, "A step ended twice, or a run had two results.")
    assert.deepEqual(
      events.filter(({ type, status }) => type === "status" && isFinal(status)),
      events.slice(-1),
      "A run emitted an event after its end.",
    )

    const steps = await each.steps()
    const [{ key_prefix: prefix }] = await world.query("SELECT key_prefix FROM wf_run WHERE id = ?", id)
    for (const { path, nodeKind, meta, status } of steps) {
      assert(status !== "running" && status !== "waiting", `The step ${path} never ended.`)
      const call = nodeKind === "tool" && ledger.calls.get(`${prefix}:${path}`)?.[0]
      if (call) assert.deepEqual(meta.args, call.args, `The trace of ${path} is not what happened.`)
    }
    checkCode(ledger, id, steps)
    const received = steps.filter(({ branchResult }) => branchResult?.result === "received").map(({ output }) => output)
    assert.equal(new Set(received).size, received.length, "A message was received twice.")
  }

  const openWaits = await world.query(
    "SELECT kind FROM wf_wait WHERE status = 'held' OR (status = 'open' AND kind <> 'reconciliation')",
  )
  assert.equal(openWaits.length, 0, "An ended run left a wait open.")
  const { status, output } = await run.status()
  if (firstResult) assert.deepEqual(output, firstResult.output, "The result changed after it was returned.")
  const expected = firstResult ? "onRunComplete" : status === "failed" ? "onRunFailed" : undefined
  assert.deepEqual(
    [...new Set(ledger.callbacks.map(({ callback }) => callback))],
    expected ? [expected] : [],
    "The host's callbacks do not match the run's outcome.",
  )
  assert(new Set(ledger.callbacks.map(({ key }) => key)).size <= 1, "A callback changed its key.")
}
