import { join } from "node:path"
import { expect, it, vi } from "vitest"
import { step, workflow } from "weft-sdk/engine"
import { z } from "zod"
import { graph } from "../../../test/support/graphs.ts"
import { openWeft, createTempDirectory } from "../../../test/support/sqlite.ts"
import { flow, researcher } from "../../core/test/code-types/answer-flow.ts"

const any = z.any()
const createAppendStep = (id) => step({ id, input: any, output: any, execute: ({ input }) => `${input}${id}` })
const defineVersion = (ids, start = (builder) => builder) =>
  ids
    .reduce(
      (builder, id) => builder.then(createAppendStep(id)),
      start(workflow({ id: "letters", input: any, output: any })),
    )
    .commit()
const listVersions = async (weft) =>
  (await weft.workflows.listVersions("letters")).map(({ versionNumber }) => versionNumber)

/** Each call stops the last process and starts one with these definitions on the same database. */
function createDeployer() {
  const database = join(createTempDirectory(), "weft.db")
  let weft
  return async (...definitions) => {
    await weft?.close()
    return (weft = await openWeft({}, { database, definitions, worker: { pollMs: 10 } }))
  }
}

it("runs the introductory example durably", async () => {
  const model = [{ toolCalls: [{ name: "lookup", input: { query: "why" } }] }, "Because."]
  const weft = await openWeft({ model }, { definitions: [flow, researcher] })
  expect(await flow.triggerAndWait({ query: "why" })).toEqual({ answer: "why" })
  expect(await researcher.triggerAndWait({ query: "why" })).toEqual({ text: "Because." })
  expect(await (await weft.start({ workflow: "answer-flow", triggerInput: { query: "a" } })).result()).toEqual({
    answer: "a",
  })
  await expect(flow.trigger({ query: 1 })).rejects.toThrow(`the input for "answer-flow" is not valid`)
  await weft.close()
  await expect(flow.trigger({ query: "" })).rejects.toThrow("is not registered")
})

it("publishes a changed graph, and never again one that it has seen", async () => {
  const deploy = createDeployer()
  expect(await listVersions(await deploy(defineVersion(["a"])))).toEqual([1])
  expect(await listVersions(await deploy(defineVersion(["a"])))).toEqual([1])
  expect(await listVersions(await deploy(defineVersion(["a", "b"])))).toEqual([2, 1])
  const old = defineVersion(["a"])
  const weft = await deploy(old)
  expect(await weft.workflows.get("letters")).toMatchObject({ definedInCode: true, latest: { versionNumber: 2 } })
  expect(await old.triggerAndWait("")).toBe("a")
})

it("publishes once when two processes start together", async () => {
  const { database } = await openWeft({}, { definitions: [defineVersion(["a"])] })
  const [weft] = await Promise.all([1, 2].map(() => openWeft({}, { database, definitions: [defineVersion(["b"])] })))
  expect(await listVersions(weft)).toEqual([2, 1])
})

it("a run keeps its graph, and waits with a message while its code is gone", async () => {
  const deploy = createDeployer()
  const defineGatedVersion = (...ids) => defineVersion(ids, (builder) => builder.approval())
  const first = defineGatedVersion("a")
  let weft = await deploy(first)
  const { id } = await first.trigger(">")
  const wait = await vi.waitUntil(async () => (await weft.listWaits())[0])

  weft = await deploy(defineGatedVersion("b"))
  await weft.decide(wait.id, { approved: true })
  expect(await (await weft.start({ graph: graph({}), triggerInput: 1 })).result()).toBe(1)
  expect(await weft.getRun(id).status()).toMatchObject({
    status: expect.stringMatching(/waiting|queued/),
    error: expect.stringContaining(`the registered code of "letters" has no "a"`),
  })

  weft = await deploy(defineGatedVersion("b", "a"))
  expect(await weft.getRun(id).result()).toBe(">a")
  expect((await weft.getRun(id).status()).error).toBeNull()
})

it("starts a definition on its schedule", async () => {
  const input = z.object({ scheduledAt: z.iso.datetime() })
  const ticker = workflow({ id: "ticker", input, output: input, schedule: { cron: "* * * * * *" } }).commit()
  const weft = await createDeployer()(ticker)
  const { id } = await vi.waitUntil(async () => (await weft.listRuns())[0], { timeout: 10_000 })
  expect(await weft.getRun(id).result()).toEqual({ scheduledAt: expect.stringMatching(/\.000Z$/) })
})

it("a resumed run keeps its state and the messages that a failed step had read", async () => {
  let isBroken = true
  const keep = step({ id: "keep", input: any, output: any, execute: ({ setState }) => setState({ kept: isBroken }) })
  const execute = ({ state, readChannel }) => {
    const output = [state, readChannel("c")]
    return isBroken ? Promise.reject(new Error("broken")) : output
  }
  const read = step({ id: "read", input: any, output: any, channels: { c: any }, execute })
  const durability = { retry: { maxAttempts: 1 } }
  const fragile = workflow({ id: "fragile", input: any, output: any, state: any, durability })
    .then(keep)
    .then(read)
    .commit()
  const weft = await createDeployer()(fragile)
  const run = await weft.trigger(fragile, null)
  await run.sendChannel("c", 1)
  await expect(run.result()).rejects.toThrow("broken")
  isBroken = false
  expect(await (await run.resume()).result()).toEqual([{ kept: true }, [1]])
})

it("does not guess between two databases", async () => {
  const letters = defineVersion(["a"])
  const [weft] = [await createDeployer()(letters), await createDeployer()(letters)]
  await expect(letters.trigger("")).rejects.toThrow("several databases. Use weft.trigger")
  expect(await (await weft.trigger(letters, "")).result()).toBe("a")
})

it("rejects duplicate ids, an uncommitted workflow, and the slug of an edited workflow", async () => {
  const register = (definitions, options = {}) => openWeft({}, { definitions, ...options })
  await expect(register([defineVersion(["a"]), defineVersion(["b"])])).rejects.toThrow(`"letters" has the same id`)
  await expect(register([workflow({ id: "open", input: any, output: any })])).rejects.toThrow(`"open" is not committed`)
  const { database, workflows } = await openWeft()
  await workflows.create({ name: "Letters", body: graph({}) })
  await expect(register([defineVersion(["a"])], { database })).rejects.toThrow("not written in code. Change its id")
})
