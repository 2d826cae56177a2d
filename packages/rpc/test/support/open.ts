import { createInProcessWfDataClient } from "weft-sdk/client"
import { captureError } from "./client.ts"

/** A client of `weft`'s route for the caller `ctx`. */
export const createClient = (weft, ctx = {}, options = {}) =>
  createInProcessWfDataClient(weft.createHandler({ resolveContext: () => ctx, ...options }))

/** The status and the message with which `call` is rejected. */
export const getRejection = async (call) => {
  const { status, message } = await captureError(call)
  return [status, message]
}

/** Posts `body` to `handler` as it is. */
export async function post(handler, body, headers = {}) {
  const init = { method: "POST", body, headers: { "content-type": "application/json", ...headers } }
  const response = await handler(new Request("http://localhost/", init))
  const result = await response.json()
  return { status: response.status, result, message: result?.error }
}
