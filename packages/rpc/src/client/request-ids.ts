import { isReadMethod } from "../values/method-names.ts"
import { CALLS } from "./calls.ts"
import type { WfDataClient } from "./client.ts"

/** `client`, with the `requestId` that `getRequestId` returns added to each call that changes something. */
export function withRequestIds(
  client: WfDataClient,
  getRequestId: (method: string, args: readonly unknown[]) => string,
): WfDataClient {
  return new Proxy(client, {
    get(target, name: string) {
      const call = target[name as never] as (...args: unknown[]) => unknown
      const style = (CALLS as Record<string, { by?: string }>)[name]
      if (!style || isReadMethod(name)) return call
      const index = style.by ? 1 : 0
      return (...args: unknown[]) =>
        call.call(target, ...args.slice(0, index), { requestId: getRequestId(name, args), ...(args[index] as object) })
    },
  })
}
