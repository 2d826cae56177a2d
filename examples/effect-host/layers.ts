import * as HttpRouter from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import { layerSqlite } from "weft-sdk/node"
import { layerRpcRoute } from "weft-sdk/server"
import { checkout } from "./checkout.ts"

/** Requires `Bank`, because `checkout` does. */
const layerRuns = layerSqlite({ database: ":memory:", definitions: [checkout] })

export const RPC_PATH = "/api/weft"

/** A real host reads the user from the request's session. */
const layerRoute = layerRpcRoute({ path: RPC_PATH, resolveContext: () => ({ userId: "ada" }) })

/** The runs and their route on an `HttpServer`. */
export const layerShop = Layer.provideMerge(
  HttpRouter.serve(layerRoute, { disableLogger: true, disableListenLog: true }),
  layerRuns,
)
