import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Equal from "effect/Equal"
import { format } from "effect/Formatter"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import type { RunServices, RunSpec } from "../../engine/driver/Run.ts"
import { Address } from "../../durable/Journal.ts"
import { type RunRequest, buildRunSpec } from "../../engine/Engine.ts"
import { type BackendOptions, MemoryBackend } from "../../engine/memory.ts"
import { formatProblemList } from "../../values/errors.ts"
import { type Async, callHost } from "../../values/host-call.ts"
import { assertOptions, option, type OptionFields } from "../../values/check-options.ts"
import { createMemoryFileStore, FileStore } from "../../services/FileStore.ts"
import { getRecovery } from "../../services/tool-entry.ts"
import { ToolRegistry } from "../../services/ToolRegistry.ts"
import { MemoryRecorder } from "../../services/Recorder.ts"
import { selectClock, CONDITION_OPTIONS, type Conditions, runOnTestHost } from "../test-host.ts"
import { interceptTool } from "../tools.ts"
import { Disk } from "./Disk.ts"
import { DiskJournal } from "./DiskJournal.ts"

/** What `crashTest` takes beside the conditions. */
export interface CrashOptions {
  /** Returns the external state, after each run. */
  readonly observe?: (() => unknown) | undefined
  /** Resets the external state, before each run. It is not needed if `observe` empties what it returns. */
  readonly reset?: (() => Async<unknown>) | undefined
  /** Tests a run that fails, where that would otherwise reject with the run's error. */
  readonly mayFail?: boolean | undefined
}

const CRASH_OPTIONS: OptionFields<CrashOptions> = {
  observe: option.function,
  reset: option.function,
  mayFail: option.boolean,
}

/** What a crash test that passed has done. */
export interface CrashReport {
  readonly output: unknown
  /** Each point at which the run was killed. */
  readonly boundaries: readonly string[]
}

const Finding = Schema.Struct({
  boundary: Schema.String,
  kind: Schema.Literals(["result", "state", "repeated-step", "repeated-call"]),
  message: Schema.String,
})
type Finding = typeof Finding.Type

/** A crash changed what a workflow did. The message lists the first findings. */
export class CrashTestError extends Schema.TaggedError<CrashTestError>()("CrashTestError", {
  message: Schema.String,
  findings: Schema.Array(Finding),
}) {}

const MAX_REPORTED_FINDINGS = 10
const formatValue = (value: unknown) => format(value).slice(0, 400)

/** Runs the workflow to its end, through a crash at the given boundary if it gets that far. */
const runTrial = Effect.fnUntraced(function* (spec: RunSpec, request: RunRequest & CrashOptions, crashAt?: number) {
  yield* callHost("reset", () => request.reset?.())
  const disk = new Disk(crashAt)
  const clock = yield* Clock.Clock

  // Counted at the tools themselves, where the engine cannot hide a repeat.
  const starts = new Map<string, number>()
  const tools = [...(yield* ToolRegistry)].map(([id, entry]) => {
    const counted = interceptTool(entry, (_args, call, proceed) => {
      const name = `"${id}" at ${call?.idempotencyKey.replace(`${spec.keyPrefix}:`, "")}`
      if (call) starts.set(name, (starts.get(name) ?? 0) + 1)
      return proceed()
    })
    return [id, getRecovery(entry) === "unknown-outcome" ? counted : entry] as const
  })
  const services = (yield* Effect.context<RunServices>()).pipe(
    Context.add(ToolRegistry, new Map(tools)),
    Context.add(FileStore, createMemoryFileStore()),
  )

  // A decision is stored when it is made, so `approve` is called once for each wait.
  const decisions = new Map<string, ReturnType<NonNullable<RunRequest["approve"]>>>()
  const { approve, skipDelays, messages = {} } = request
  const execute = Effect.suspend(() => {
    const read = disk.runs.get(spec.id)?.read ?? []
    const options: BackendOptions = {
      skipDelays,
      approve: approve && ((wait) => decisions.getOrInsertComputed(wait.id, () => approve(wait))),
      messages: Record.map(messages, (all, name) =>
        all.slice(read.filter((at) => at === Address.channel(name)).length),
      ),
      createJournal: (backend, runId) => new DiskJournal(disk, backend, runId, clock.currentTimeMillisUnsafe()),
    }
    return new MemoryBackend(spec, services, new MemoryRecorder(), options).execute(spec)
  })

  const killed = Effect.promise(() => disk.stopped)
  let outcome = yield* Effect.raceFirst(execute, killed)
  if (!outcome || disk.isDead) {
    disk.restart()
    outcome = yield* execute
  }
  const output = outcome.status === "completed" ? outcome.output : undefined
  const result = { status: outcome.status, output, error: outcome.error?.message, failedItems: outcome.failedItems }
  const state: unknown = yield* callHost("observe", async () => structuredClone(await request.observe?.()))
  return { outcome, result, state, starts, disk }
})
type Trial = Effect.Success<ReturnType<typeof runTrial>>

