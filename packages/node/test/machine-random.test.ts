import * as fc from "fast-check"
import { expect, it, vi } from "vitest"
import { defineMachine } from "weft-sdk/engine"
import { assign, createActor, createMachine } from "xstate"
import { openWeft } from "../../../test/support/sqlite.ts"

const guards = { even: ({ context }) => context.n % 2 === 0, small: ({ context }) => context.n < 4 }
const tools = {
  add: ({ context }) => ({ n: (context.n + 1) % 11 }),
  mix: ({ context }) => ({ n: (context.n * 3 + 2) % 11 }),
}
const events = ["x", "y", "z"]
const mapValues = (record, to) => Object.fromEntries(Object.entries(record).map(([name, value]) => [name, to(value)]))
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 })

const transition = fc.record({
  target: maybe(fc.constantFrom(...["a", "a.p", "a.q", "b", "c"].map((path) => `#(machine).${path}`))),
  guard: maybe(fc.constantFrom(...Object.keys(guards))),
  actions: fc.array(fc.constantFrom(...Object.keys(tools)), { maxLength: 2 }),
})
const on = fc.dictionary(fc.constantFrom(...events), fc.array(transition, { minLength: 1, maxLength: 2 }), {
  minKeys: 1,
})

/** `stop` ends the machine in a state named after the one that it was in. */
function buildMachine([a, p, q, b, c]) {
  const leaf = (name, on) => ({ on: { ...on, stop: `#(machine).from-${name}` } })
  const ends = Object.fromEntries(["p", "q", "b", "c"].map((name) => [`from-${name}`, { type: "final" }]))
  const states = {
    a: { on: a, initial: "p", states: { p: leaf("p", p), q: leaf("q", q) } },
    b: leaf("b", b),
    c: leaf("c", c),
  }
  return JSON.parse(JSON.stringify({ initial: "a", states: { ...states, ...ends } }))
}

it("stored runs of random machines, restarted at random, end where a live XState actor does", async () => {
  const machines = (await fc.sample(fc.tuple(on, on, on, on, on), { seed: 11, numRuns: 10 })).map(buildMachine)
  const scripts = await fc.sample(fc.array(fc.constantFrom(...events), { minLength: 12, maxLength: 12 }), {
    seed: 12,
    numRuns: 10,
  })
  const restarts = await fc.sample(fc.constantFrom(true, false, false), { seed: 13, numRuns: 12 })
  expect(restarts).toContain(true)

  let weft = await openWeft()
  const definition = {
    guards: mapValues(guards, (guard) => `(${String(guard)})({ context })`),
    tools: mapValues(tools, String),
    recovery: mapValues(tools, () => "read-only"),
    events: Object.fromEntries([...events, "stop"].map((name) => [name, null])),
    context: { n: "number" },
  }
  const start = (machine) => weft.start({ graph: defineMachine({ ...definition, machine }), triggerInput: { n: 0 } })
  const runs = await Promise.all(machines.map(start))
  for (const [turn, isRestarted] of restarts.entries()) {
    await vi.waitUntil(async () => (await weft.listWaits()).some(({ path }) => path === `machine/wait:${turn}`), {
      timeout: 20_000,
      interval: 5,
    })
    await Promise.all(runs.map(({ id }, i) => weft.getRun(id).sendChannel(scripts[i][turn])))
    if (!isRestarted) continue
    await weft.close({ graceMs: 0 })
    weft = await openWeft({}, { database: weft.database })
  }

  for (const [i, machine] of machines.entries()) {
    const actor = createActor(
      createMachine({ ...machine, context: { n: 0 } }, { guards, actions: mapValues(tools, assign) }),
    ).start()
    for (const type of [...scripts[i], "stop"]) actor.send({ type })
    const { value, context } = actor.getSnapshot()
    const run = weft.getRun(runs[i].id)
    await run.sendChannel("stop")
    expect(await run.result()).toEqual({ value, context })
  }
})
