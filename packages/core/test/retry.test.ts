import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { describe, expect, it } from "vitest"
import {
  createEngine,
  defineMachine,
  inProcessMachines,
  NonRetryableError,
  RetryableError,
  step,
  tool,
  workflow,
} from "weft-sdk/engine"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { z } from "zod"
import { getRejection } from "../../../test/conformance/wait.ts"
import { graph, tool as toolNode } from "../../../test/support/graphs.ts"
import { createTestConfig, IDEMPOTENT } from "../../../test/support/host.ts"
import { decideRetry } from "../src/values/retry.ts"

const FINAL = { retryable: false }
const createError = (fields) => Object.assign(new Error("The request failed."), fields)

describe("decideRetry", () => {
  class CardError extends NonRetryableError {
    override name = "CardError"
  }
  /** As `cloudflare:workflows` defines it. */
  const PlatformError = class NonRetryableError extends Error {
    constructor(message, name = "NonRetryableError") {
      super(message)
      this.name = name
    }
  }

  it.each([
    ["Weft's class", new NonRetryableError("No.")],
    ["a subclass", new CardError("No.")],
    ["Cloudflare's class", new PlatformError("No.")],
    ["Cloudflare's class with another name", new PlatformError("No.", "CardError")],
    ["one that has lost its class", new Error("NonRetryableError: No.")],
    ["a cause", new Error("Wrapped.", { cause: new NonRetryableError("No.") })],
  ])("recognises %s as final, even if isRetryable returns true", (_name, error) => {
    expect([decideRetry(error), decideRetry(error, true)]).toEqual([FINAL, FINAL])
  })

  it.each([
    [createError({ status: 422 }), FINAL],
    [createError({ statusCode: 404 }), FINAL],
    [createError({ response: { status: 400 } }), FINAL],
    [createError({ $metadata: { httpStatusCode: 403 } }), FINAL],
    [new Response(null, { status: 401 }), FINAL],
    [new Error("HTTP 422"), FINAL],
    [new Error("Order 422 is locked"), {}],
    [createError({ status: 1 }), {}],
    [createError({ status: "pending" }), {}],
    ...[408, 409, 425, 429, 500, 503].map((status) => [createError({ status }), {}]),
    [createError({ isRetryable: false }), FINAL],
    [new RetryableError("Not indexed yet.", { cause: createError({ status: 404 }) }), {}],
    [new RetryableError("Later.", { retryAfterMs: 0 }), { retryAfterMs: 0 }],
    [createError({ retryAfterMs: -1 }), {}],
    [createError({ retryAfterMs: NaN }), {}],
    [createError({ retryAfterMs: Infinity }), { retryAfterMs: 365 * 86_400_000 }],
    [createError({ status: 429, headers: { "retry-after": "7" } }), { retryAfterMs: 7000 }],
    [
      createError({ response: new Response(null, { status: 503, headers: { "Retry-After": "9999" } }) }),
      { retryAfterMs: 3_600_000 },
    ],
    ["a string", {}],
    [null, {}],
  ])("classifies case %#", (error, expected) => {
    expect(decideRetry(error)).toEqual(expected)
  })
})

describe.each([
  ["step", step, { durability: { retry: { delayMs: 0 } } }],
  ["tool", tool, IDEMPOTENT],
])("isRetryable of a %s", (_kind, define, settings) => {
  class Declined extends Schema.TaggedError<Declined>()("Declined", { code: Schema.String }) {}
  const shape = { input: z.object({}), output: z.object({}) }

  async function runFailingNode(isRetryable) {
    let callCount = 0
    const execute = () => (callCount++, Effect.fail(new Declined({ code: "busy" })))
    const pay = define({ id: "pay", ...shape, ...settings, errors: [Declined], isRetryable, execute })
    const definition = workflow({ id: "order", ...shape })
      .then(pay)
      .commit()
    const error = await getRejection(runWorkflowUnderConditions({ graph: definition, triggerInput: {} }))
    return { callCount, error }
  }

  it.each([
    [undefined, 1],
    [() => undefined, 1],
    [(error) => error instanceof Declined, 3],
    [async () => false, 1],
  ])("decides on a declared error (%#)", async (isRetryable, callCount) => {
    expect(await runFailingNode(isRetryable)).toMatchObject({ callCount })
  })

  it("keeps the call's error if it throws", async () => {
    const { callCount, error } = await runFailingNode(() => Promise.reject(new Error("Bug")))
    expect([callCount, error.reason.code]).toEqual([1, "busy"])
    expect(error.message).toContain(`Declined (not retried: isRetryable threw "Bug")`)
  })

  it("must be a function", async () => {
    expect((await getRejection(runFailingNode(true))).message).toContain("isRetryable must be a function")
  })
})

it("does not retry a host function that throws NonRetryableError", async () => {
  let callCount = 0
  const buildRunDeps = () => (callCount++, Promise.reject(new NonRetryableError("No such tenant.")))
  const engine = createEngine(createTestConfig({ buildRunDeps, tools: { read: { run: () => 1, ...IDEMPOTENT } } }))
  const error = await getRejection(engine.run({ graph: graph({ a: toolNode("read") }) }))
  expect([error._tag, callCount]).toEqual(["HostError", 1])
})

it.each([
  ["a webhook's 422", null, 422, 1],
  ["a webhook's 429", null, 429, 3],
  [
    "a local tool's NonRetryableError",
    `async () => { await fetch("https://shop.test/"); throw new NonRetryableError("No.") }`,
    200,
    1,
  ],
  [
    "a local tool's HTTP 422",
    `async () => { throw new Error("HTTP " + (await fetch("https://shop.test/")).status) }`,
    422,
    1,
  ],
])("a machine makes the expected requests after %s", async (_name, source, status, expectedCount) => {
  let requestCount = 0
  const transport = async () => (
    requestCount++,
    { status, headers: { "retry-after": "0" }, body: new Response("").body }
  )
  const invoke = { src: "callTool", input: { name: "pay" }, onDone: "paid", onError: "failed" }
  const definition = {
    server: { domain: "shop.test", toolWebhookUrl: "https://shop.test" },
    tools: { pay: source },
    recovery: { pay: "idempotent-write" },
    machine: { initial: "paying", states: { paying: { invoke }, paid: { type: "final" }, failed: { type: "final" } } },
  }
  const engine = createEngine({ egress: { allow: ["shop.test"], transport } }, { machines: inProcessMachines })
  const { output } = await engine.run({ graph: defineMachine(definition) })
  expect([output.value, requestCount]).toEqual(["failed", expectedCount])
})
