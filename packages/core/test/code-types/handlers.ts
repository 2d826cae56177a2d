import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { expectTypeOf } from "vitest"
import { step, workflow, type WorkflowBuilder } from "weft-sdk"
import { z } from "zod"

class Declined extends Schema.TaggedError<Declined>()("Declined", { limit: Schema.Finite }) {}
class Expired extends Schema.TaggedError<Expired>()("Expired", {}) {}
class Bounced extends Schema.TaggedError<Bounced>()("Bounced", {}) {}
class Mail extends Context.Service<Mail, { send(): Effect.Effect<string, Bounced> }>()("Mail") {}

const numbers = { input: z.number(), output: z.number() }
const charge = step({ id: "charge", ...numbers, errors: [Declined, Expired], execute: ({ input }) => input })
const apologize = step({
  id: "apologize",
  input: z.object({ error: z.object({ message: z.string() }), input: z.number() }),
  output: z.string(),
  errors: [Bounced],
  execute: () => Mail.use((mail) => mail.send()),
})
const refund = step({
  id: "refund",
  input: z.object({ output: z.number() }),
  output: z.string(),
  errors: [Bounced],
  execute: () => Mail.use((mail) => mail.send()),
})
const format = step({ id: "format", input: z.number(), output: z.string(), execute: ({ input }) => `${input}` })
const start = workflow({ id: "flow", input: z.number(), output: z.unknown() })

// oxlint-disable-next-line typescript/no-explicit-any -- The signature is not exported.
type Carried<Builder> = Builder extends WorkflowBuilder<any, infer Value, infer E, infer R> ? [Value, E, R] : never

const unhandled = start.then(charge, { id: "first" })
expectTypeOf<Carried<typeof unhandled>>().toEqualTypeOf<[number, Declined | Expired, never]>()

const handledByFunction = start.then(charge, {
  onError({ error, input }) {
    expectTypeOf(input).toEqualTypeOf<number>()
    return error.reason instanceof Declined ? error.reason.limit > 0 : error.message
  },
})
expectTypeOf<Carried<typeof handledByFunction>>().toEqualTypeOf<[number | string | boolean, never, never]>()

const handledByStep = start.then(charge, { onError: apologize })
expectTypeOf<Carried<typeof handledByStep>>().toEqualTypeOf<[number | string, Bounced, Mail]>()

const handledByTag = start.then(charge, { onError: { Declined: async ({ error }) => [error.reason.limit] } })
expectTypeOf<Carried<typeof handledByTag>>().toEqualTypeOf<[number | number[], Expired, never]>()

const mixed = start.then(charge, { onError: { Expired: apologize, StepTimeoutError: ({ input }) => input } })
expectTypeOf<Carried<typeof mixed>>().toEqualTypeOf<[number | string, Declined | Bounced, Mail]>()

// A compensation's errors go to the inbox, so only its services are added.
const compensated = start.then(charge, { compensate: refund })
expectTypeOf<Carried<typeof compensated>>().toEqualTypeOf<[number, Declined | Expired, Mail]>()
start.then(format, {
  compensate: ({ input, output }) => expectTypeOf([input, output] as const).toEqualTypeOf<readonly [number, string]>(),
})

const looped = start.doUntil(charge, (output, { index }) => output + index > 3, {
  onError: { LoopLimitError: ({ error }) => `${error.maxIterations}` },
})
expectTypeOf<Carried<typeof looped>>().toEqualTypeOf<[number | string, Declined | Expired, never]>()

const bounded = start.doUntil(charge, () => false, { onError: { LoopLimitError: ({ error }) => error.lastOutput } })
expectTypeOf<Carried<typeof bounded>[0]>().toEqualTypeOf<number>()
start.then(charge, { onError: ({ error }) => error.mayHaveRun === true })
start.then(charge, { onError: { NonRetryableError: ({ error }) => error.reason.message } })

const each = workflow({ id: "each", input: z.array(z.number()), output: z.unknown() }).foreach(charge, {
  onError: ({ input }) => `${input + 1}`,
})
expectTypeOf<Carried<typeof each>>().toEqualTypeOf<[(number | string)[], never, never]>()

start.approval({ when: (amount) => amount > 100 })

// @ts-expect-error The next node cannot take the handler's string.
start.then(charge, { onError: apologize }).then(format)
// @ts-expect-error The node declares no such error.
start.then(charge, { onError: { Bounced: () => 0 } })
// @ts-expect-error A handler gets { error, input }, not a number.
start.then(charge, { onError: format })
// @ts-expect-error The compensation needs a number as output.
start.then(format, { compensate: refund })
// @ts-expect-error The node cannot take its own output.
start.doUntil(format, () => true)
