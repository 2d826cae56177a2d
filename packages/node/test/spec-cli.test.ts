import { globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { dirname, join } from "node:path"
import { beforeEach, expect, it, onTestFinished, vi } from "vitest"
import { workflow } from "weft-sdk"
import { createInProcessWfDataClient } from "weft-sdk/client"
import { createWfSdkHandlers } from "weft-sdk/server"
import { z } from "zod"
import { each, graph, node, ref, tool } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { openWeft, createTempDirectory } from "../../../test/support/sqlite.ts"
import { spec } from "../src/cli/commands/spec.ts"
import { serveWeft } from "../src/server/serve.ts"

beforeEach(() => {
  const spies = [vi.spyOn(console, "log").mockReturnValue(), vi.spyOn(process.stderr, "write").mockReturnValue(true)]
  return () => spies.forEach((spy) => spy.mockRestore())
})

const config = { modelId: "model", prompt: "Help.", userPrompt: "Hello" }
const FILES = {
  "_meta.json": { formatVersion: 1 },
  "agents/helper.json": { kind: "agent", slug: "helper", name: "Helper", description: null, config },
  "agents/lead.json": {
    kind: "agent",
    slug: "lead",
    name: "Lead",
    config: { ...config, subAgents: { targets: [{ kind: "agent", slug: "helper" }] } },
  },
  "workflows/inner.json": {
    kind: "workflow",
    slug: "inner",
    name: "Inner",
    graph: graph({ a: node("agent", { agentSlug: "lead" }) }),
  },
  "workflows/batch.json": {
    kind: "workflow",
    slug: "batch",
    name: "Bätch",
    triggers: ["go"],
    graph: graph({ each: each(ref("t", "list"), { call: node("workflow", { workflowSlug: "inner" }) }) }),
  },
  "evals/goal.json": {
    kind: "eval",
    slug: "goal",
    name: "Goal",
    targetKind: "agent",
    target: "helper",
    triggerKind: "manual",
    rows: [{ name: "Same" }, { name: "Same", input: { kind: "task", variables: { a: "b" } } }],
  },
}

function writeSpecDirectory(files) {
  const dir = createTempDirectory()
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true })
    writeFileSync(join(dir, path), typeof content === "string" ? content : JSON.stringify(content))
  }
  return dir
}
const readSpecFiles = (dir) =>
  globSync("**/*.json", { cwd: dir })
    .toSorted()
    .map((path) => [path, readFileSync(join(dir, path), "utf8")])

async function importFixture() {
  const weft = await openWeft()
  const run = (action, dir, flags = {}) => spec.run([action], { dir, db: weft.database, ...flags })
  await run("import", writeSpecDirectory(FILES))
  return { weft, run }
}

it("exports, imports into an empty database, and exports the same bytes", async () => {
  const { weft, run } = await importFixture()
  expect(await (await weft.emit("go", { list: [1] })).result()).toEqual([{ text: "Hello" }])
  const [first, second, db] = [createTempDirectory(), createTempDirectory(), join(createTempDirectory(), "empty.db")]
  await run("export", first)
  await run("import", first, { db })
  await run("export", second, { db })
  expect(readSpecFiles(first)).toHaveLength(6)
  expect(readSpecFiles(second)).toEqual(readSpecFiles(first))
  expect(JSON.stringify(readSpecFiles(first))).not.toMatch(/[0-9a-f]{32}/)
})

it("allows failed items only in the iterations of a directory from 007", async () => {
  const weft = await openWeft()
  const fail = tool("fail", { message: "boom" })
  const nested = graph({ outer: each(ref("t"), { inner: each(ref("item"), { fail }) }) })
  const startWith = async (client, slug) => (await client.start({ workflow: slug, triggerInput: [[1]] })).result()
  const file = { kind: "workflow", slug: "old", name: "Old", graph: nested }
  const from007 = writeSpecDirectory({ "_meta.json": { formatVersion: 1 }, "workflows/old.json": file })
  await spec.run(["import"], { dir: from007, db: weft.database })
  expect(await spec.run(["diff"], { dir: from007, db: weft.database })).toBe(0)

  await weft.workflows.create({ name: "new", body: nested })
  const [dir, other] = [createTempDirectory(), await openWeft()]
  await spec.run(["export"], { dir, db: weft.database })
  await spec.run(["import"], { dir, db: other.database })
  expect(await startWith(other, "old")).toEqual([[{ __iterationError: "boom" }]])
  await expect(startWith(other, "new")).rejects.toThrow('boom (1 of 1 items of "inner" failed)')
})

