import { spawn } from "node:child_process"
import { once } from "node:events"
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs"
import { userInfo } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { bin, exec, root } from "./support/cli.ts"
import { docsRoot } from "./support/docs-root.ts"
import { each, graph, node, ref, tool, withCompensation } from "./support/graphs.ts"
import { startProviderServer } from "./support/providers/index.ts"
import { openWeft, createTempDirectory } from "./support/sqlite.ts"

const getDeskPath = (file) => join(docsRoot, "examples/support-desk", file)

/** The CLI in a new directory, with a config from elsewhere. */
function createProject(config = getDeskPath("weft.config.ts"), env = {}) {
  const cwd = createTempDirectory()
  const options = { cwd, env: { ...process.env, REFUND_LEDGER: join(cwd, "refunds.jsonl"), ...env } }
  const buildArgs = (args) => [bin, ...args, "--config", config, "--db", "weft.db"]
  return {
    cwd,
    weft: (...args) => exec(process.execPath, buildArgs(args), options),
    spawn: (...args) => spawn(process.execPath, buildArgs(args), options),
    write: (name, content) =>
      writeFileSync(
        join(cwd, name),
        typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
      ),
  }
}
const createTestProject = () => createProject(join(root, "test/support/weft.config.ts"))
const buildTicketArgs = (ticket) => [
  "run",
  getDeskPath("support-desk.json"),
  "--input",
  `@${getDeskPath(`tickets/${ticket}.json`)}`,
]

it("the support desk stops at its approval, and a new process approves it and refunds exactly once", async () => {
  const { weft, cwd } = createProject()
  const { status, waits } = (await weft(...buildTicketArgs("cracked-set"), "--json")).json()
  expect([status, waits]).toMatchObject(["waiting", [{ kind: "approval", summary: { orderId: "A-1101", amount: 46 } }]])
  expect(existsSync(join(cwd, "refunds.jsonl"))).toBe(false)

  expect(await weft("approve", waits[0].id)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^We are sorry.*refunded \$46[^]*scripted model/),
  })
  expect(await weft("approve", waits[0].id)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("answered already"),
  })
  expect(readFileSync(join(cwd, "refunds.jsonl"), "utf8")).toBe('{"orderId":"A-1101","amount":46}\n')
})

it("a run that is killed is finished by resume, and a server's run in the same file is not claimed", async () => {
  const { weft, spawn, cwd } = createProject()
  const running = spawn(...buildTicketArgs("late-parcel"))
  onTestFinished(() => void running.kill("SIGKILL"))
  for await (const progress of running.stderr) if (String(progress).includes("Draft the reply")) break
  running.kill("SIGKILL")
  await once(running, "exit")
  const server = await openWeft({}, { database: join(cwd, "weft.db"), worker: false })
  const serverRun = await server.start({ graph: graph({}) })

  const { code, stdout, stderr } = await weft("resume")
  expect([code, stdout]).toEqual([0, expect.stringContaining("delayed by snow")])
  expect(stderr).toMatch(/Classify the ticket agent, .* \(earlier\)/)
  expect((await serverRun.status()).status).toBe("queued")
  const [, cliRun] = (await weft("runs", "--json")).json()
  expect((await weft("show", cliRun.id, "--json")).json()).toMatchObject({
    status: "completed",
    totalTokens: 45,
    steps: { length: 8 },
  })
})

it("the support desk uses a real client when it has a key", async () => {
  const server = await startProviderServer(({ responseSchema }) => ({
    text: responseSchema ? '{"category":"delivery","summary":"Late"}' : "It is on its way.",
  }))
  onTestFinished(() => server.close())
  const { weft } = createProject(undefined, { OPENAI_API_KEY: "test", OPENAI_BASE_URL: server.baseURL })
  expect(await weft(...buildTicketArgs("late-parcel"))).toMatchObject({ code: 0, stdout: "It is on its way.\n" })
})

it("validate checks bindings against the schemas of the config", async () => {
  const { weft, write } = createProject()
  const desk = JSON.parse(readFileSync(getDeskPath("support-desk.json"), "utf8"))
  write("desk.json", desk)
  const removeArguments = (node) => (node.kind === "tool" ? { ...node, config: { ...node.config, args: {} } } : node)
  write("unset.json", { ...desk, nodes: desk.nodes.map(removeArguments) })
  const { code, stdout } = await weft("validate", "desk.json", "unset.json")
  expect(code).toBe(1)
  expect(stdout).toMatch(/^desk.json is valid.\nunset.json is not valid.\n.*the argument "email" is required/)
})

