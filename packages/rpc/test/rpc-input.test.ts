import { describe, expect, it, onTestFinished, vi } from "vitest"
import { createHttpWfDataClient, createInProcessWfDataClient } from "weft-sdk/client"
import { WfClient } from "weft-sdk/client/effect"
import { createWfSdkHandlers, openApiDocument } from "weft-sdk/server"
import { graph } from "../../../test/support/graphs.ts"
import { createTestConfig, hangForever } from "../../../test/support/host.ts"
import { openWeft } from "../../../test/support/sqlite.ts"
import { waitForEnd, collectEvents, captureError } from "./support/client.ts"
import { createClient, post } from "./support/open.ts"

const resolveContext = () => ({})

it.each([
  ["startRun", '{"workflow":"w","triggerInput":{"id":ID}}', "triggerInput.id"],
  ["sendChannel", '{"runId":"r","channel":"c","payload":[ID]}', "payload[0]"],
  ["reconcile", '{"waitId":"w","outcome":"succeeded","output":ID}', "output"],
  ["runToolPreview", '{"toolId":"echo","args":{"id":ID}}', "args.id"],
  ["importSpecs", '{"files":[{"path":"a.json","content":{"id":ID}}]}', "files[0].content.id"],
  ["importEvalRows", '{"setId":"s","rows":[{"fixtures":{"echo":ID}}]}', "rows[0].fixtures.echo"],
])("%s rejects an integer that would be rounded, by path", async (method, params, path) => {
  const handler = (await openWeft()).createHandler({ resolveContext })
  const body = `{"method":"${method}","params":${params.replace("ID", "9007199254740993")}}`
  expect(await post(handler, body)).toMatchObject({
    status: 400,
    message: `params.${path} is the integer 9007199254740993, which is beyond 2^53 and would be rounded. Send it as a string.`,
  })
})

it("passes the largest safe integer, and long digits in a string, through unchanged", async () => {
  const client = createClient(await openWeft())
  const triggerInput = { id: Number.MAX_SAFE_INTEGER, text: "1234567890123456789", ratio: 0.1234567890123456 }
  expect((await waitForEnd(client, await client.startRun({ graph: graph({}), triggerInput }))).output).toEqual(
    triggerInput,
  )
})

it("passes an explicit null input on as null, and a missing one as an empty object", async () => {
  const client = createClient(await openWeft())
  await client.createWorkflow({ name: "Plain", graph: graph({}) })
  await client.assignWorkflow({ workflowId: "plain", triggerKind: "go" })
  for (const [triggerInput, expected] of [
    [null, null],
    [undefined, {}],
  ]) {
    const runs = [
      await client.startRun({ workflow: "plain", triggerInput }),
      await client.emit({ triggerKind: "go", triggerInput }),
      await client.startTestRun({ workflowId: "plain", triggerInput }),
    ]
    for (const run of runs)
      expect(await waitForEnd(client, run)).toEqual({
        ...run,
        status: "completed",
        output: expected,
        error: null,
        failedItems: 0,
      })
  }
})

describe("traceparent", () => {
  const [traceId, spanId] = ["0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"]
  const VALID = [`00-${traceId}-${spanId}-01`, `01-${traceId}-${spanId}-01`, `cc-${traceId}-${spanId}-01-more`]
  const INVALID = [
    "nonsense",
    `ff-${traceId}-${spanId}-01`,
    `00-${traceId}-${spanId}-01-more`,
    `01-${traceId}-${spanId}-01more`,
    `00-${traceId.toUpperCase()}-${spanId}-01`,
    `00-${"0".repeat(32)}-${spanId}-01`,
    `00-${traceId}-${"0".repeat(16)}-01`,
  ]

  it("continues the caller's trace if the header is valid, and starts a new one if not", async () => {
    const weft = await openWeft()
    const handler = weft.createHandler({ resolveContext })
    for (const traceparent of [...VALID, ...INVALID]) {
      const client = createInProcessWfDataClient(handler, { headers: { traceparent } })
      const { runId } = await client.startRun({ graph: graph({}) })
      expect((await client.getRun(runId)).run.traceId, traceparent).toBe(VALID.includes(traceparent) ? traceId : runId)
    }
  })

  it("is rejected by name as an invalid option", async () => {
    const weft = await openWeft()
    for (const traceparent of INVALID)
      await expect(weft.start({ graph: graph({}), traceparent })).rejects.toThrow(
        /traceparent must be a W3C traceparent/,
      )
    expect(await weft.listRuns()).toEqual([])
  })
})

