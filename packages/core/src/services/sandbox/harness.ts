// JavaScript that runs inside QuickJS before the author's code. Each harness takes its input as JSON and returns a
// function that runs the author's code and returns the result as JSON. Nothing but strings crosses to the host.

/** Pins `Date` to `now`, and `Math.random` (mulberry32) to `seed`. */
const PIN_TIME_AND_SEED = `
  const Real = Date
  Real.now = () => now
  globalThis.Date = Real.prototype.constructor = new Proxy(Real, {
    apply: () => String(new Real(now)),
    construct: (_, args, target) => Reflect.construct(Real, args.length ? args : [now], target),
  })
  Math.random = () => {
    let t = (seed = (seed + 0x6d2b79f5) | 0)
    t = Math.imul(t ^ (t >>> 15), t | 1)
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61)
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32
  }
`

/** It is parsed for every guard. */
export const GUARD_HARNESS = `(input) => {
  let { context, event, now, seed } = JSON.parse(input)
  ${PIN_TIME_AND_SEED}
  return (guard) => {
    const verdict = guard(context, event)
    if (typeof verdict === "function" || verdict instanceof Promise) {
      throw new TypeError("a guard is a plain expression, not a function or a promise")
    }
    return verdict ? "true" : "false"
  }
}`

/** Supplies a text-only `fetch`, `NonRetryableError`, and a silent `console` so that a stray log line is not an error. */
export const TOOL_HARNESS = `(input, send) => {
  const { parse, stringify } = JSON
  const silent = () => {}
  globalThis.console = { log: silent, info: silent, warn: silent, error: silent, debug: silent }
  globalThis.NonRetryableError = class extends Error { name = "NonRetryableError" }
  globalThis.fetch = async (url, { method = "GET", headers = {}, body } = {}) => {
    if (body != null && typeof body !== "string") throw new TypeError("the body of a request must be a string")
    const pairs = Symbol.iterator in headers ? [...headers] : Object.entries(headers)
    headers = Object.fromEntries(pairs.map(([name, value]) => [name, String(value)]))
    const { response, error, jsonError } = parse(await send(stringify({ url: String(url), method, headers, body: body ?? undefined })))
    if (error !== undefined) throw new TypeError(error)
    const received = new Map(Object.entries(response.headers))
    return {
      url: response.url,
      status: response.status,
      ok: response.status >= 200 && response.status < 300,
      headers: {
        get: (name) => received.get(name.toLowerCase()) ?? null,
        has: (name) => received.has(name.toLowerCase()),
        entries: () => received.entries(),
      },
      text: async () => response.body,
      async json() {
        if (jsonError !== undefined) throw new RangeError(jsonError)
        return parse(response.body)
      },
    }
  }
  return async (define) => {
    const tool = define()
    if (typeof tool !== "function") throw new TypeError("a tool must be a function")
    return stringify(await tool(...parse(input))) ?? "null"
  }
}`

/** Calls a `code` node's function. It may be async, but has nothing to wait for. */
export const buildCodeHarness = (webGlobals: string) => `(input, callHost, writeLog) => {
  const { stringify } = JSON
  let { argument, now, seed } = JSON.parse(input)
  ${PIN_TIME_AND_SEED}
  ${webGlobals}
  function checkValue(key, value) {
    let name
    if (typeof value === "number" && !isFinite(value)) name = value
    else if (value === null && this[key] instanceof Date) name = "an invalid Date"
    else if (typeof value !== "object" || value === null || Array.isArray(value)) return value
    else if ((name = Object.prototype.toString.call(value).slice(8, -1)) === "Object") return value
    else name = (/^[AEI]/.test(name) ? "an " : "a ") + name
    throw new TypeError("the result" + (key && " at " + stringify(key)) + " is " + name + ", which JSON cannot carry")
  }
  return async (define) => {
    const run = define()
    if (typeof run !== "function") throw new TypeError("the code must be a function, or have one as its default export or under the name main")
    return stringify(await run(argument), checkValue) ?? "null"
  }
}`
