import * as Effect from "effect/Effect"
import * as Predicate from "effect/Predicate"
import * as Record from "effect/Record"
import * as Result from "effect/Result"
import { listDeclaredProperties } from "../values/json-schema.ts"
import { createInitialContext, mergeContext } from "./context.ts"
import type { MachineDefinition } from "../graph/machine/format.ts"
import { findRegisteredTool } from "../graph/machine/registered-tools.ts"
import { compileMicrosteps, type Microstep, getStatePath, triggers } from "./microstep.ts"
import { listAcceptedEvents, getNextWork } from "./next-work.ts"
import { compilePayloadCheck } from "./payload.ts"
import {
  type MachineEvent,
  MachineFailed,
  type MachineHost,
  type MachineIgnored,
  type MachineInput,
  type MachineSnapshot,
  type MachineStep,
  type MachineTimer,
  type MachineTransitionRecord,
  type Statechart,
  type StatechartOptions,
} from "./protocol.ts"

type Input<Kind> = Extract<MachineInput, { kind: Kind }>
type Chart = ReturnType<typeof compileChart>

/** One step in progress. `snapshot` is replaced as it goes, and the caller's is never changed. */
interface Progress<E, R> {
  readonly chart: Chart
  readonly host: MachineHost<E, R>
  readonly taken: MachineTransitionRecord[]
  snapshot: MachineSnapshot
}

/** Compiles a valid definition. Stepping it reads no clock and does no I/O beyond its calls of the host. */
export function compileStatechart(definition: MachineDefinition, options: StatechartOptions = {}): Statechart {
  const chart = compileChart(definition, options)
  return {
    start: (input, host) => start(chart, input, host),
    getNextWork: (snapshot) => getNextWork(definition, chart.listActiveStates(snapshot.value), snapshot),
    step: (snapshot, input, host) => step(chart, snapshot, input, host),
  }
}

function compileChart(definition: MachineDefinition, { maxTransitionsWithoutWait = 1000 }: StatechartOptions) {
  const checks = Object.entries(definition.events ?? {}).flatMap(([name, schema]) =>
    schema === null
      ? []
      : [[name, { check: compilePayloadCheck(schema), keys: listDeclaredProperties(JSON.parse(schema)) }] as const],
  )
  return {
    ...compileMicrosteps(definition),
    definition,
    types: definition.context ?? {},
    eventSchemas: new Map(checks),
    maxTransitionsWithoutWait,
  }
}

const start = Effect.fnUntraced(function* <E, R>(chart: Chart, input: unknown, host: MachineHost<E, R>) {
  const context = createInitialContext(chart.types, input)
  if (Result.isFailure(context)) {
    const message = `The input does not match the machine's context: ${context.failure}.`
    return yield* new MachineFailed({ reason: "input", message })
  }
  const event = { type: "xstate.init" }
  const first = chart.first()
  const counters = { transition: 0, transitionsSinceWait: 0 }
  const blank = { value: first.value, context: context.success, ...counters, timers: [], invocations: [] }
  const progress = { chart, host, taken: [], snapshot: applyMicrostep(blank, first, event) }
  yield* followAlways(progress, event)
  return buildStep(progress, [])
})

const step = Effect.fnUntraced(function* <E, R>(
  chart: Chart,
  snapshot: MachineSnapshot,
  input: MachineInput,
  host: MachineHost<E, R>,
): Effect.fn.Return<MachineStep, MachineFailed | E, R> {
  const progress = { chart, host, taken: [], snapshot }
  const ignored =
    input.kind === "event"
      ? yield* receiveEvent(progress, input)
      : input.kind === "timer"
        ? yield* fireTimer(progress, input)
        : yield* completeInvocation(progress, input)
  if (ignored !== undefined) return { ...buildStep(progress, snapshot.timers), ignored }
  const unfired = snapshot.timers.filter(({ id }) => input.kind !== "timer" || id !== input.id)
  return buildStep(progress, unfired)
})

