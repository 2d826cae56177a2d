// A random workflow of writes with compensations, in loops, items, child runs and error routes. It may be cancelled,
// and is resumed if it does not complete.
import assert from "node:assert/strict"
import { graph, node, output, ref, tool, withAnyJoin, withCompensation } from "../support/graphs.ts"
import { createTestConfig, hangForever, IDEMPOTENT } from "../support/host.ts"
import { ignoreErrors, MAX_CALL_MS, waitUntilIdle } from "./operator.ts"
import { sleep } from "./virtual-loop.ts"

/** The error of a child run may quote a write that the child has undone. */
const omitError = (key, value) => (key === "error" ? undefined : value)
/** The ids of the writes that a value was derived from. Each write returns those of its input, and its own. */
const listWriteIds = (value) => [...new Set(JSON.stringify(value ?? "", omitError).match(/#\d+/g) ?? [])]

function generateGraph(random, cover) {
  const manifest = []
  let count = 0
  function build(depth, triggerKind) {
    const triggerId = triggerKind === "manual" ? "t" : `item${count++}`
    const nodes = { [triggerId]: node("trigger", { triggerKind }) }
    const edges = []
    const add = (definition, ...from) => {
      const id = `n${count++}`
      nodes[id] = typeof definition === "function" ? definition(id) : definition
      edges.push(...from.map((source) => `${source}>${id}`))
      return id
    }
    const write = (from) => {
      const [toolId, undoToolId] = [random.pick(["write", "writeOnce"]), random.pick(["undo", "undoOnce"])]
      const call = tool(toolId, { after: ref(from.replace("!", "")) })
      return add((id) => withCompensation(call, undoToolId, { id: ref(id, "id") }), from)
    }
    const iterate = (from) => {
      const list = add(node("transform", { expression: "[{'a': $}, {'b': $}]" }), from)
      const config = {
        source: ref(list),
        subgraph: build(depth + 1, "iteration_item"),
        concurrency: 1 + random.below(2),
      }
      return add(
        node("iteration", { ...config, ...random.pick([{}, { stopOnError: true }, { allowFailedItems: true }]) }),
        list,
      )
    }
    const loop = (from) => {
      // A long loop passes a checkpoint.
      const lastIndex = depth === 1 && random.chance(0.3) ? 9 : 1
      if (lastIndex > 1) cover("loop with a checkpoint")
      const subgraph = build(lastIndex > 1 ? 3 : depth + 1, "iteration_item")
      const config = {
        until: `$index = ${lastIndex}`,
        delayMs: random.pick([0, 0, 200]),
        maxIterations: random.pick([1, 10, 10, 10]),
      }
      return add(node("loop", { ...config, subgraph }), from)
    }
    const callChild = (from) => {
      const id = `w${count++}`
      manifest.push({
        kind: "workflow",
        id,
        versionId: id,
        versionNumber: 1,
        name: id,
        graph: build(depth + 1, "manual"),
      })
      return add(
        node("workflow", { workflowId: id }, { execution: { timeoutMs: random.pick([undefined, undefined, 2000]) } }),
        from,
      )
    }
    const route = (from) => {
      const guarded = random.pick([write, callChild, loop, iterate])(from)
      return add(withAnyJoin(node("passthrough")), guarded, write(`${guarded}!`))
    }
    const fork = (from) => add(node(random.pick(["aggregate", "race"])), block(from), block(from))
    const ask = (from) => write(add(node("approval", { title: "Go?" }), from))
    function block(from) {
      const lastId = random.pick(
        depth++ < 3 && random.chance(0.6) ? [iterate, loop, callChild, route, route, fork] : [write, write, write, ask],
      )(from)
      depth--
      return lastId
    }
    const last = block(depth === 0 ? write(block(triggerId)) : triggerId)
    add(output(), depth === 0 && random.chance(0.5) ? add(tool("check", { after: ref(last) }), last) : last)
    const built = graph(nodes, edges.join(" "))
    return { ...built, nodes: built.nodes.filter(({ id }) => id !== "t" || triggerId === "t") }
  }
  return { graph: build(0, "manual"), manifest }
}

const createLostResponse = () =>
  new TypeError("fetch failed", { cause: Object.assign(new Error("reset"), { code: "ECONNRESET", syscall: "read" }) })

export async function simulateCompensation(random, { open, count, cover }) {
  /** The service's own records: each write by its id, and the result of each call that took effect by its key. */
  const [writes, results, violations] = [new Map(), new Map(), []]
  let isFailing = true

  function applyWrite({ after }, runId) {
    const write = { id: `#${writes.size}`, runId, afterIds: listWriteIds(after), undoCount: 0 }
    if (write.afterIds.some((id) => writes.get(id).undoCount > 0))
      violations.push(`${write.id} rests on a write that was undone.`)
    writes.set(write.id, write)
    return { id: write.id, afterIds: write.afterIds }
  }
  function applyUndo({ id }) {
    const later = writes.values().find(({ afterIds, undoCount }) => afterIds.includes(id) && undoCount === 0)
    if (later) violations.push(`${id} was undone before ${later.id}, which came after it.`)
    return ++writes.get(id).undoCount
  }
  const createConfig = (process) => {
    const createTool = (apply, settings = {}) => ({
      ...settings,
      build:
        ({ runId }) =>
        async (args, { idempotencyKey: key }) => {
          if (process.isDead) return hangForever()
          const isKnown = settings === IDEMPOTENT && results.has(key)
          if (!isKnown && isFailing && random.chance(0.04)) throw Object.assign(new Error("Refused."), { status: 422 })
          if (!isKnown) results.set(key, apply(args, runId))
          await sleep(random.pick([1, 1, 20, 300, MAX_CALL_MS]))
          if (isFailing && random.chance(0.04)) throw createLostResponse()
          return results.get(key)
        },
    })
    const check = ({ after }) => (isFailing ? Promise.reject(new Error("The check failed.")) : after)
    return createTestConfig({
      buildRunDeps: ({ runId }) => ({ runId }),
      tools: {
        write: createTool(applyWrite, IDEMPOTENT),
        writeOnce: createTool(applyWrite),
        undo: createTool(applyUndo, IDEMPOTENT),
        undoOnce: createTool(applyUndo),
        check,
      },
    })
  }

  const world = await open({ createConfig })
  const weft = world.client
  /** The operator looks the call up at the service, and never gives a compensation up. */
  function answerWait({ id, kind, idempotencyKey: key, toolId, compensationError }) {
    if (kind === "approval") return weft.decide(id, { approved: random.chance(0.9) })
    cover(
      compensationError
        ? "failed compensation"
        : `unknown outcome of ${toolId.startsWith("undo") ? "a compensation" : "a write"}`,
    )
    if (results.has(key)) return weft.reconcile(id, { outcome: "succeeded", output: results.get(key) })
    return weft.reconcile(id, { outcome: toolId.startsWith("undo") ? "retry" : random.pick(["retry", "failed"]) })
  }
  /** Returns false if the run was ended by force, after too many crashes in a row. */
  async function checkRun(run) {
    await waitUntilIdle(
      world,
      (wait) => random.chance(0.7) && answerWait(wait).catch(ignoreErrors("WaitCancelledError")),
    )
    const runs = new Map((await weft.listRuns({ limit: 10_000 })).map((summary) => [summary.id, summary]))
    if (runs.values().some(({ error }) => error?.includes("in a row"))) return false
    assert.deepEqual(violations, [], violations[0])
    const { failure, output } = await run.status()
    assert(failure?._tag !== "InternalError", `The run failed with: ${failure?.message}`)
    // A run that is cancelled after its result keeps the writes behind that result.
    const hasFailed = (id) =>
      id !== null &&
      !(id === run.id && output !== undefined) &&
      (runs.get(id).status !== "completed" || hasFailed(runs.get(id).parentRunId))
    for (const { id, runId, undoCount } of writes.values())
      assert.equal(
        undoCount,
        Number(hasFailed(runId)),
        `The write ${id} of a ${runs.get(runId).status} run was undone ${undoCount} times.`,
      )
    for (const id of listWriteIds(output))
      assert.equal(writes.get(id).undoCount, 0, `The result rests on ${id}, which was undone.`)
    if (writes.values().some(({ runId, undoCount }) => undoCount > 0 && runId !== runs.get(runId).rootRunId))
      cover("undone write of a child run")
    if ((await run.steps()).some(({ failure }) => failure)) cover("routed failure")
    return true
  }

  const run = await weft.start(generateGraph(random, cover))
  if (random.chance(0.35))
    setTimeout(
      () => void run.cancel().then((status) => status === "compensating" && count("cancellation")),
      random.below(5000),
    )
  if (!(await checkRun(run)) || (await run.status()).output !== undefined) return
  for (const wait of await weft.listWaits()) await answerWait(wait)
  isFailing = false
  cover("resume after compensation")
  await checkRun(await run.resume({ confirmWrites: true }))
}
