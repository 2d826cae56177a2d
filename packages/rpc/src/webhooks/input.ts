// The trigger's input. It is stored and shown in traces, so it has none of the request's secrets.
import { groupFields } from "./body.ts"

const SECRET_HEADER =
  /auth(?!or(?!iz))|cookie|signature|hmac|secret|token|jwt|assertion|password|credential|session|(?<!idempotency)-key$|apikey/

/** A proxy may repeat the path in a header, and GitHub's `ping` event has it in its body. */
function redactToken<Value>(value: Value, token: string): Value {
  const json = JSON.stringify(value)
  return json.includes(token) ? (JSON.parse(json.replaceAll(token, "[redacted]")) as Value) : value
}

/** `body` is plain JSON. `signatureHeader` is the trigger's own name for the header with the signature. */
export function buildTriggerInput(req: Request, url: URL, body: unknown, token: string, signatureHeader?: string) {
  const headers = [...req.headers].filter(
    ([name]) => !SECRET_HEADER.test(name) && name !== signatureHeader?.toLowerCase(),
  )
  return redactToken({ body, query: groupFields(url.searchParams), headers: Object.fromEntries(headers) }, token)
}
