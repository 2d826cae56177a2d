import * as Effect from "effect/Effect"
import * as Result from "effect/Result"
import * as fc from "fast-check"
import { expect, it } from "vitest"
import { assign, createActor, createMachine, fromPromise } from "xstate"
import { loadStatechart } from "#internal/core"

const guards = { even: ({ n }) => n % 2 === 0, third: ({ n }) => n % 3 === 0, small: ({ n }) => n < 4 }
const tools = { add: ({ n }) => ({ n: (n + 1) % 11 }), mix: ({ n }) => ({ n: (n * 3 + 2) % 11 }) }
const events = ["x", "y", "z"]
const paths = ["a", "a.p", "a.q", "a.q.r", "a.q.s", "b", "b.t", "b.u", "c", "end"]

const listChildren = (path) => paths.filter((other) => other.split(".").slice(0, -1).join(".") === path)
const getKey = (path) => path.split(".").at(-1)
const sometimes = (arbitrary, oneIn) =>
  fc.oneof({ arbitrary, weight: 1 }, { arbitrary: fc.constant(undefined), weight: oneIn - 1 })

function createTransitions(path, isGuarded = false) {
  const targets = [
    ...listChildren(path.split(".").slice(0, -1).join(".")).map(getKey),
    ...listChildren(path).map((child) => `.${getKey(child)}`),
    ...paths.map((other) => `#(machine).${other}`),
  ]
  const guard = fc.record({ type: fc.constantFrom(...Object.keys(guards)) })
  const transition = fc.record({
    target: fc.option(fc.constantFrom(...targets), { nil: undefined }),
    guard: isGuarded ? guard : sometimes(guard, 2),
    actions: fc.array(fc.record({ type: fc.constantFrom(...Object.keys(tools)) }), { maxLength: 2 }),
  })
  return fc.array(transition, { minLength: 1, maxLength: 2 })
}

function listStates(path) {
  const children = listChildren(path)
  if (children.length === 0) return {}
  const states = fc.record(Object.fromEntries(children.map((child) => [getKey(child), getState(child)])))
  return { initial: fc.constantFrom(...children.map(getKey).filter((key) => key !== "end")), states }
}

function getState(path) {
  if (path === "end") return fc.constant({ type: "final" })
  const transitions = createTransitions(path)
  return fc.record({
    on: fc.dictionary(fc.constantFrom(...events), transitions, { minKeys: 1 }),
    always: sometimes(createTransitions(path, true), 4),
    after: sometimes(fc.dictionary(fc.constantFrom("10", "20"), transitions), 3),
    invoke: sometimes(
      fc.record({
        src: fc.constant("callTool"),
        input: fc.constant({ name: "add" }),
        onDone: transitions,
        onError: transitions.map((list) => [...list, { target: "#(machine).c" }]),
      }),
      4,
    ),
    ...listStates(path),
  })
}

/** A live actor on the machine exactly as written, whose timers and invocations the test completes. */
function startActor(machine) {
  const timers = new Map()
  const calls = new Map()
  let nextTimer = 0
  const clock = {
    setTimeout: (fire, delayMs) => (timers.set(++nextTimer, { fire, delayMs }), nextTimer),
    clearTimeout: (id) => timers.delete(id),
  }
  const callTool = fromPromise(({ self, signal }) => {
    const call = Promise.withResolvers()
    calls.set(self, call)
    signal.addEventListener("abort", () => calls.delete(self))
    return call.promise
  })
  const mapped = (functions, wrap) =>
    Object.fromEntries(Object.entries(functions).map(([name, body]) => [name, wrap(({ context }) => body(context))]))
  const logic = createMachine(
    { ...machine, context: { n: 0 }, options: { maxIterations: 1000 } },
    { guards: mapped(guards, (guard) => guard), actions: mapped(tools, assign), actors: { callTool } },
  )
  return { actor: createActor(logic, { clock }).start(), timers, calls }
}