function* listDifferences(expected: Trial, actual: Trial): Generator<Omit<Finding, "boundary">> {
  for (const kind of ["result", "state"] as const) {
    if (!Equal.equals(expected[kind], actual[kind]))
      yield { kind, message: `the ${kind} is ${formatValue(actual[kind])}, and not ${formatValue(expected[kind])}` }
  }
  for (const key of actual.disk.repeated) yield { kind: "repeated-step", message: `the finished step ${key} ran again` }
  for (const [call, count] of actual.starts) {
    if (count > (expected.starts.get(call) ?? 1))
      yield { kind: "repeated-call", message: `the unknown-outcome call to ${call} started ${count} times` }
  }
}

function createFailure(heading: string, findings: readonly Finding[]) {
  const lines = findings
    .slice(0, MAX_REPORTED_FINDINGS)
    .map(({ boundary, message }) => ({ message: `${boundary}: ${message}` }))
  if (findings.length > lines.length) lines.push({ message: `and ${findings.length - lines.length} more` })
  return new CrashTestError({ findings, message: formatProblemList(heading, lines) })
}

/**
 * Kills a workflow before and after each of its commits, and resumes it. It rejects with a `CrashTestError` if that
 * changes the result or the observed state, or repeats a finished step or an `unknown-outcome` call.
 */
export async function crashTest<TDeps>(conditions: Conditions<TDeps> & CrashOptions): Promise<CrashReport> {
  assertOptions("crashTest", { ...CONDITION_OPTIONS, ...CRASH_OPTIONS }, conditions)
  return runOnTestHost(
    conditions,
    Effect.fnUntraced(function* (request) {
      const spec = yield* buildRunSpec(request)
      const run = (crashAt?: number) => selectClock(conditions)(runTrial(spec, request, crashAt))
      const compare = (actual: Trial, boundary: string) =>
        [...listDifferences(expected, actual)].map((finding) => ({ ...finding, boundary }))

      const expected: Trial = yield* run()
      if (expected.outcome.status === "failed" && !conditions.mayFail) return yield* expected.outcome.error
      const baselineFindings = compare(yield* run(), "with no crash")
      if (baselineFindings.length > 0) {
        const advice = "Pass `reset` to restore the external state, and keep timestamps and random values out of both."
        return yield* createFailure(
          `Two runs differ in result or state even without a crash. ${advice}`,
          baselineFindings,
        )
      }

      const [boundaries, findings]: [string[], Finding[]] = [[], []]
      for (;;) {
        const crashed = yield* run(boundaries.length + 1)
        const boundary = crashed.disk.crashedAt
        if (boundary === undefined) break
        boundaries.push(boundary)
        findings.push(...compare(crashed, `killed ${boundary}`))
      }
      if (findings.length === 0) return { output: expected.result.output, boundaries }
      const name = conditions.name ? `"${conditions.name}"` : "The workflow"
      const failedBoundaryCount = new Set(findings.map(({ boundary }) => boundary)).size
      return yield* createFailure(
        `${name} does not survive ${failedBoundaryCount} of ${boundaries.length} crashes:`,
        findings,
      )
    }),
  )
}
