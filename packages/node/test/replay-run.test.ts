import { expect, it, vi } from "vitest"
import { replayRun } from "weft-sdk/eval"
import { agent, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool, createTestConfig } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"

const buildGraph = (changes = {}, edges?) =>
  graph(
    {
      find: tool("find", { id: ref("t", "id") }),
      big: node("branch", { source: ref("find", "total"), operator: "greater_than", value: 50 }),
      a: agent({ toolIds: ["find"] }),
      ...changes,
    },
    edges ?? "t>find>big?yes>a>o big?no>o",
  )

async function recordFixture(recorded, spec) {
  const run = await (await openWeft(spec)).start({ graph: recorded, triggerInput: { id: 7 } })
  await vi.waitUntil(async () => (await run.describe()).finishedAt, { timeout: 20_000 })
  return JSON.parse(JSON.stringify(await run.fixture()))
}

it("calls nothing, and names the first point at which each change diverges", async () => {
  const find = createRecordingTool(() => ({ total: 89 }))
  const spec = { tools: { find }, model: [{ toolCalls: [{ name: "find" }] }, "It is 89"] }
  const fixture = await recordFixture(buildGraph(), spec)
  const config = createTestConfig(spec)
  expect(await replayRun({ fixture })).toMatchObject({ divergence: undefined, output: { text: "It is 89" } })

  const getFirstDivergence = async (...changes) =>
    (await replayRun({ fixture, config, graph: buildGraph(...changes) })).divergence.message
  expect(await getFirstDivergence({ find: tool("find", { id: 8 }) })).toBe("find: request.args.id is 8, and was 7.")
  expect(await getFirstDivergence({ a: agent({ toolIds: ["find"], systemPrompt: "Be brief." }) })).toBe(
    `a: request.systemPrompt is "Be brief.", and was "Help.".`,
  )
  const stricter = node("branch", { source: ref("find", "total"), operator: "greater_than", value: 100 })
  expect(await getFirstDivergence({ big: stricter })).toBe(`big: decision is "no", and was "yes".`)
  expect(await getFirstDivergence({ more: tool("find") }, "t>find>big?yes>more>a>o big?no>o")).toBe(
    "more did not run in the recording.",
  )
  expect([find.calls.length, config.getModel().calls.length]).toEqual([2, 0])
})

it("ends a race as it ended, and takes a timer from the recording", async () => {
  const racing = graph(
    {
      slow: tool("sleep", { ms: 150, value: "slow" }),
      fast: tool("echo", { value: "fast" }),
      r: node("race"),
      w: node("wait", { delayMs: 5 }),
    },
    "t>slow>r>w>o t>fast>r",
  )
  expect(await replayRun({ fixture: await recordFixture(racing, {}) })).toMatchObject({
    divergence: undefined,
    output: { value: "fast" },
  })
  await expect(replayRun({ fixture: racing })).rejects.toThrow("not a run's fixture")
})
