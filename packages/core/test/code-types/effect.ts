import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { expectTypeOf } from "vitest"
import {
  agent,
  CurrentRun,
  defineWfConfig,
  effectTool,
  layerDefaults,
  type RequiredServices,
  runDefinition,
  type Runs,
  type RunServices,
  step,
  tool,
  ToolRegistry,
  workflow,
} from "weft-sdk"
import { createWeft, layerSqlite } from "weft-sdk/node"

class Declined extends Schema.TaggedError<Declined>()("Declined", { limit: Schema.Finite }) {}
class Bounced extends Schema.TaggedError<Bounced>()("Bounced", {}) {}
class Bank extends Context.Service<Bank, { charge(amount: number): Effect.Effect<number, Declined> }>()("Bank") {}
class Mail extends Context.Service<Mail, { send(): Effect.Effect<number, Bounced> }>()("Mail") {}
declare const layerBank: Layer.Layer<Bank>

const schemas = { input: Schema.Finite, output: Schema.Finite }
const charge = step({
  id: "charge",
  ...schemas,
  errors: [Declined],
  execute: ({ input }) => Bank.use((bank) => bank.charge(input)),
})
const send = tool({ id: "send", ...schemas, errors: [Bounced], execute: () => Mail.use((mail) => mail.send()) })
const notify = effectTool({
  id: "notify",
  description: "",
  inputSchema: Schema.Finite,
  errors: [Bounced],
  execute: () => Effect.andThen(CurrentRun, () => Mail.use((mail) => mail.send())),
})
const readRun = step({ id: "readRun", ...schemas, execute: () => CurrentRun.useSync(({ runId }) => runId.length) })
const plain = step({ id: "plain", ...schemas, execute: async ({ input }) => input })

const start = workflow({ id: "checkout", ...schemas })
const checkout = start.then(plain).then(charge).then(readRun).commit()
const newsletter = start.then(notify).commit()
const database = ":memory:"

// Every method of the builder accumulates errors and services.
type Carried<Flow> = Flow extends { "~error": infer E; "~services": infer R } ? [E, R] : never
type Both = [Declined | Bounced, Bank | Mail]
const branched = start.branch([[() => true, charge]], send).commit()
const parallel = workflow({ id: "parallel", input: Schema.Finite, output: Schema.Unknown }).parallel([charge, notify])
const list = Schema.Array(Schema.Finite)
const iterated = workflow({ id: "each", input: list, output: list }).foreach(charge).foreach(send).commit()
const nested = start.invoke(checkout).sleep(1).approval().then(newsletter).commit()
expectTypeOf<Carried<typeof checkout>>().toEqualTypeOf<[Declined, Bank]>()
expectTypeOf<Carried<typeof branched>>().toEqualTypeOf<Both>()
expectTypeOf<Carried<ReturnType<typeof parallel.commit>>>().toEqualTypeOf<Both>()
expectTypeOf<Carried<typeof iterated>>().toEqualTypeOf<Both>()
expectTypeOf<Carried<typeof nested>>().toEqualTypeOf<Both>()

// An agent requires the services of its tools.
const options = { id: "clerk", input: Schema.String, instructions: "", model: "model" }
const clerk = agent({ ...options, tools: { checkout, send } })
const notifyingClerk = agent({ ...options, tools: { notify } })
expectTypeOf<RequiredServices<typeof clerk>>().toEqualTypeOf<Bank | Mail>()
expectTypeOf<RequiredServices<typeof notifyingClerk>>().toEqualTypeOf<Mail>()
expectTypeOf(ToolRegistry.layer([notify, send])).toEqualTypeOf<Layer.Layer<ToolRegistry, never, Mail>>()

// A missing service
const both = layerSqlite({ database, definitions: [checkout, newsletter, send] })
expectTypeOf<Layer.Services<typeof both>>().toEqualTypeOf<RunServices | Bank | Mail>()
const empty = layerSqlite({ database })
expectTypeOf<Layer.Services<typeof empty>>().toEqualTypeOf<RunServices>()

const program = runDefinition(checkout, 5)
const withoutBank = Layer.provide(layerSqlite({ database, definitions: [checkout] }), layerDefaults)
await Effect.runPromise(Effect.provide(program, Layer.provide(withoutBank, layerBank)))
// @ts-expect-error -- Bank is not provided.
await Effect.runPromise(Effect.provide(program, withoutBank))
// @ts-expect-error -- A Promise host cannot provide Bank.
await createWeft({ database, definitions: [checkout] })
// @ts-expect-error -- Nor can a direct run.
await checkout.run(5)
// @ts-expect-error -- Nor can a config provide Mail.
defineWfConfig({ toolRegistry: new Map([["send", send]]) })
await start.then(readRun).commit().run(5)

// An unhandled error
type WeftError = Effect.Error<ReturnType<typeof runDefinition<number, number, never>>>
export const handled: Effect.Effect<number, WeftError, Runs> = Effect.catchTag(program, "Declined", ({ limit }) =>
  Effect.succeed(limit),
)
// @ts-expect-error -- Declined is not handled.
export const unhandled: Effect.Effect<number, WeftError, Runs> = program
// @ts-expect-error -- No node of the workflow declares Bounced.
Effect.catchTag(program, "Bounced", () => Effect.void)
// @ts-expect-error -- The input is a number.
runDefinition(checkout, "5")

// A stored instance has lost its class, and an attempt's `Scope` is no requirement of the host.
class Order extends Schema.Class<Order>("Order")({ cents: Schema.Finite }) {
  get dollars() {
    return this.cents / 100
  }
}
const order = step({
  id: "order",
  input: Schema.Finite,
  output: Order,
  execute: ({ input }) => Effect.acquireRelease(Effect.succeed(new Order({ cents: input })), () => Effect.void),
})
expectTypeOf<keyof (typeof order)["~output"]>().toEqualTypeOf<"cents">()
expectTypeOf<RequiredServices<typeof order>>().toBeNever()