it("an input error names its location, and exits non-zero", async () => {
  const { weft, write } = createTestProject()
  write("broken.json", '{\n  "version": 1,\n  "nodes": [,]\n}')
  write("typo.json", graph({ a: tool("ecko") }))
  write("fails.json", graph({ a: tool("fail", { message: "\u001b[2Jboom" }) }))
  const outcomes = await Promise.all([
    weft("run", "broken.json"),
    weft("validate", "typo.json"),
    weft("run", "fails.json", "--input", '{"id": 12345678901234567891}'),
    weft("run", "fails.json"),
    weft("rn"),
  ])
  expect(outcomes).toMatchObject([
    { code: 1, stdout: "", stderr: expect.stringContaining("broken.json:3:13: ") },
    { code: 1, stdout: expect.stringContaining('Node "a": there is no tool "ecko". Did you mean "echo"?') },
    { code: 1, stderr: expect.stringContaining("--input:1:8: id is the integer 12345678901234567891") },
    { code: 1, stdout: "", stderr: expect.stringContaining('Node "a" failed: \\u001b[2Jboom') },
    { code: 2, stderr: expect.stringContaining('Did you mean "run"?') },
  ])
})

it.each([
  ["nesting", "[".repeat(100_000), "the JSON is nested more than 256 levels deep."],
  ["an integer beyond 2^53", '{"a":[9007199254740993]}', "a[0] is the integer 9007199254740993,"],
  ["an infinite number", "1e999", "the number 1e999 is out of range."],
])("every JSON reader rejects %s", async (_name, json, reason) => {
  const { weft, write, cwd } = createTestProject()
  mkdirSync(join(cwd, "specs"))
  for (const file of ["bad.json", "specs/_meta.json"]) write(file, json)
  write("bad.jsonl", `{"name":"first"}\n${json}`)
  write("bad.csv", `name,payload.a:json\nrow,"${json.replaceAll('"', '""')}"`)
  write("graph.json", graph({}))
  const commands = [
    ["bad.json:1:", "run", "bad.json"],
    ["bad.json:1:", "run", "graph.json", "--input", "@bad.json"],
    ["--input:1:", "run", "graph.json", "--input", json],
    ["bad.json:1:", "replay", "bad.json"],
    ["bad.json:1:", "eval", "bad.json"],
    ["bad.csv:2: the column payload.a:json", "eval", "set", "--rows", "bad.csv"],
    ["_meta.json:1:", "spec", "import"],
    ["bad.jsonl:2:", "eval", "set", "--rows", "bad.jsonl"],
  ]
  for (const [location, ...args] of commands) {
    const { code, stderr } = await weft(...args)
    expect([code, stderr.includes(location), stderr.includes(reason)], stderr).toEqual([1, true, true])
  }
})

it("control and bidirectional characters are escaped in all output, and JSON keeps its value", async () => {
  const { weft, write } = createTestProject()
  const text = "a\u001b[2J\u009b\u202e\u2028\rb\nFORGED"
  write("echo.json", graph({}))
  write("fails.json", graph({ a: { ...tool("fail", { message: text }), label: text } }))
  write("waits.json", graph({ a: node("approval", { title: text }) }, "t>a a?yes>o"))
  const echoed = await weft("run", "echo.json", "--input", JSON.stringify(text))
  expect(echoed.stdout).toBe("a\\u001b[2J\\u009b\\u202e\\u2028\\u000db\nFORGED\n")

  const failed = await weft("run", "fails.json", "--json")
  const { id, error } = failed.json()
  expect(error.reason.message).toBe(text)
  const commands = [["run", "waits.json"], ["waits"], ["show", id], ["events", id], ["runs"], ["show", text], [text]]
  const outputs = [failed]
  for (const args of commands) outputs.push(await weft(...args))
  for (const { stdout, stderr } of outputs) {
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\n]|[\u202e\u2028]|^FORGED/mu)
  }
})

it("files are read as Windows saves them", async () => {
  const { weft, write } = createTestProject()
  write("graph.json", `\uFEFF${JSON.stringify(graph({}), null, 2).replaceAll("\n", "\r\n")}`)
  write("input.json", Buffer.from('\uFEFF{"city": "Tromsø"}', "utf16le"))
  expect((await weft("run", "graph.json", "--input", "@input.json")).json()).toEqual({ city: "Tromsø" })
})

it("an explicit null input stays null", async () => {
  const { weft, write } = createTestProject()
  write("graph.json", graph({}))
  expect((await weft("run", "graph.json", "--input", "null", "--json")).json().output).toBe(null)
})

it("a run can be sent to, retried, forked, cancelled and pruned", async () => {
  const { weft, write } = createTestProject()
  const loop = each(ref("m"), { f: tool("fail", { message: "no" }) }, { allowFailedItems: true })
  write("graph.json", graph({ m: node("wait", { channel: "list" }), loop }))
  const startRun = async () => (await weft("run", "graph.json", "--json")).json().id
  const id = await startRun()
  expect((await weft("send", id, "list", "[1]", "--json")).json()).toMatchObject({
    status: "completed",
    failedItems: 1,
  })
  expect((await weft("retry", id, "--json")).json()).toMatchObject({ status: "completed", failedItems: 1 })
  expect(await weft("fork", id, "m", "--output", "[]")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("fail at loop/0/f"),
  })
  expect((await weft("fork", id, "m", "--output", "[]", "--confirm-writes")).json()).toEqual([])
  expect((await weft("cancel", await startRun(), "--json")).json().status).toBe("cancelled")
  expect((await weft("prune", "--older-than", "0s", "--json")).json()).toEqual({ deleted: 4 })
})