const receiveEvent = Effect.fnUntraced(function* <E, R>(progress: Progress<E, R>, input: Input<"event">) {
  const { chart, snapshot } = progress
  const { name } = input
  const state = getStatePath(snapshot.value)
  if (!listAcceptedEvents(chart.listActiveStates(snapshot.value)).includes(name)) {
    return createIgnored("not-taken", `State "${state}" does not take event "${name}".`)
  }

  const { check, keys } = chart.eventSchemas.get(name) ?? {}
  const findProblem = (value: unknown) =>
    check ? check(value, (pattern, text) => matchPattern(progress, name, pattern, text)) : Effect.undefined
  let payload: unknown = input.payload ?? {}
  let problem = yield* findProblem(payload)
  // An omitted payload is stored as null, so null means `{}` unless the schema accepts only null.
  if (problem !== undefined && input.payload === null && (yield* findProblem(null)) === undefined) {
    payload = null
    problem = undefined
  }
  if (problem !== undefined) return createIgnored("invalid", `Event "${name}" does not match its schema. ${problem}`)
  // A sender may set only the context keys that the event's schema declares.
  const types = keys ? Record.filter(chart.types, (_, key) => keys.has(key)) : chart.types
  const context = mergeContext(types, snapshot.context, payload)
  if (Result.isFailure(context))
    return createIgnored("invalid", `Event "${name}" does not match the context: ${context.failure}.`)

  // Guards see the context from before the event, so a sender cannot pass one by supplying what it checks.
  const event = { ...(Predicate.isObject(payload) ? payload : { value: payload }), type: name }
  const microstep = yield* selectTransition(progress, triggers.event(name), event)
  if (microstep === undefined)
    return createIgnored("guarded", `No guard of state "${state}" let event "${name}" through.`)

  const transitionsSinceWait = input.byModel === true ? snapshot.transitionsSinceWait : 0
  progress.snapshot = { ...snapshot, context: context.success, transitionsSinceWait }
  yield* takeTransition(progress, microstep, event, name)
  return yield* followAlways(progress, event)
})

const fireTimer = Effect.fnUntraced(function* <E, R>(progress: Progress<E, R>, { id }: Input<"timer">) {
  const { snapshot } = progress
  const timer = snapshot.timers.find((running) => running.id === id)
  if (timer === undefined) return createIgnored("stale", `Timer "${id}" is no longer running.`)
  progress.snapshot = {
    ...snapshot,
    timers: snapshot.timers.filter((running) => running !== timer),
    transitionsSinceWait: timer.delayMs === 0 ? snapshot.transitionsSinceWait : 0,
  }
  const event = { type: `xstate.after.${timer.delayMs}.${timer.state}` }
  const microstep = yield* selectTransition(progress, triggers.timer(timer.state, timer.delayMs), event)
  if (microstep !== undefined) yield* takeTransition(progress, microstep, event, `after ${timer.delayMs}`)
  return yield* followAlways(progress, event)
})

const completeInvocation = Effect.fnUntraced(function* <E, R>(
  progress: Progress<E, R>,
  input: Input<"invoke-done" | "invoke-error">,
) {
  const { chart, snapshot } = progress
  const invocation = snapshot.invocations.find(({ key }) => key === input.key)
  if (invocation === undefined) return createIgnored("stale", `Call "${input.key}" is no longer awaited.`)
  const { state } = invocation
  progress.snapshot = { ...snapshot, invocations: snapshot.invocations.filter((other) => other !== invocation) }

  const output = input.kind === "invoke-done" ? input.output : undefined
  const errorFields = input.kind === "invoke-error" ? input.fields : undefined
  const failure =
    input.kind === "invoke-done"
      ? mergeResult(progress, chart.getNode(state).state.invoke?.input.name, output)
      : new MachineFailed({ reason: "tool-error", message: input.message })
  const [trigger, event, cause] =
    failure === undefined
      ? [triggers.invokeDone(state), { type: `xstate.done.actor.${state}`, output }, "onDone"]
      : [
          triggers.invokeError(state),
          { type: `xstate.error.actor.${state}`, error: { ...errorFields, message: failure.message } },
          "onError",
        ]

  const microstep = yield* selectTransition(progress, trigger, event)
  if (microstep !== undefined) yield* takeTransition(progress, microstep, event, cause)
  else if (failure !== undefined) return yield* failure
  return yield* followAlways(progress, event)
})

/** Takes `always` transitions one at a time, so that each guard sees what the tools before it returned. */
const followAlways = Effect.fnUntraced(function* <E, R>(progress: Progress<E, R>, event: MachineEvent) {
  while (progress.chart.listActiveStates(progress.snapshot.value).some(({ state }) => state.always !== undefined)) {
    const before = progress.snapshot
    const microstep = yield* selectTransition(progress, triggers.always, event)
    if (microstep === undefined) break
    yield* takeTransition(progress, microstep, event, "always")
    // As in XState, one that changes nothing is taken once rather than for ever.
    const after = progress.snapshot
    const invokes = microstep.entered.some(({ state }) => state.invoke !== undefined)
    if (!invokes && after.context === before.context && getStatePath(after.value) === getStatePath(before.value)) break
  }
  return undefined
})

