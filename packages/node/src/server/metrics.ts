import type * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import { formatPrometheusMetrics, SERVICES, type Storage } from "#internal/sql"
import { findKey } from "#internal/sql/features"
import { WfRpcError } from "weft-sdk/client"
import { createInProcessWfDataClient, type Handler } from "weft-sdk/server"
import type { Weft } from "../client/createWeft.ts"

const REQUIRED_SCOPE = "runs:inspect"

const createTextResponse = (text: string, status: number) =>
  new Response(text, { status, headers: { "content-type": "text/plain; version=0.0.4; charset=utf-8" } })

/** Responds in Prometheus's text format. `rpc` authenticates the request, and a tenant's key gets that tenant's metrics. */
export async function serveMetrics(
  weft: Weft,
  req: Request,
  { rpc, workspace }: { readonly rpc: Handler; readonly workspace: string | undefined },
): Promise<Response> {
  const authorization = req.headers.get("authorization")
  const forwardCall: Handler = (call) => {
    if (authorization !== null) call.headers.set("authorization", authorization)
    return rpc(call)
  }
  try {
    const { scopes } = await createInProcessWfDataClient(forwardCall).getCaller()
    if (!scopes.includes(REQUIRED_SCOPE))
      return createTextResponse(`/metrics needs the scope ${REQUIRED_SCOPE}.\n`, 403)
    const services = weft[SERVICES].context as Context.Context<never> as Context.Context<Storage>
    const secret = authorization?.split(" ").at(-1)
    const key = secret ? await Effect.runPromiseWith(services)(findKey(secret)) : undefined
    const name = workspace ?? key?.workspace
    const metrics = await (name === undefined ? weft : weft.workspace(name)).getMetrics()
    return createTextResponse(formatPrometheusMetrics(metrics), 200)
  } catch (error) {
    return error instanceof WfRpcError && error.status < 500
      ? createTextResponse(`${error.message}\n`, error.status)
      : createTextResponse("The database is unreachable.\n", 503)
  }
}
