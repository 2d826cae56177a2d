import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { agent, CurrentRun, step, workflow } from "weft-sdk/engine"

export class Declined extends Schema.TaggedError<Declined>()("Declined", { limit: Schema.Finite }) {
  override get message() {
    return `The amount exceeds the card's limit of ${this.limit}.`
  }
}

const CARD_LIMIT = 100

export class Bank extends Context.Service<
  Bank,
  { charge(amount: number, idempotencyKey: string): Effect.Effect<void, Declined> }
>()("shop/Bank") {
  static readonly layer = Layer.succeed(Bank, {
    charge: Effect.fn("Bank.charge")(function* (amount: number) {
      if (amount > CARD_LIMIT) yield* new Declined({ limit: CARD_LIMIT })
    }),
  })
}

const Order = Schema.Struct({ item: Schema.String, amount: Schema.Finite })
const Receipt = Schema.Struct({ ...Order.fields, customer: Schema.String })

const charge = step({
  id: "charge",
  input: Order,
  output: Receipt,
  errors: [Declined],
  execute: ({ input, idempotencyKey }) =>
    Effect.gen(function* () {
      const bank = yield* Bank
      const { actorId = "guest" } = yield* CurrentRun
      yield* bank.charge(input.amount, idempotencyKey)
      return { ...input, customer: actorId }
    }),
})

const clerk = agent({ id: "clerk", input: Receipt, instructions: "Thank the customer.", model: "clerk" })

/** The workflow's type includes `Bank` and `Declined`. */
export const checkout = workflow({ id: "checkout", input: Order, output: Schema.Struct({ text: Schema.String }) })
  .then(charge)
  .then(clerk)
  .commit()
