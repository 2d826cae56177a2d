import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { expect, it, onTestFinished } from "vitest"
import { CurrentRun, layerDefaults, step, workflow } from "weft-sdk"
import { layerSqlite } from "weft-sdk/node"
import { layerRpcRoute, UnauthorizedError } from "weft-sdk/server"

class Greeting extends Context.Service<Greeting, string>()("Greeting") {}
class Users extends Context.Service<Users, ReadonlyMap<string, string>>()("Users") {}

const schemas = { input: Schema.String, output: Schema.String }
const execute = Effect.fnUntraced(function* ({ input }) {
  return `${yield* Greeting} ${input}, from ${(yield* CurrentRun).actorId}`
})
const greet = workflow({ id: "greet", ...schemas })
  .then(step({ id: "format", ...schemas, execute }))
  .commit()

const resolveContext = Effect.fnUntraced(function* (request: Request) {
  const userId = (yield* Users).get(request.headers.get("x-session") ?? "")
  return userId ? { userId } : yield* Effect.fail(new UnauthorizedError("Sign in."))
})

function createRouter() {
  const app = layerRpcRoute({ path: "/api/weft", resolveContext }).pipe(
    HttpRouter.provideRequest(Layer.succeed(Users, new Map([["s1", "ada"]]))),
    Layer.provide(layerSqlite({ database: ":memory:", definitions: [greet] })),
    Layer.provide(Layer.merge(layerDefaults, Layer.succeed(Greeting, "Hello"))),
  )
  const { handler, dispose } = HttpRouter.toWebHandler(app, { disableLogger: true })
  onTestFinished(dispose)
  return (method: string, params: object, session = "s1") =>
    handler(
      new Request("http://localhost/api/weft", {
        method: "POST",
        headers: { "content-type": "application/json", "x-session": session },
        body: JSON.stringify({ method, params }),
      }),
    )
}

it("starts a listed definition and streams its events, as the caller that an Effect resolved", async () => {
  const call = createRouter()
  const started = await call("startRun", { workflow: "greet", triggerInput: "Bob" })
  const body = await started.json()
  expect(started.status, JSON.stringify(body)).toBe(200)
  const events = await call("streamRun", { runId: body.runId })
  expect(await events.text()).toContain("Hello Bob, from ada")
})

it("responds with 403 when resolveContext fails with UnauthorizedError", async () => {
  expect((await createRouter()("listWorkflows", {}, "expired")).status).toBe(403)
})

it("rejects a path without a leading slash", () => {
  expect(() => layerRpcRoute({ path: "weft", resolveContext })).toThrow(/path must be a path that starts with "\/"/)
})