it("restart runs the same input again, and records who asked", async () => {
  const { weft, write, cwd } = createTestProject()
  write("graph.json", graph({ a: tool("echo", { amount: ref("t") }) }))
  const first = (await weft("run", "graph.json", "--input", "5", "--json")).json()
  expect(await weft("restart", first.id)).toMatchObject({ code: 1, stderr: expect.stringContaining("echo at a") })
  const second = (await weft("restart", first.id, "--confirm-writes", "--reason", "Asked again", "--json")).json()
  expect([second.id === first.id, second.output]).toEqual([false, { amount: 5 }])
  const reader = await openWeft({}, { database: join(cwd, "weft.db"), worker: false })
  expect(await reader.listAuditEntries()).toMatchObject([
    { action: "restart", requestedBy: userInfo().username, reason: "Asked again" },
  ])
})

it("cancel undoes a run's writes, or skips that with --force, and a failed compensation can be reconciled", async () => {
  const { weft, write } = createTestProject()
  const book = withCompensation(tool("echo"), "echo")
  const pay = withCompensation(tool("echo"), "fail", { message: "The bank is closed." })
  write("graph.json", graph({ book, pay, ask: node("approval", { title: "Go on?" }) }))
  const start = async () => (await weft("run", "graph.json", "--json")).json().id

  const id = await start()
  const cancelled = await weft("cancel", id)
  expect(cancelled).toMatchObject({ code: 0, stdout: `The run ${id} is compensating.\n` })
  expect(cancelled.stderr).toMatch(
    /Undoing the run's writes[^]*A compensation has failed: fail \(The bank is closed.\)/,
  )
  expect((await weft("runs", "--status", "compensating")).stdout).toContain(id)
  expect((await weft("reconcile", id, "failed")).stderr).toMatch(/pay not undone[^]*book undone/)
  expect((await weft("show", id)).stdout).toMatch(/cancelled[^]*completed, undone[^]*completed, not undone/)

  const forcedId = await start()
  expect((await weft("cancel", forcedId, "--force")).stdout).toBe(`The run ${forcedId} is cancelled.\n`)
  expect((await weft("show", forcedId)).stdout).not.toContain("undo")
})

it("a URL with a mistyped scheme is rejected without its password", async () => {
  const cwd = createTempDirectory()
  const url = "postgress://app:hunter2@localhost/shop"
  const config = JSON.stringify(join(root, "test/support/weft.config.ts"))
  writeFileSync(join(cwd, "url.config.ts"), `export { default } from ${config}\nexport const database = "${url}"`)
  for (const flags of [
    ["--db", url],
    ["--config", "url.config.ts"],
  ]) {
    const { code, stderr } = await exec(process.execPath, [bin, "runs", ...flags], { cwd })
    expect(
      [code, stderr.includes("a file system path or a postgres:// URL"), stderr.includes("hunter2")],
      stderr,
    ).toEqual([1, true, false])
  }
})

it("resuming a run whose tool is gone names the tool, and leaves the run as it is", async () => {
  const { weft, cwd } = createTestProject()
  const database = join(cwd, "weft.db")
  const server = await openWeft({ tools: { gone: () => 1 } }, { database })
  const run = await server.start({ graph: graph({ g: tool("gone") }), queue: "elsewhere" })
  expect(await weft("resume", run.id)).toMatchObject({ code: 1, stderr: expect.stringContaining('no tool "gone"') })
  expect((await run.status()).status).toBe("queued")
})

it("run imports no library that a graph without models does not need, and caches its bytecode", async () => {
  const temporaryDirectory = createTempDirectory()
  const hook = `import { registerHooks } from "node:module"
    registerHooks({ load: (url, context, next) => (console.error(url), next(url, context)) })`
  const env = { TMPDIR: temporaryDirectory, NODE_COMPILE_CACHE: undefined, NODE_OPTIONS: "--import ./hook.mjs" }
  const { weft, write } = createProject("config.mjs", env)
  write("hook.mjs", hook)
  write("config.mjs", "export default {}")
  write("graph.json", graph({}))
  const { code, stderr } = await weft("run", "graph.json")
  const libraries = new Set(stderr.match(/(?<=node_modules\/)(@[^/]+\/)?[^/]+/g))
  expect([code, libraries]).toEqual([
    0,
    new Set(["@cfworker/json-schema", "effect", "fastest-levenshtein", "jiti", "jsonata", "jsonc-parser"]),
  ])
  expect(existsSync(join(temporaryDirectory, "node-compile-cache"))).toBe(true)
})
