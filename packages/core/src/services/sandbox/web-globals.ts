// The standard globals that QuickJS lacks, as JavaScript for the guest. `host` calls a function of `host-functions.ts`.
import { DATE_METHODS, INTL_METHODS, URL_PARTS } from "./host-functions.ts"

const CALL_HOST = `
  const toJson = (_, value) => typeof value === "bigint" || (typeof value === "number" && !isFinite(value)) ? String(value) : value
  const host = (...request) => {
    const { value, error } = JSON.parse(callHost(JSON.stringify(request, toJson)))
    if (error) throw Object.assign(new (globalThis[error.name] ?? Error)(error.message), { name: error.name })
    return value
  }
`

const ENCODINGS = `
  const toBytes = (binary) => Uint8Array.from(binary, (character) => character.charCodeAt(0))
  const toBinary = (data) => {
    const bytes = data instanceof ArrayBuffer ? new Uint8Array(data) : new Uint8Array(data.buffer, data.byteOffset, data.byteLength)
    let binary = ""
    for (let index = 0; index < bytes.length; index += 4096) binary += String.fromCharCode(...bytes.subarray(index, index + 4096))
    return binary
  }
  const CODECS = {
    utf8: [(text) => host("encodeUtf8", text), (binary) => host("decodeText", binary, "utf-8", false)],
    latin1: [(text) => text, (binary) => binary],
    base64: [(text) => atob(text.replaceAll("-", "+").replaceAll("_", "/")), (binary) => btoa(binary)],
    base64url: [(text) => CODECS.base64[0](text), (binary) => btoa(binary).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")],
    hex: [
      (text) => {
        if (text.length % 2 || /[^\\da-f]/i.test(text)) throw new SyntaxError("the text is not hexadecimal")
        return text.replace(/../g, (pair) => String.fromCharCode(parseInt(pair, 16)))
      },
      (binary) => binary.replace(/./gs, (character) => character.charCodeAt(0).toString(16).padStart(2, "0")),
    ],
  }
  const getCodec = (encoding = "utf8") => {
    const codec = CODECS[encoding.toLowerCase().replace("-", "").replace(/^(binary|ascii)$/, "latin1")]
    if (!codec) throw new TypeError("the encoding " + encoding + " is not one of " + Object.keys(CODECS).join(", "))
    return codec
  }
  const encode = (text, encoding) => toBytes(getCodec(encoding)[0](text))
  const decode = (bytes, encoding) => getCodec(encoding)[1](toBinary(bytes))
  Object.assign(Uint8Array, { fromBase64: (text) => encode(text, "base64"), fromHex: (text) => encode(text, "hex") })
  Object.assign(Uint8Array.prototype, {
    toBase64({ alphabet = "base64", omitPadding } = {}) {
      const text = decode(this, alphabet).replaceAll("=", "")
      return omitPadding ? text : text.padEnd(Math.ceil(text.length / 4) * 4, "=")
    },
    toHex() { return decode(this, "hex") },
  })
  Object.assign(globalThis, {
    btoa: (text) => host("btoa", String(text)),
    atob: (text) => host("atob", String(text)),
    TextEncoder: class { encode(text = "") { return encode(String(text)) } },
    TextDecoder: class {
      constructor(label = "utf-8", { fatal = false } = {}) { this.decode = (data) => host("decodeText", toBinary(data), label, fatal) }
    },
    Buffer: class Buffer extends Uint8Array {
      static from(data, encoding) {
        if (typeof data !== "string" && !(data instanceof ArrayBuffer) && typeof data?.length !== "number")
          throw new TypeError("Buffer.from needs a string, an array or bytes")
        return new Buffer(typeof data === "string" ? encode(data, encoding) : data)
      }
      static byteLength(data, encoding) { return Buffer.from(data, encoding).length }
      toString(encoding, start, end) { return decode(this.subarray(start, end), encoding) }
    },
  })
`

