import { spawn } from "node:child_process"
import { once } from "node:events"
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { waitUntil, findStep, waitForStatus, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { expectOneTree, startReceiver, startTracedRun, waitForSpans } from "../../../test/conformance/tracing.ts"
import { agent, graph, tool } from "../../../test/support/graphs.ts"
import { createRecordingTool } from "../../../test/support/host.ts"
import { openWeft, createTempDirectory } from "../../../test/support/sqlite.ts"

/** Starts a run, from a graph or through a function, on a real worker process, and waits until that hangs in the call named `hangAt`. */
async function startHangingWorker(json, hangAt, env = { LEASE_MS: "600" }) {
  const cwd = createTempDirectory()
  async function startWorker(extra = {}) {
    const program = join(import.meta.dirname, "programs/worker.ts")
    const child = spawn(process.execPath, ["--conditions=weft-source", program], {
      cwd,
      env: { ...process.env, ...env, ...extra },
      stdio: ["ignore", "pipe", "inherit"],
    })
    onTestFinished(() => void child.kill("SIGKILL"))
    await once(child.stdout, "data")
    return child
  }
  const first = await startWorker({ HANG_AT: hangAt })
  const weft = await openWeft(
    { tools: { look: createRecordingTool(), refund: createRecordingTool() } },
    { database: join(cwd, "weft.db"), worker: false },
  )
  const run = await (json.nodes ? weft.start({ graph: json }) : json(weft))
  const calls = () => readFileSync(join(cwd, "calls.txt"), "utf8").trim().split("\n")
  await waitUntil(() => expect(calls()).toContain(hangAt))
  return { weft, run, first, startWorker, calls, unblock: () => writeFileSync(join(cwd, "go"), "") }
}

it("a process killed in an agent's third turn is followed by one that repeats no finished turn or call", async () => {
  const { run, first, startWorker, calls } = await startHangingWorker(
    graph({ a: agent({ toolIds: ["look"] }) }),
    "turn 3",
    {},
  )
  first.kill("SIGKILL")
  await startWorker()
  expect(await run.result()).toEqual({ text: "Done." })
  expect(calls()).toEqual(["turn 1", "look 1", "turn 2", "look 2", "turn 3", "turn 3", "look 3", "turn 4"])
})

it("a process killed inside an unknown-outcome tool leaves the run waiting for reconciliation", async () => {
  const { weft, run, first, startWorker, calls } = await startHangingWorker(
    graph({ r: tool("refund"), l: tool("look", { n: 1 }) }),
    "refund",
  )
  first.kill("SIGKILL")
  await startWorker()
  const [wait] = await waitForOpenWaits(weft, run)
  await waitForStatus(run, "waiting")
  expect([wait.kind, calls()]).toEqual(["reconciliation", ["refund"]])
  await weft.reconcile(wait.id, { outcome: "succeeded", output: "paid" })
  await run.result()
  expect(calls()).toEqual(["refund", "look 1"])
})

it("a refund that outlives its worker's lease is not called again, and that worker's late writes are rejected", async () => {
  const { weft, run, first, startWorker, calls, unblock } = await startHangingWorker(
    graph({ r: tool("refund"), l: tool("look", { n: 1 }) }),
    "refund",
  )
  // A pause in the middle of a heartbeat would keep the write lock, so it is repeated until the other worker claims the run.
  await startWorker()
  await waitUntil(async () => {
    first.kill("SIGCONT")
    first.kill("SIGSTOP")
    await expect.poll(() => weft.listWaits({ runId: run.id }), { timeout: 5000 }).toHaveLength(1)
  })
  unblock()
  first.kill("SIGCONT")
  const { id } = await waitUntil(async () => {
    const [wait] = await weft.listWaits({ runId: run.id })
    expect(wait.evidence).toEqual({ output: "refund" })
    return wait
  })
  expect([calls(), (await findStep(run, "r")).status]).toEqual([["refund"], "waiting"])
  await weft.reconcile(id, { outcome: "succeeded", output: "paid" })
  await run.result()
  expect(calls()).toEqual(["refund", "look 1"])
})

it("a run that is killed and resumed exports one span tree", async () => {
  const receiver = await startReceiver()
  const { run, first, startWorker } = await startHangingWorker(startTracedRun, "turn 3", {
    LEASE_MS: "600",
    OTLP: receiver.otlpEndpoint,
  })
  await waitForSpans(receiver, "execute_tool look", 2)
  first.kill("SIGKILL")
  await startWorker()
  await run.result()
  await expectOneTree(receiver)
})