describe("options", () => {
  const baseUrl = "http://localhost/"
  const createHandlers = (options) =>
    createWfSdkHandlers({ config: createTestConfig(), resolveContext, runtime() {}, ...options })

  it.each([
    [() => createHandlers({ authorise() {} }), 'authorise is not an option. Did you mean "authorize"?'],
    [() => createHandlers({ requireKey: "yes" }), "requireKey must be"],
    [() => createHandlers({ authorize: null }), "authorize must be a function"],
    [() => createHandlers({ maxBodyBytes: NaN }), "maxBodyBytes must be an integer, 1 or more"],
    [() => createHandlers({ resolveContext: undefined }), "resolveContext is missing."],
    [() => createHandlers({ runtime: undefined }), "runtime or resolveDb is missing."],
    [() => createHandlers({ toolContextFields: [{ label: "A" }] }), "toolContextFields[0].key is missing"],
    [() => createHttpWfDataClient({ baseURL: baseUrl }), "createHttpWfDataClient: baseURL is not an option."],
    [() => createHttpWfDataClient({}), "createHttpWfDataClient: baseUrl must be a non-empty string."],
    [
      () => createHttpWfDataClient({ baseUrl, timeoutMs: 2 ** 31 }),
      "timeoutMs must be an integer from 1 to 2147483647.",
    ],
    [
      () => createInProcessWfDataClient(hangForever, { baseUrl }),
      "createInProcessWfDataClient: baseUrl is not an option.",
    ],
    [() => WfClient.layer({ baseUrl, timeoutMs: 0 }), "WfClient.layer: timeoutMs must be an integer from 1"],
    [() => openApiDocument({ path: "rpc" }), "path must be a path that starts with /"],
  ])("%# are rejected by name", (call, message) => {
    expect(call).toThrow(message)
  })

  it("of createHandler and streamRun are rejected by name", async () => {
    const weft = await openWeft()
    expect(() => weft.createHandler({ resolveContext, requireKeys: true })).toThrow("requireKeys is not an option.")
    await expect(collectEvents(createClient(weft), "r", { attempts: 0 })).rejects.toThrow("streamRun: attempts must be")
  })

  it("of a client that never settle end in its timeout", async () => {
    for (const options of [{ headers: hangForever }, { fetch: hangForever }])
      expect(
        await captureError(createHttpWfDataClient({ baseUrl, timeoutMs: 10, ...options }).listRuns()),
      ).toMatchObject({
        code: "TimeoutError",
        message: "listRuns received no response within 10 ms.",
      })
  })
})

describe("a hook that never settles", () => {
  const config = { limits: { hostTimeoutMs: 20 } }

  it.each([
    ["resolveContext", (client) => client.listRuns()],
    ["runtime", (client) => client.listRuns()],
    ["resolveDb", (client) => client.listRuns()],
    ["resolveEnv", (client) => client.listRuns()],
    ["authorize", (client) => client.startRun({ graph: graph({}) })],
    ["summarizeChanges", (client) => client.summarizeChanges({ workflowId: "plain", graph: graph({}) })],
  ])("%s responds with 500, even if onError never settles either", async (name, call) => {
    const weft = await openWeft(config)
    await weft.workflows.create({ name: "Plain", body: graph({}) })
    const onError = vi.fn(hangForever)
    const handler = createWfSdkHandlers({
      config: createTestConfig(config),
      runtime: () => weft,
      resolveContext,
      onError,
      [name]: hangForever,
    })
    expect((await captureError(call(createInProcessWfDataClient(handler)))).status).toBe(500)
    expect(onError.mock.calls.map(([{ err }]) => err.message)).toEqual([
      `${name} did not settle within 20 ms (limits.hostTimeoutMs).`,
    ])
  })

  it("in buildRunDeps or a tool's build still lets the tools be listed", async () => {
    const toolRegistry = new Map([["slow", { id: "slow", kind: "ai-tool", description: "", build: hangForever }]])
    const client = createClient(await openWeft({ ...config, toolRegistry, buildRunDeps: hangForever }))
    expect((await client.listTools()).map(({ id, inputSchema }) => [id, inputSchema])).toEqual([["slow", undefined]])
  })
})

it("responds to a call although waitUntil throws", async () => {
  const logged = vi.spyOn(console, "error").mockImplementation(() => {})
  onTestFinished(() => logged.mockRestore())
  function waitUntil() {
    throw new Error("no context")
  }
  expect((await createClient(await openWeft(), {}, { waitUntil }).listRuns()).total).toBe(0)
  expect(logged.mock.calls).toEqual([[expect.stringContaining("waitUntil failed. Error: no context")]])
})
