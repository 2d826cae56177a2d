import { createCloudflareWeft, makeScheduledHandler } from "weft-sdk/cloudflare"
import { makeGraphWorkflow, makeRunRoom } from "weft-sdk/cloudflare/runtime"
import { createConfig, type DeskEnv } from "../support-desk/config.ts"
import graph from "../support-desk/support-desk.json" with { type: "json" }

interface Env extends DeskEnv {
  readonly WF_DB: D1Database
  readonly WF_BLOBS: R2Bucket
  readonly GRAPH_WORKFLOW: Workflow
  readonly RUN_ROOM: DurableObjectNamespace
  /** A secret that callers send as their bearer token. Until it is set, every request is rejected. */
  readonly DESK_TOKEN?: string
}

// The model's key comes from each run's `ctx.env`, which is the Worker's.
const config = createConfig({ payOut: (refund) => console.log("Paid out", JSON.stringify(refund)) })

export const GraphWorkflow = makeGraphWorkflow(config)
export const RunRoom = makeRunRoom(config)

async function isAuthorized(request: Request, { DESK_TOKEN }: Env): Promise<boolean> {
  const digest = (text: string) => crypto.subtle.digest("SHA-256", new TextEncoder().encode(text))
  const actual = await digest(request.headers.get("authorization") ?? "")
  return Boolean(DESK_TOKEN) && crypto.subtle.timingSafeEqual(actual, await digest(`Bearer ${DESK_TOKEN}`))
}

async function routeRequest(request: Request, env: Env): Promise<Response> {
  const weft = createCloudflareWeft(env, { config })
  const [, collection, id = "", part = ""] = new URL(request.url).pathname.split("/")
  switch (`${request.method} /${collection}${id && "/:id"}${part && `/${part}`}`) {
    case "POST /tickets": {
      const idempotencyKey = request.headers.get("idempotency-key") ?? undefined
      const run = await weft.start({ graph, triggerInput: await request.json(), idempotencyKey })
      return Response.json({ runId: run.id }, { status: 202 })
    }
    case "GET /runs/:id": {
      const { status, output, error } = await weft.getRun(id).status()
      return Response.json({ status, output, error, waits: await weft.listWaits({ runId: id }) })
    }
    case "GET /runs/:id/socket":
      return weft.openSocket(request, id, { authorize: () => isAuthorized(request, env), canInspect: () => true })
    case "POST /waits/:id":
      await weft.decide(id, await request.json())
      return Response.json({ decided: true })
    default:
      return Response.json({ error: "There is no such route." }, { status: 404 })
  }
}

const STATUS_BY_ERROR: Record<string, number> = {
  SyntaxError: 400,
  TriggerInputError: 400,
  InvalidRequestError: 400,
  NotFoundError: 404,
  WaitNotFoundError: 404,
  WaitDecidedError: 409,
  WaitCancelledError: 409,
  WaitExpiredError: 409,
}

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    if (!(await isAuthorized(request, env)))
      return Response.json({ error: "Send DESK_TOKEN as a bearer token." }, { status: 401 })
    return routeRequest(request, env).catch((error: Error) => {
      const status = STATUS_BY_ERROR[error.name]
      if (!status) throw error
      return Response.json({ error: error.message }, { status })
    })
  },
  scheduled: makeScheduledHandler(config),
}
