// node --conditions=weft-source examples/effect-host/start.ts
// A host that has no config object: it builds Weft from layers, beside a service of its own.
// To export its traces, set OTEL_TRACES_EXPORTER=otlp and OTEL_EXPORTER_OTLP_ENDPOINT.
import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as NodeRuntime from "@effect/platform-node/NodeRuntime"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as FetchHttpClient from "effect/http/FetchHttpClient"
import * as HttpServer from "effect/http/HttpServer"
import * as Layer from "effect/Layer"
import * as OtlpSerialization from "effect/observability/OtlpSerialization"
import * as OtlpTracer from "effect/observability/OtlpTracer"
import { layerDefaults, ModelProvider, runDefinition, scriptedModel } from "weft-sdk"
import { WfClient } from "weft-sdk/client/effect"
import { Bank, checkout } from "./checkout.ts"
import { layerShop, RPC_PATH } from "./layers.ts"

const layerTracing = OtlpTracer.layerFromConfig({ resource: { serviceName: "shop" } }).pipe(
  Layer.provide([OtlpSerialization.layerJson, FetchHttpClient.layer]),
)

const layerServices = Layer.mergeAll(
  layerDefaults,
  Bank.layer,
  // For a real model: getModel: (modelId) => openai(modelId)
  ModelProvider.layer({ getModel: () => scriptedModel("Thank you for your order.") }),
  NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 }),
)

const layerClient = Layer.unwrap(
  HttpServer.addressFormattedWith((origin) => Effect.succeed(WfClient.layer({ baseUrl: origin + RPC_PATH }))),
)

const placeOrder = (item: string, amount: number) =>
  runDefinition(checkout, { item, amount }).pipe(
    Effect.map(({ text }) => text),
    Effect.catchTag("Declined", ({ limit }) => Effect.succeed(`Declined: the limit is ${limit}.`)),
    Effect.withSpan("placeOrder"),
  )

const program = Effect.gen(function* () {
  yield* Console.log(yield* placeOrder("lamp", 40))
  yield* Console.log(yield* placeOrder("piano", 4000))
  const client = yield* WfClient
  const { runs } = yield* client.listRuns({})
  yield* Console.log(`Over HTTP: ${runs.map(({ status }) => status).join(", ")}`)
})

const layerMain = Layer.merge(layerShop, layerClient).pipe(
  Layer.provide(layerServices),
  Layer.provideMerge(layerTracing),
)

NodeRuntime.runMain(Effect.provide(program, layerMain))
