import { isObjectOrArray } from "effect/Predicate"

export type Fields = Readonly<Record<string, unknown>>

/** The codes and names with which Node, undici and HTTP clients report a request that got no complete response. */
const LOST_RESPONSE_CODE =
  /^(ECONNRESET|ECONNABORTED|EPIPE|ETIMEDOUT|ESOCKETTIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT)|AbortError|\w*Timeout(Error|Exception))$/
/** workerd sets no code, and neither does a tool that throws `new Error("HTTP 502")`. */
const LOST_RESPONSE_MESSAGE =
  /^Network connection lost|\b(timed out|bad gateway|service unavailable|gateway time-?out|(HTTP|status|status code)\W+50[234])\b/i
const MAX_CAUSE_DEPTH = 8

/** Whether a proxy may have sent this status after it had forwarded the request. 520 and 524 are Cloudflare's. */
export const isGatewayStatus = (status: unknown) => [502, 503, 504, 520, 524].includes(status as number)

/** Whether a system error's `code` means that no connection was made, so that no request can have been received. */
export const isConnectFailure = (code: unknown) =>
  /^(ECONNREFUSED|ENETUNREACH|EHOSTUNREACH|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/.test(String(code))

/** `thrown` and the objects in which HTTP clients nest the cause or the response: Stripe, Effect, axios and AWS. */
export function listCauses(thrown: unknown, depth = 0): Fields[] {
  if (!isObjectOrArray(thrown) || depth > MAX_CAUSE_DEPTH) return []
  const { cause, detail, reason, response, $metadata } = thrown as Fields
  return [thrown as Fields, ...[cause, detail, reason, response, $metadata].flatMap((at) => listCauses(at, depth + 1))]
}

const reportsLostResponse = ({ code, name, message, status, statusCode, httpStatusCode }: Fields) =>
  [code, name].some((text) => typeof text === "string" && LOST_RESPONSE_CODE.test(text)) ||
  [status, statusCode, httpStatusCode].some(isGatewayStatus) ||
  (typeof message === "string" && LOST_RESPONSE_MESSAGE.test(message))

/** Whether `thrown` leaves it unknown if a request took effect: the connection broke, timed out, or ended at a gateway. */
export function isLostResponse(thrown: unknown): boolean {
  const causes = listCauses(thrown)
  if (typeof causes[0]?.mayHaveRun === "boolean") return causes[0].mayHaveRun
  // A declared error is the tool's own report that the call failed.
  if (causes[0]?.encodedError !== undefined) return false
  const mayHaveConnected = (cause: Fields) => cause.syscall !== "connect" && !isConnectFailure(cause.code)
  return causes.some(reportsLostResponse) && causes.every(mayHaveConnected)
}

/** The same for an `EgressFailed`, thrown or stored. A replay classifies it again, so only a new `reason` may be added. */
export function isLostEgressResponse({ _tag, reason, code }: Fields): boolean {
  if (_tag !== "EgressFailed") return false
  // A certificate is rejected before anything is sent.
  if (reason === "network") return !isConnectFailure(code) && !/CERT|^UNABLE_TO_VERIFY/.test(String(code))
  return ["timeout", "gateway", "unsafe-integer", "result"].includes(reason as string)
}
