import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { expect, it } from "@effect/vitest"
import * as Effect from "effect/Effect"
import * as HttpBody from "effect/http/HttpBody"
import * as HttpClient from "effect/http/HttpClient"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Schema from "effect/Schema"
import * as Tracer from "effect/Tracer"
import { layerTest, runDefinition, Runs } from "weft-sdk"
import { Bank, checkout, Declined } from "./checkout.ts"
import { layerShop, RPC_PATH } from "./layers.ts"

const layerShopTest = (layerBank: Layer.Layer<Bank>) =>
  layerShop.pipe(
    Layer.provide([layerTest({ model: "Thanks!" }), layerBank]),
    Layer.provideMerge(NodeHttpServer.layerTest),
  )

const order = { item: "lamp", amount: 40 }

it.live("charges the amount once and returns the clerk's answer", () => {
  const amounts: number[] = []
  const layerBank = Layer.succeed(Bank, { charge: (amount) => Effect.sync(() => void amounts.push(amount)) })
  return Effect.gen(function* () {
    expect(yield* runDefinition(checkout, order)).toEqual({ text: "Thanks!" })
    expect(amounts).toEqual([40])
  }).pipe(Effect.provide(layerShopTest(layerBank)))
})

it.live("fails with the bank's error", () =>
  Effect.gen(function* () {
    const error = yield* Effect.flip(runDefinition(checkout, order))
    expect(error).toBeInstanceOf(Declined)
    expect(error.message).toBe("The amount exceeds the card's limit of 5.")
  }).pipe(Effect.provide(layerShopTest(Layer.succeed(Bank, { charge: () => new Declined({ limit: 5 }) })))),
)

it.live("starts a run over HTTP as the route's user", () =>
  Effect.gen(function* () {
    const body = HttpBody.jsonUnsafe({ method: "startRun", params: { workflow: "checkout", triggerInput: order } })
    const response = yield* HttpClient.post(RPC_PATH, { body })
    const { runId } = yield* Schema.decodeUnknownEffect(Schema.Struct({ runId: Schema.String }))(yield* response.json)
    const runs = yield* Runs
    yield* runs.result(runId)
    const steps = yield* runs.steps(runId)
    expect(steps.find(({ nodeId }) => nodeId === "charge")?.output).toEqual({ ...order, customer: "ada" })
  }).pipe(Effect.provide(layerShopTest(Bank.layer))),
)

it.live("puts the bank's span in the run's trace, beneath the step", () => {
  const spans: Tracer.Span[] = []
  const tracer = Tracer.make({
    span(options) {
      const span = new Tracer.NativeSpan(options)
      spans.push(span)
      return span
    },
  })
  const findSpan = (spanName: string) => spans.find(({ name }) => name === spanName)
  return Effect.gen(function* () {
    yield* runDefinition(checkout, order)
    const charge = yield* Effect.fromNullishOr(findSpan("Bank.charge"))
    const attempt = yield* Effect.fromNullishOr(findSpan("execute_tool code:checkout/charge"))
    expect(charge.traceId).toBe(attempt.traceId)
    expect(Option.getOrUndefined(charge.parent)?.spanId).toBe(attempt.spanId)
  }).pipe(Effect.provide(layerShopTest(Bank.layer)), Effect.withTracer(tracer))
})