function takeFirst(map) {
  const [[key, value]] = map
  map.delete(key)
  return value
}

/** A move as an input for the statechart and as the same thing done to the actor, if it is possible now. */
function createMove(move, { snapshot, next }) {
  if (events.includes(move)) return [{ kind: "event", name: move }, ({ actor }) => actor.send({ type: move })]
  if (move === "timer") {
    const [timer] = snapshot.timers
    return timer && [{ kind: "timer", id: timer.id }, ({ timers }) => takeFirst(timers).fire()]
  }
  if (next.kind !== "invoke") return undefined
  const { key } = next.call
  return move === "resolve"
    ? [{ kind: "invoke-done", key, output: null }, ({ calls }) => takeFirst(calls).resolve(null)]
    : [{ kind: "invoke-error", key, message: "no" }, ({ calls }) => takeFirst(calls).reject(new Error("no"))]
}

it("matches a live XState actor, across restarts", async () => {
  let compared = 0
  const moves = fc.array(fc.constantFrom(...events, "timer", "resolve", "reject", "restart"), {
    minLength: 25,
    maxLength: 40,
  })

  const property = fc.asyncProperty(fc.record(listStates("")), moves, async (generated, sequence) => {
    const machine = JSON.parse(JSON.stringify(generated))
    const named = (names, value) => Object.fromEntries(names.map((name) => [name, value]))
    const definition = {
      guards: named(Object.keys(guards), "answered by the test"),
      tools: named(Object.keys(tools), "answered by the test"),
      events: named(events, null),
      context: { n: "number" },
      machine,
    }
    const keys = []
    const host = {
      guard: ({ name, context }) => Effect.succeed(guards[name](context)),
      action: ({ key, name, state }) => Effect.sync(() => (keys.push(key), tools[name](state.context))),
    }
    const load = () => Effect.runPromise(loadStatechart(definition, { maxTransitionsWithoutWait: 50 }))
    // A machine that is never idle would hang the actor, so the statechart always goes first.
    const unlessEndless = (stepping) => {
      const result = Effect.runSync(Effect.result(stepping))
      if (Result.isFailure(result) && result.failure.reason === "never-waits") return undefined
      return Result.getOrThrow(result)
    }

    let chart = await load()
    let step = unlessEndless(chart.start({ n: 0 }, host))
    if (step === undefined) return
    const live = startActor(machine)

    for (const move of sequence) {
      const { value, context, status } = live.actor.getSnapshot()
      expect(step.snapshot).toMatchObject({ value, context })
      expect(step.next.kind === "done").toBe(status === "done")
      if (status === "done") break
      expect(step.snapshot.timers.map(({ delayMs }) => delayMs)).toEqual(
        [...live.timers.values()].map(({ delayMs }) => delayMs),
      )
      expect(step.snapshot.invocations).toHaveLength(live.calls.size)

      if (move === "restart") [chart, step] = [await load(), JSON.parse(JSON.stringify(step))]
      const [input, applyToActor] = (move === "restart" ? undefined : createMove(move, step)) ?? []
      if (input === undefined) continue
      step = unlessEndless(chart.step(step.snapshot, input, host))
      if (step === undefined) break
      compared += step.taken.length
      // XState tries `always` again even after an event that it does not take. An ignored event here does nothing.
      const isTaken = input.kind !== "event" || acceptsEvent(live.actor, input.name)
      expect(step.ignored === undefined).toBe(isTaken)
      if (isTaken) applyToActor(live)
      await new Promise((resolve) => setImmediate(resolve))
    }
    live.actor.stop()
    expect(new Set(keys).size).toBe(keys.length)
  })

  await fc.assert(property, { seed: 7, numRuns: 300 })
  expect(compared).toBeGreaterThan(1000)
})

function acceptsEvent(actor, type) {
  return actor.logic.getTransitionData(actor.getSnapshot(), { type }).length > 0
}