const URLS = `
  let bindParams
  class URLSearchParams {
    #pairs
    #onChange
    static { bindParams = (params, search, onChange) => { params.#pairs = host("parseQuery", search); params.#onChange = onChange } }
    constructor(init = "") {
      const pairs = typeof init !== "object" ? host("parseQuery", String(init)) : init[Symbol.iterator] ? [...init] : Object.entries(init)
      this.#pairs = pairs.map(([name, value]) => [String(name), String(value)])
    }
    #update(pairs) { this.#pairs = pairs; this.#onChange?.(this.toString()) }
    #match(name, value) { return (pair) => pair[0] === String(name) && (value === undefined || pair[1] === String(value)) }
    get size() { return this.#pairs.length }
    get(name) { return this.getAll(name)[0] ?? null }
    getAll(name) { return this.#pairs.filter(this.#match(name)).map((pair) => pair[1]) }
    has(name, value) { return this.#pairs.some(this.#match(name, value)) }
    append(name, value) { this.#pairs.push([String(name), String(value)]); this.#update(this.#pairs) }
    delete(name, value) { this.#update(this.#pairs.filter((pair) => !this.#match(name, value)(pair))) }
    set(name, value) {
      const first = this.#pairs.find(this.#match(name))
      if (!first) return this.append(name, value)
      first[1] = String(value)
      this.#update(this.#pairs.filter((pair) => pair === first || pair[0] !== first[0]))
    }
    sort() { this.#update(this.#pairs.toSorted(([a], [b]) => (a < b ? -1 : a > b ? 1 : 0))) }
    forEach(visit) { for (const [name, value] of this) visit(value, name, this) }
    entries() { return this.#pairs.map((pair) => [...pair]).values() }
    keys() { return this.#pairs.map((pair) => pair[0]).values() }
    values() { return this.#pairs.map((pair) => pair[1]).values() }
    [Symbol.iterator]() { return this.entries() }
    get [Symbol.toStringTag]() { return "URLSearchParams" }
    toString() { return host("formatQuery", this.#pairs) }
  }
  class URL {
    #parts
    #params = new URLSearchParams()
    constructor(text, base) { this.#update(String(text), base === undefined ? null : String(base)) }
    #update(...args) {
      this.#parts = host("parseUrl", ...args)
      bindParams(this.#params, this.#parts.search, (search) => (this.#parts = host("parseUrl", this.href, null, "search", search)))
    }
    static {
      for (const part of ${JSON.stringify(URL_PARTS)})
        Object.defineProperty(this.prototype, part, {
          get() { return this.#parts[part] },
          set(value) { this.#update(this.href, null, part, String(value)) },
        })
    }
    static parse(text, base) { try { return new URL(text, base) } catch { return null } }
    static canParse(text, base) { return URL.parse(text, base) !== null }
    get origin() { return this.#parts.origin }
    get searchParams() { return this.#params }
    toString() { return this.href }
    toJSON() { return this.href }
  }
  Object.assign(globalThis, { URL, URLSearchParams })
`

/** QuickJS has these methods too, but they ignore their locale and their options. */
const LOCALES = `
  globalThis.Intl = {}
  for (const [className, methods] of Object.entries(${JSON.stringify(INTL_METHODS)}))
    Intl[className] = function (locales, options) {
      const toArguments = (args) => className === "DateTimeFormat" ? [Number(args[0] ?? Date.now())] : args.slice(0, 2)
      const bind = (method) => [method, (...args) => host("callIntl", className, locales, options, method, toArguments(args))]
      return Object.fromEntries(methods.map(bind))
    }
  for (const method of ${JSON.stringify(DATE_METHODS)})
    Date.prototype[method] = function (locales, options) { return host("formatDate", method, this.getTime(), locales, options) }
  Number.prototype.toLocaleString = BigInt.prototype.toLocaleString = function (locales, options) {
    return host("callIntl", "NumberFormat", locales, options, "format", [this.valueOf()])
  }
  String.prototype.localeCompare = function (other, locales, options) {
    return host("callIntl", "Collator", locales, options, "compare", [String(this), String(other)])
  }
`

const STRUCTURED_CLONE = `
  const clone = (value, copies) => {
    if (typeof value !== "object" || value === null) return value
    if (copies.has(value)) return copies.get(value)
    if (value instanceof Date || value instanceof RegExp || ArrayBuffer.isView(value)) return new value.constructor(value)
    const copy = value instanceof Map ? new Map() : value instanceof Set ? new Set() : Array.isArray(value) ? [] : {}
    copies.set(value, copy)
    if (value instanceof Map) for (const [key, element] of value) copy.set(clone(key, copies), clone(element, copies))
    else if (value instanceof Set) for (const element of value) copy.add(clone(element, copies))
    else for (const [key, element] of Object.entries(value))
      Object.defineProperty(copy, key, { value: clone(element, copies), enumerable: true, writable: true, configurable: true })
    return copy
  }
  globalThis.structuredClone = (value) => clone(value, new Map())
`

const CONSOLE = `
  const format = (value) => {
    try {
      return typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value, toJson) : String(value)
    } catch {
      return String(value)
    }
  }
  const createLogger = (level) => (...values) => writeLog(level, values.map(format).join(" "))
  const info = createLogger("info")
  globalThis.console = { log: info, info, debug: info, dir: info, table: info, warn: createLogger("warn"), error: createLogger("error") }
`

const GLOBALS_BY_USAGE = [
  [/btoa|atob|Text(En|De)coder|Buffer|(to|from)(Base64|Hex)/, ENCODINGS],
  [/\bURL(SearchParams)?\b/, URLS],
  [/Intl|toLocale|localeCompare/, LOCALES],
  [/structuredClone/, STRUCTURED_CLONE],
  [/console/, CONSOLE],
] as const

/** Defines the globals that `source` names, and no others, since the guest parses them for each job. */
export function getWebGlobals(source: string): string {
  const blocks = GLOBALS_BY_USAGE.flatMap(([usage, definition]) => (usage.test(source) ? `{${definition}}` : []))
  return blocks.length === 0 ? "" : CALL_HOST + blocks.join("\n")
}