it("publishes only what changed, keeps an edited draft, and prunes only with --prune", async () => {
  const { weft, run } = await importFixture()
  const changed = (path) => ({ [path]: { ...FILES[path], config: { ...FILES[path].config, prompt: "New." } } })
  const dir = writeSpecDirectory({ ...FILES, ...changed("agents/helper.json"), ...changed("agents/lead.json") })
  await weft.agents.saveDraft("helper", { ...config, prompt: "Unpublished." })
  await run("import", dir, { "dry-run": true })
  expect(await run("diff", dir)).toBe(1)
  await run("import", dir, { note: "Release", actor: "ci" })
  expect(await run("diff", dir)).toBe(0)
  expect(await weft.agents.get("helper")).toMatchObject({
    latest: { versionNumber: 2, changeNote: "Release", publishedBy: "ci" },
    draft: { body: { prompt: "Unpublished." } },
  })
  expect((await weft.agents.get("lead")).draft.body.prompt).toBe("New.")
  expect(await weft.workflows.listVersions("inner")).toHaveLength(1)

  rmSync(join(dir, "workflows/batch.json"))
  for (const prune of [false, true]) {
    await run("import", dir, { prune })
    expect((await weft.workflows.get("batch")).archived).toBe(prune)
  }
  await expect(run("import", createTempDirectory(), { prune: true })).rejects.toThrow("contains no _meta.json")
})

it("syncs eval sets: their rows, their target and their absence", async () => {
  const { weft, run } = await importFixture()
  const client = createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ({}) }))
  const { "evals/goal.json": goal, ...rest } = FILES
  const withGoal = (changes) => writeSpecDirectory({ ...rest, "evals/goal.json": { ...goal, ...changes } })
  const [first] = (await client.getEvalSet("goal")).rows
  await expect(run("import", withGoal({ target: "helpr" }))).rejects.toThrow(/goal\.json: target: .*helper/)
  await run("import", withGoal({ rows: [{ name: "Same", description: "Kept" }] }))
  expect((await client.getEvalSet("goal")).rows).toEqual([{ ...first, revision: 1, description: "Kept" }])
  await run("import", writeSpecDirectory(rest), { prune: true })
  expect(await client.listEvalSets()).toEqual([])
})

const inner = FILES["workflows/inner.json"]

it.each([
  ["{\n  oops", /inner\.json:2:3/],
  [{ ...inner, nmae: "x" }, /inner\.json: nmae .*name/],
  [{ ...inner, slug: "other" }, /must be named workflows\/other\.json/],
  [{ ...inner, graph: graph({ a: node("agent", { agentSlug: "leed" }) }) }, /no agent "leed".*lead/],
  [{ ...inner, graph: graph({ a: node("passthrough") }, "t>a") }, /inner\.json: .*Output/],
  [{ ...inner, triggers: ["go"] }, /trigger "go" is in workflows\/batch\.json too/],
])("changes nothing if one file is bad (%#)", async (content, message) => {
  const weft = await openWeft()
  const dir = writeSpecDirectory({ ...FILES, "workflows/inner.json": content })
  await expect(spec.run(["import"], { dir, db: weft.database })).rejects.toThrow(message)
  expect([await weft.agents.list(), await weft.workflows.list()]).toEqual([[], []])
})

it("works against a deployed route", async () => {
  const weft = await openWeft()
  const server = await serveWeft(weft, { port: 0 })
  onTestFinished(() => server.close())
  await spec.run(["import"], { dir: writeSpecDirectory(FILES), url: server.url })
  expect(await weft.workflows.list()).toHaveLength(2)
})

it("lists a workflow that is written in code, and lets neither an editor nor a file change it", async () => {
  const inCode = workflow({ id: "inner", input: z.any(), output: z.any() }).commit()
  const { db } = await openWeft()
  const client = createInProcessWfDataClient(
    createWfSdkHandlers({
      config: createTestConfig(),
      definitions: [inCode],
      resolveDb: () => db,
      resolveContext: () => ({}),
    }),
  )
  expect(await client.listWorkflows()).toMatchObject([{ slug: "inner", definedInCode: true }])
  expect(await client.listTriggerEvents()).toMatchObject([{ kind: "go" }])
  await expect(client.updateDraft({ workflowId: "inner", graph: graph({}) })).rejects.toMatchObject({ status: 409 })
  await expect(client.importSpecs({ files: [{ path: "workflows/inner.json", content: inner }] })).rejects.toThrow(
    "defined in code",
  )
  expect(await client.exportSpecs()).toHaveLength(1)
  expect((await client.importSpecs({ files: [], prune: true })).changes).toEqual([])

  const forged = (await client.getWorkflow("inner")).draft.graph
  const { workflowId } = await client.createWorkflow({ name: "Copy", graph: graph({}) })
  await client.updateDraft({ workflowId, graph: forged })
  const attempts = [
    () => client.saveVersion({ workflowId, graph: forged }),
    () => client.startRun({ graph: forged }),
    () => client.startTestRun({ workflowId }),
    () => client.startTestRun({ workflowId: "inner", graph: forged }),
  ]
  for (const attempt of attempts) await expect(attempt()).rejects.toThrow("Choose another trigger")
})
