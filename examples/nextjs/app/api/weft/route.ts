import { toNextRoute } from "weft-sdk/server"
import { resolveContext } from "../../../lib/session"
import { weft } from "../../../lib/weft"

export const { GET, POST } = toNextRoute(weft.createHandler({ resolveContext }))
