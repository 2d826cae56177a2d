// The host's side of the globals in `web-globals.ts`. Each function is pure, and takes and returns JSON.

type Options = Readonly<Record<string, unknown>> | null
type Locales = string | string[] | null

/** A result must not depend on the server that computes it. */
const DEFAULT_LOCALE = "en-US"
const withTimeZone = (options: Options) => ({ timeZone: "UTC", ...options })

export const INTL_METHODS: Readonly<Record<string, readonly string[]>> = {
  Collator: ["compare"],
  DateTimeFormat: ["format", "formatToParts", "resolvedOptions"],
  ListFormat: ["format"],
  NumberFormat: ["format", "formatToParts", "resolvedOptions"],
  PluralRules: ["select"],
  RelativeTimeFormat: ["format"],
}
export const DATE_METHODS = ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"] as const
export const URL_PARTS = [
  "href",
  "protocol",
  "username",
  "password",
  "host",
  "hostname",
  "port",
  "pathname",
  "search",
  "hash",
] as const

type Formatter = Record<string, (...args: unknown[]) => unknown>
type FormatterClass = new (locales: Locales, options: Options) => Formatter

/** A sort or a `map` repeats one formatter, whose construction costs far more than its use. */
let lastFormatter: { readonly key: string; readonly formatter: Formatter } | undefined

// The guest chooses every argument, so each name that selects a property is checked against a list.
const HOST_FUNCTIONS = {
  btoa: (text: string) => btoa(text),
  atob: (text: string) => atob(text),
  encodeUtf8: (text: string) => atob(new TextEncoder().encode(text).toBase64()),
  decodeText: (binary: string, label: string, fatal: boolean) =>
    new TextDecoder(label, { fatal, ignoreBOM: false }).decode(Uint8Array.fromBase64(btoa(binary))),
  parseQuery: (text: string) => [...new URLSearchParams(text)],
  formatQuery: (pairs: [string, string][]) => new URLSearchParams(pairs).toString(),

  /** The parts of a URL, after `part` is set to `value`. */
  parseUrl(text: string, base: string | null, part?: (typeof URL_PARTS)[number], value = "") {
    const url = new URL(text, base ?? undefined)
    if (part && URL_PARTS.includes(part)) url[part] = value
    return { origin: url.origin, ...Object.fromEntries(URL_PARTS.map((name) => [name, url[name]])) }
  },

  formatDate: (method: (typeof DATE_METHODS)[number], time: number, locales: Locales, options: Options) =>
    DATE_METHODS.includes(method) && new Date(time)[method](locales ?? DEFAULT_LOCALE, withTimeZone(options)),

  callIntl(className: string, locales: Locales, options: Options, method: string, args: unknown[]) {
    if (!Object.hasOwn(INTL_METHODS, className) || !INTL_METHODS[className]!.includes(method))
      throw new TypeError(`Intl.${className} has no method ${method} in a code node`)
    const key = JSON.stringify([className, locales, options])
    if (lastFormatter?.key !== key) {
      const IntlClass = (Intl as unknown as Record<string, FormatterClass>)[className]!
      lastFormatter = { key, formatter: new IntlClass(locales ?? DEFAULT_LOCALE, withTimeZone(options)) }
    }
    return lastFormatter.formatter[method]!(...args)
  },
}

/** From `[name, ...args]` to `{ value }` or `{ error: { name, message } }`, all as JSON. It never throws. */
export function callHostFunction(request: string): string {
  try {
    const [name, ...args] = JSON.parse(request) as [keyof typeof HOST_FUNCTIONS, ...unknown[]]
    if (!Object.hasOwn(HOST_FUNCTIONS, name)) throw new TypeError("there is no such host function")
    return JSON.stringify({ value: (HOST_FUNCTIONS[name] as (...args: unknown[]) => unknown)(...args) })
  } catch (thrown) {
    const { name, message } = thrown as Error
    return JSON.stringify({ error: { name, message } })
  }
}
