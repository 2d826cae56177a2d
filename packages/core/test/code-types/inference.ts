// This file is only compiled. Each expected error fails the check if it goes away.
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as v from "valibot"
import { expectTypeOf } from "vitest"
import { agent, type StepContext, step, tool, type ToolContext, type WfSdkConfig, workflow } from "weft-sdk"
import { createWeft } from "weft-sdk/node"
import { z } from "zod"
import { answer, flow, lookup, researcher } from "./answer-flow.ts"

const [text, number] = [z.string(), z.number()]
const count = step({ id: "count", input: text, output: v.number(), execute: ({ input }) => input.length })
const show = step({
  id: "show",
  input: Schema.Finite,
  output: Schema.String,
  execute: ({ input }) => Effect.succeed(input.toFixed()),
})
const digits = step({ id: "digits", input: number, output: Schema.Array(Schema.Finite), execute: () => [1, 2] })
const sum = step({ id: "sum", input: z.array(number), output: number, execute: ({ input }) => input.length })
const fromText = workflow({ id: "from-text", input: text, output: z.unknown() })
const takes = <A>() => z.custom<A>()

// Results are inferred, whichever library a schema is from.
expectTypeOf(flow.run({ query: "" })).resolves.toEqualTypeOf<{ answer: string }>()
expectTypeOf(flow.triggerAndWait({ query: "" })).resolves.toEqualTypeOf<{ answer: string }>()
expectTypeOf((await flow.trigger({ query: "" })).result()).resolves.toEqualTypeOf<{ answer: string }>()
expectTypeOf(researcher.generate({ query: "" })).resolves.toEqualTypeOf<{ text: string }>()
const judge = agent({ id: "judge", input: text, instructions: "", model: "m", output: z.object({ score: number }) })
expectTypeOf(judge.stream("").output).resolves.toEqualTypeOf<{ score: number }>()
fromText.then(count).then(digits).then(sum).then(show).then(judge).commit()

// The value at each point of a chain.
fromText
  .then(count)
  .parallel([show, digits])
  .approval({ summary: (value) => expectTypeOf(value).toEqualTypeOf<{ show: string; digits: number[] }>() })
fromText
  .then(count)
  .then(digits)
  .foreach(show, { concurrency: 2 })
  .sleep(1)
  .approval({ summary: (value) => expectTypeOf(value).toEqualTypeOf<string[]>() })
fromText
  .then(count)
  .branch([[(value) => value > 1, show]], digits)
  .approval({ summary: (value) => expectTypeOf(value).toEqualTypeOf<string | number[]>() })
fromText
  .branch([[(value) => value.startsWith("a"), count]])
  .approval({ summary: (value) => expectTypeOf(value).toEqualTypeOf<string | number>() })
fromText
  .then(step({ id: "when", input: text, output: z.object({ at: z.date() }), execute: () => ({ at: new Date() }) }))
  .approval({ summary: (value) => expectTypeOf(value).toEqualTypeOf<{ at: string }>() })
fromText.then(step({ id: "json", input: text, output: z.json(), execute: () => null })).commit()

// A mismatch is an error at the call that makes it.
fromText
  .then(count)
  // @ts-expect-error A number is not a query.
  .then(answer)
// @ts-expect-error A tool is checked like a step.
fromText.then(lookup)
// @ts-expect-error So is an agent.
fromText.then(researcher)
// @ts-expect-error So is a child.
fromText.invoke(flow)
// @ts-expect-error A step is not a workflow.
fromText.invoke(count)
// @ts-expect-error One branch takes a number.
fromText.parallel([count, show])
// @ts-expect-error The branch takes a number.
fromText.branch([[() => true, show]])
// @ts-expect-error The value is not a list.
fromText.foreach(count)
// @ts-expect-error The last node returns a number.
workflow({ id: "wrong", input: text, output: text }).then(count).commit()
// @ts-expect-error The input is a query.
void flow.run("query")
// @ts-expect-error It must return a number.
step({ id: "bad", input: text, output: number, execute: () => "one" })
// @ts-expect-error A schedule returns `{ scheduledAt }`.
workflow({ id: "nightly", input: text, output: text, schedule: { cron: "0 0 * * *" } })
workflow({ id: "nightly", input: z.object({ scheduledAt: text }), output: text, schedule: { cron: "0 0 * * *" } })

// State and channels.
const state = z.object({ seen: number.default(0) })
const note = step({
  id: "note",
  input: text,
  output: text,
  state,
  channels: { replies: takes<{ ok: boolean }>() },
  execute({ input, state, setState, readChannel }) {
    expectTypeOf(state).toEqualTypeOf<{ seen: number }>()
    expectTypeOf(readChannel("replies")).toEqualTypeOf<{ ok: boolean }[]>()
    // @ts-expect-error It has no such channel.
    readChannel("other")
    // @ts-expect-error The state holds a number.
    setState({ seen: "one" })
    return input
  },
})
workflow({ id: "stateful", input: text, output: number, state })
  .then(note)
  .branch([[(_, { state }) => state.seen > 0, count]], count)
  .commit()
// @ts-expect-error This workflow has no state.
fromText.then(note)

// Deps, and the host's side.
interface Deps {
  readonly greeting: string
}
const greet = tool({
  id: "greet",
  input: text,
  output: text,
  execute: (name, { deps }: ToolContext<Deps>) => `${deps.greeting} ${name}`,
})
step({
  id: "greet",
  input: text,
  output: text,
  execute: ({ deps }: StepContext<string, unknown, {}, Deps>) => deps.greeting,
})
declare const config: WfSdkConfig<Deps>
const weft = await createWeft({
  config: { ...config, toolRegistry: new Map([[greet.id, greet]]) },
  database: "",
  definitions: [flow, researcher, greet],
})
expectTypeOf((await weft.trigger(flow, { query: "" })).result()).resolves.toEqualTypeOf<{ answer: string }>()
// @ts-expect-error The input is a query.
void weft.trigger(flow, 1)
