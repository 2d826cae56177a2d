import type { Reconciliation } from "weft-sdk/engine"
import { WaitNotFoundError } from "weft-sdk/storage"
import type { Weft } from "../../client/createWeft.ts"
import { ATTRIBUTION_FLAGS, getAttribution, getUserName } from "../shared/attribution.ts"
import { executeRun, runInForeground } from "../shared/foreground-run.ts"
import { type CommonFlags, defineCommand, UsageError } from "../shared/command.ts"
import { parseJsonArgument } from "../shared/json-file.ts"
import { CLI_QUEUE, formatCommand, loadProject, withStorage, withWorker } from "../shared/project.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

/** Signals a run, then executes it in this process if the CLI started it. `signal` returns the id of the run. */
async function signalRun(flags: CommonFlags, signal: (weft: Weft) => Promise<string>): Promise<number> {
  const since = Date.now()
  // First, so that a config that cannot be loaded changes nothing.
  const { config } = await loadProject(flags)
  const root = await withStorage(flags, async (weft) => {
    const { rootRunId } = await weft.getRun(await signal(weft)).describe()
    return weft.getRun(rootRunId).describe()
  })
  if (root.queue === CLI_QUEUE && config) return executeRun(flags, async (weft) => weft.getRun(root.id), since)
  printResult(flags, { id: root.id, status: root.status }, () => `Stored for the run ${root.id}.`)
  if (root.finishedAt === null)
    writeStderr(
      `A worker of the queue "${root.queue}" will resume the run. To resume it here: ${formatCommand(`resume ${root.id}`, { workspaceName: flags.workspace })}`,
    )
  return 0
}

/** Finds a wait by its id, or by the id of a run with exactly one open wait. */
async function findWait(weft: Weft, id: string, kind: "approval" | "reconciliation") {
  const [match] = await weft.listWaits({ id, status: "all" })
  const [only, ...others] = match ? [match] : await weft.listWaits({ runId: id, kind })
  if (others.length > 0)
    throw new UsageError(
      `The run ${id} has several waits. Pass one of their ids: ${[only!, ...others].map((wait) => wait.id).join(", ")}`,
    )
  if (only) return only
  // Answering a wait that has ended fails with the reason, such as who decided it.
  const ended = (await weft.listWaits({ runId: id, kind, status: "all" })).at(-1)
  if (ended) return ended
  const run = await weft
    .getRun(id)
    .describe()
    .catch(() => undefined)
  if (run) throw new WaitNotFoundError({ waitId: id, message: `The run ${id} is ${run.status}, and has no ${kind}.` })
  return { id, runId: id }
}

const responderFlags = {
  note: { value: "text", help: "Stored with the response" },
  by: { value: "name", help: "Who answered (default: your user name)" },
} as const

const getResponder = ({ note, by }: { note?: string; by?: string }) => ({ note, decidedBy: by ?? getUserName() })

const defineDecisionCommand = (approved: boolean) =>
  defineCommand({
    args: "<wait-id|run-id>",
    flags: responderFlags,
    run: ([id = ""], flags) =>
      signalRun(flags, async (weft) => {
        const wait = await findWait(weft, id, "approval")
        await weft.decide(wait.id, { approved, ...getResponder(flags) })
        return wait.runId
      }),
  })

export const approve = defineDecisionCommand(true)
export const deny = defineDecisionCommand(false)

export const reconcile = defineCommand({
  args: "<wait-id|run-id> <succeeded|retry|failed>",
  flags: { output: { value: "json|@file", help: "What the call returned, if it succeeded" }, ...responderFlags },
  run: ([id = "", outcome], flags) =>
    signalRun(flags, async (weft) => {
      const wait = await findWait(weft, id, "reconciliation")
      await weft.reconcile(wait.id, {
        outcome,
        output: parseJsonArgument("--output", flags.output),
        ...getResponder(flags),
      } as Reconciliation)
      return wait.runId
    }),
})

export const send = defineCommand({
  args: "<run-id> <channel> [json|@file]",
  flags: { key: { value: "text", help: "A second message with this key is dropped" }, ...ATTRIBUTION_FLAGS },
  run: ([runId = "", channel = "", payload], flags) =>
    signalRun(flags, async (weft) => {
      const { accepted } = await weft
        .getRun(runId)
        .sendChannel(channel, parseJsonArgument("the message", payload), { key: flags.key, ...getAttribution(flags) })
      if (!accepted) writeStderr(`The message was dropped: an earlier message has the key "${flags.key}".`)
      return runId
    }),
})

export const cancel = defineCommand({
  args: "<run-id>",
  flags: { force: { help: "Skip compensation, or stop it if it has begun" }, ...ATTRIBUTION_FLAGS },
  async run([id = ""], flags) {
    const since = Date.now()
    function printStatus(status: string): number {
      printResult(flags, { id, status }, () => `The run ${id} is ${status}.`)
      return 0
    }
    const { status, queue } = await withStorage(flags, async (weft) => {
      const run = weft.getRun(id)
      return {
        status: await run.cancel({ force: flags.force, ...getAttribution(flags) }),
        queue: (await run.describe()).queue,
      }
    })
    // No worker serves the CLI's queue, so this process makes the compensating calls.
    if (status === "compensating" && queue === CLI_QUEUE && (await loadProject(flags)).config)
      return withWorker(flags, async (weft) =>
        printStatus((await runInForeground(weft, weft.getRun(id), since)).status),
      )
    return printStatus(status)
  },
})
