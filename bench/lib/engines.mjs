// name -> adapter file and the options passed to its open(). `floor` rows get shorter slices.
// `-once` rows assign Weft's tools the `unknown-outcome` class, a guarantee that no peer offers.

const getAdapterUrl = (name) => new URL(`../engines/${name}.mjs`, import.meta.url).href
const lean = { validateInputs: false, emitStepEvents: false }
const sqlite = (sync, group) => ({ adapter: getAdapterUrl("sqlite"), floor: true, durable: true, sync, group })

export const engines = {
  plain: { adapter: getAdapterUrl("plain"), floor: true },
  effect: { adapter: getAdapterUrl("effect"), floor: true },
  "effect-span": { adapter: getAdapterUrl("effect"), floor: true, span: true },
  "effect-span-nostack": { adapter: getAdapterUrl("effect"), floor: true, span: true, stack: false },
  ai: { adapter: getAdapterUrl("ai") },
  weft: { adapter: getAdapterUrl("weft") },
  "weft-once": { adapter: getAdapterUrl("weft"), recovery: "unknown-outcome" },
  mastra: { adapter: getAdapterUrl("mastra") },
  "mastra-lean": { adapter: getAdapterUrl("mastra"), options: lean },
  langgraph: { adapter: getAdapterUrl("langgraph") },
  "langgraph-fn": { adapter: getAdapterUrl("langgraph"), functional: true },
  "sqlite-normal": sqlite("NORMAL"),
  "sqlite-normal-group": sqlite("NORMAL", true),
  "weft-normal": { adapter: getAdapterUrl("weft"), durable: true, synchronous: "normal" },
  "weft-normal-once": {
    adapter: getAdapterUrl("weft"),
    durable: true,
    synchronous: "normal",
    recovery: "unknown-outcome",
  },
  "mastra-libsql": { adapter: getAdapterUrl("mastra"), durable: true },
  "mastra-libsql-v2": { adapter: getAdapterUrl("mastra"), durable: true, options: { ...lean, storageVersion: 2 } },
  "langgraph-sqlite": { adapter: getAdapterUrl("langgraph"), durable: true },
  "langgraph-fn-sqlite": { adapter: getAdapterUrl("langgraph"), durable: true, functional: true },
  "openworkflow-normal": { adapter: getAdapterUrl("openworkflow"), durable: true, sync: "NORMAL" },
  "sqlite-full": sqlite("FULL"),
  "sqlite-full-group": sqlite("FULL", true),
  "weft-full": { adapter: getAdapterUrl("weft"), durable: true },
  "weft-full-once": { adapter: getAdapterUrl("weft"), durable: true, recovery: "unknown-outcome" },
  "langgraph-sqlite-full": { adapter: getAdapterUrl("langgraph"), durable: true, sync: "FULL" },
  openworkflow: { adapter: getAdapterUrl("openworkflow"), durable: true },
  "openworkflow-stock": { adapter: getAdapterUrl("openworkflow"), durable: true, stock: true, only: ["chain10"] },
  "postgres-group": { adapter: getAdapterUrl("postgres"), floor: true, durable: true, postgres: true },
  "weft-postgres": { adapter: getAdapterUrl("weft"), durable: true, postgres: true },
  "weft-postgres-once": { adapter: getAdapterUrl("weft"), durable: true, postgres: true, recovery: "unknown-outcome" },
  "openworkflow-postgres": { adapter: getAdapterUrl("openworkflow"), durable: true, postgres: true },
  dbos: { adapter: getAdapterUrl("dbos"), durable: true, postgres: true },
}

export const quietEnv = {
  ...process.env,
  NODE_ENV: "production",
  NODE_NO_WARNINGS: "1",
  DO_NOT_TRACK: "1",
  OTEL_SDK_DISABLED: "true",
  MASTRA_TELEMETRY_DISABLED: "1",
  MASTRA_OFFLINE: "1",
  MASTRA_AUTO_REFRESH_PROVIDERS: "false",
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  LANGSMITH_TRACING: "false",
  LANGCHAIN_TRACING_V2: "false",
}

/** Keys of `table` that fully match one of the comma-separated regular expressions. */
export const filterKeys = (table, filter) =>
  Object.keys(table).filter((k) => !filter || new RegExp(`^(${filter.split(",").join("|")})$`).test(k))
export const median = (xs) => {
  const s = xs.toSorted((a, b) => a - b)
  return (s[(s.length - 1) >> 1] + s[s.length >> 1]) / 2
}