const takeTransition = Effect.fnUntraced(function* <E, R>(
  progress: Progress<E, R>,
  microstep: Microstep,
  event: MachineEvent,
  cause: string,
) {
  const { chart, host, snapshot } = progress
  const record = {
    number: snapshot.transition + 1,
    from: getStatePath(snapshot.value),
    to: getStatePath(microstep.value),
    cause,
  }
  if (snapshot.transitionsSinceWait >= chart.maxTransitionsWithoutWait) {
    return yield* new MachineFailed({
      reason: "never-waits",
      message:
        `The machine took ${chart.maxTransitionsWithoutWait} transitions without waiting for an event or a timer, ` +
        `and was about to go from "${record.from}" to "${record.to}". Add an exit transition or an "after" delay to the loop.`,
    })
  }
  const counters = { transition: record.number, transitionsSinceWait: snapshot.transitionsSinceWait + 1 }
  progress.snapshot = applyMicrostep({ ...snapshot, ...counters }, microstep, event)
  progress.taken.push(record)

  for (const [index, name] of microstep.tools.entries()) {
    const { value, context } = progress.snapshot
    const key = `${record.number}/action/${index}`
    const output = yield* host.action({ key, name, state: { value, context, event } })
    const failure = mergeResult(progress, name, output)
    if (failure !== undefined) return yield* failure
  }
  return undefined
})

function selectTransition<E, R>({ chart, host, snapshot }: Progress<E, R>, trigger: string, event: MachineEvent) {
  const { value, context, transition } = snapshot
  return chart.select(value, trigger, (name) =>
    host.guard({ name, source: chart.definition.guards?.[name] ?? "", context, event, transition: transition + 1 }),
  )
}

/** A schema's `pattern` is the author's code too, so it goes to the sandbox as a guard. */
function matchPattern<E, R>({ host, snapshot }: Progress<E, R>, type: string, pattern: string, text: string) {
  return host.guard({
    name: `pattern of event ${type}`,
    source: `new RegExp(event.pattern, "u").test(event.text)`,
    context: {},
    event: { type, pattern, text },
    transition: snapshot.transition + 1,
  })
}

/** Merges a tool's result into the context, or returns why it cannot be. */
function mergeResult<E, R>(progress: Progress<E, R>, tool: string | undefined, output: unknown) {
  const resultKey = tool && findRegisteredTool(progress.chart.definition, tool)?.resultKey
  const source = resultKey ? { [resultKey]: output ?? null } : output
  const context = mergeContext(progress.chart.types, progress.snapshot.context, source)
  if (Result.isFailure(context)) {
    const message = `The result of tool "${tool}" does not match the context: ${context.failure}.`
    return new MachineFailed({ reason: "tool-result", message })
  }
  progress.snapshot = { ...progress.snapshot, context: context.success }
  return undefined
}

/** Drops the timers and invocations of the states that were left, and adds those of the states entered. */
function applyMicrostep(
  snapshot: MachineSnapshot,
  { value, exited, entered }: Microstep,
  event: MachineEvent,
): MachineSnapshot {
  const isStillActive = ({ state }: { state: string }) => !exited.some(({ path }) => path === state)
  const timers = entered.flatMap(({ path, state, ancestors }) =>
    Object.keys(state.after ?? {}).map((delay) => ({
      id: `${snapshot.transition}/after/${ancestors.length}/${delay}`,
      state: path,
      delayMs: Number(delay),
    })),
  )
  const invocations = entered
    .filter(({ state }) => state.invoke !== undefined)
    .map(({ path, ancestors }) => ({ key: `${snapshot.transition}/invoke/${ancestors.length}`, state: path, event }))
  return {
    ...snapshot,
    value,
    timers: [...snapshot.timers.filter(isStillActive), ...timers],
    invocations: [...snapshot.invocations.filter(isStillActive), ...invocations],
  }
}

function buildStep<E, R>(
  { chart, snapshot, taken }: Progress<E, R>,
  timersBefore: readonly MachineTimer[],
): MachineStep {
  return {
    snapshot,
    next: getNextWork(chart.definition, chart.listActiveStates(snapshot.value), snapshot),
    taken,
    timersStarted: snapshot.timers.filter((timer) => !timersBefore.includes(timer)),
    timersCancelled: timersBefore.filter((timer) => !snapshot.timers.includes(timer)),
  }
}

function createIgnored(reason: MachineIgnored["reason"], message: string): MachineIgnored {
  return { reason, message }
}
