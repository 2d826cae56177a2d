import { readFileSync } from "node:fs"
import { expect, it, onTestFinished, vi } from "vitest"
import { crashTest } from "weft-sdk/eval"
import { createConfig } from "../../../examples/support-desk/config.ts"
import { each, graph, literal, node, output, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig, IDEMPOTENT } from "../../../test/support/host.ts"

const getExamplePath = (name) =>
  JSON.parse(readFileSync(new URL(`../../../examples/support-desk/${name}.json`, import.meta.url), "utf8"))

/** A host whose tool `pay` adds a line to a ledger, unless `dedupes` and it has seen the key. */
function bank(settings, dedupes = false) {
  const ledger = []
  const run = (args, { idempotencyKey: key }) => {
    if (!dedupes || !ledger.some((line) => line.key === key)) ledger.push({ key, ...args })
    return { paid: args }
  }
  const observe = () => ledger.splice(0).toSorted((a, b) => a.key.localeCompare(b.key))
  return { config: createTestConfig({ tools: { pay: { ...settings, run } } }), observe }
}
const paying = graph({ p: tool("pay", { amount: 5 }) })

it.each(["cracked-set", "late-parcel", "press-question"])("passes the support desk with %s", async (ticket) => {
  // Its scripted model pauses, for demonstration.
  const { setTimeout } = globalThis
  vi.stubGlobal("setTimeout", (task, ms) => setTimeout(task, ms === 500 ? 0 : ms))
  onTestFinished(() => void vi.unstubAllGlobals())
  const refunds = []
  const seen = []
  const report = await crashTest({
    graph: getExamplePath("support-desk"),
    triggerInput: getExamplePath(`tickets/${ticket}`),
    config: createConfig({ payOut: (refund) => void refunds.push(refund) }),
    approve: () => true,
    observe: () => seen[seen.push(refunds.splice(0)) - 1],
  })
  const isRefund = ticket === "cracked-set"
  expect(new Set(seen.map(({ length }) => length))).toEqual(new Set([isRefund ? 1 : 0]))
  expect(report.boundaries.some((boundary) => boundary.startsWith("after storing the call intent"))).toBe(isRefund)
  expect(report.boundaries[0]).toBe("before storing the outcome of classify/turn:0")
})

it("catches a tool that is wrongly declared idempotent, and passes one that is", async () => {
  await expect(crashTest({ graph: paying, ...bank(IDEMPOTENT) })).rejects.toMatchObject({
    _tag: "CrashTestError",
    message: expect.stringContaining("does not survive 1 of 2 crashes"),
    findings: [{ kind: "state", boundary: "killed before storing the outcome of p" }],
  })
  expect((await crashTest({ graph: paying, ...bank(IDEMPOTENT, true) })).output).toEqual({ paid: { amount: 5 } })
})

it("catches an unknown-outcome call that its node lets repeat, with nothing observed", async () => {
  const retried = graph({ p: tool("pay", {}, { retries: { limit: 1 } }) })
  await expect(crashTest({ graph: retried, config: bank({}).config })).rejects.toMatchObject({
    findings: [{ kind: "repeated-call", message: `the unknown-outcome call to "pay" at p started 2 times` }],
  })
})

it("catches a result that depends on how often a step started", async () => {
  let count = 0
  const config = createTestConfig({ tools: { next: { ...IDEMPOTENT, run: () => ++count } } })
  await expect(
    crashTest({ graph: graph({ n: tool("next") }), config, reset: () => (count = 0) }),
  ).rejects.toMatchObject({
    findings: [{ kind: "result" }],
  })
})

it("survives in children, items, late branches, timers, messages and approvals", async () => {
  const inner = graph(
    { p: tool("pay"), w: node("wait", { delayMs: 86_400_000 }), late: tool("pay", { late: true }) },
    "t>p>o p>w>late",
  )
  const outer = graph(
    {
      one: node("wait", { channel: "c" }),
      two: node("wait", { channel: "c" }),
      a: node("approval", { title: "Go?" }),
      c: node("workflow", { workflowId: "inner" }),
      list: node("passthrough", { value: literal([1, 2, 3]) }),
      all: each(ref("list"), { p: tool("pay", { n: ref("item") }) }),
      o: output(ref("two")),
    },
    "t>one?received>two?received>a?yes>c>list>all>o",
  )
  let asked = 0
  const { config, observe } = bank({})
  const report = await crashTest({
    graph: outer,
    manifest: [{ kind: "workflow", id: "inner", versionId: "1", versionNumber: 1, name: "Inner", graph: inner }],
    messages: { c: ["first", "second"] },
    approve: () => ++asked > 0,
    reset: () => (asked = 0),
    config,
    observe: () => ({ asked, ledger: observe() }),
  })
  expect(report.output).toBe("second")
  expect(report.boundaries).toContainEqual(expect.stringMatching(/^after storing .*the call intent for late/))
})

it("requires reset when two plain runs differ, and for mayFail when the run fails", async () => {
  let count = 0
  await expect(crashTest({ graph: paying, config: bank({}).config, observe: () => ++count })).rejects.toThrow(
    "Pass `reset`",
  )
  const failing = { graph: graph({ f: tool("fail", { message: "no" }) }), config: createTestConfig() }
  await expect(crashTest(failing)).rejects.toMatchObject({ _tag: "ToolError" })
  expect((await crashTest({ ...failing, mayFail: true })).boundaries).toHaveLength(4)
})
