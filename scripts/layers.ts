// The architecture, as the linter enforces it. See docs/architecture.md.

/**
 * The subdirectories of a directory, lowest layer first. Each may import only those in earlier rows, types included.
 * "." stands for the directory's own files. A directory that has subdirectories and no entry here is not checked.
 */
export const LAYERS: Record<string, string[][]> = {
  "packages/core/src": [
    ["values"],
    ["graph", "durable"],
    ["services"],
    ["tools"],
    ["agent"],
    ["machine", "remote"],
    ["engine"],
    ["code"],
    ["config"],
    ["testing"],
    ["."],
  ],
  "packages/core/src/agent": [["history"], ["context"], ["."], ["model"]],
  "packages/core/src/graph": [["expressions", "machine", "shapes"], ["kinds"], ["."]],
  "packages/core/src/services": [["egress"], ["sandbox"], ["."]],
  "packages/core/src/engine": [["scheduler", "state", "stream"], ["driver"], ["nodes"], ["."]],
  "packages/core/src/engine/nodes": [["."], ["agent", "machine"]],
  "packages/core/src/testing": [["."], ["crash", "replay"]],
  "packages/sql/src": [["db"], ["store"], ["runtime"], ["features"], ["."]],
  "packages/sql/src/db": [["dialect"], ["."], ["schema"]],
  "packages/sql/src/store": [["."], ["definitions", "deletion"]],
  "packages/sql/src/runtime": [
    ["options", "inheritance", "credentials", "feed"],
    ["connections"],
    ["lease", "definitions"],
    ["runs"],
    ["access", "repair", "worker"],
    ["code"],
    ["."],
  ],
  "packages/sql/src/features": [
    ["run-index"],
    ["catalogue", "drafts", "explorer", "keys", "metrics"],
    ["bulk", "evals", "feedback"],
    ["dashboard", "spec"],
    ["requests", "upkeep"],
  ],
  "packages/rpc/src": [
    ["values"],
    ["access"],
    ["options"],
    ["table"],
    ["methods"],
    ["http", "client"],
    ["chat", "webhooks", "mcp"],
    ["."],
  ],
  "packages/node/src": [
    ["files", "egress", "heartbeat"],
    ["sandbox"],
    ["storage", "http"],
    ["sqlite", "postgres"],
    ["client", "maintenance"],
    ["server", "dev"],
    ["cli"],
    ["."],
  ],
  "packages/node/src/cli": [["shared"], ["evals"], ["commands"], ["."]],
  "packages/documents/src": [["shared"], ["html", "office", "pdf"], ["."]],
  "packages/cloudflare/src": [["workspace"], ["steps", "room"], ["instance", "agent"], ["client"], ["runtime"], ["."]],
  "packages/react/src": [
    ["data", "styles"],
    ["kit"],
    ["graph", "forms", "drafts", "runs"],
    ["kinds", "evals", "operations", "inbox"],
    ["canvas"],
    ["viewer"],
    ["editor"],
    ["agents", "embeds"],
    ["pages"],
    ["app"],
    ["standalone"],
    ["."],
  ],
  "packages/react/src/editor": [["state"], ["inspector"], ["testing"], ["."]],
}

const NODE = ["node:*", "weft-sdk/node"]
const CLOUDFLARE = ["cloudflare:*", "weft-sdk/cloudflare", "weft-sdk/cloudflare/*"]
const SQL = ["weft-sdk", "weft-sdk/storage", "weft-sdk/storage/*", "#internal/sql", "#internal/sql/*"]
const UI = ["react", "weft-sdk/ui"]
const RPC = ["weft-sdk/server", "weft-sdk/client", "#internal/rpc/*"]
const OWN_PACKAGES = ["weft-sdk", "weft-sdk/**", "#internal/**"]
const PROVIDERS = ["@ai-sdk/openai", "@ai-sdk/anthropic"]

const OUTSIDE_SQL = [...NODE, ...CLOUDFLARE, ...UI, ...RPC, ...PROVIDERS, "weft-sdk/documents"]

export interface Restriction {
  readonly group: string[]
  readonly message: string
  readonly allowTypeImports?: boolean
}

/** What the files under a path may not import from other packages. The longest path that matches applies. */
export const RESTRICTIONS: Record<string, Restriction> = {
  "packages/core/src": {
    group: [...OWN_PACKAGES, "node:*", "cloudflare:*", "drizzle-orm", "drizzle-orm/*", "react", ...PROVIDERS],
    message: "Core knows no storage, platform, UI or AI provider.",
  },
  "packages/sql/src": {
    group: OUTSIDE_SQL,
    message: "The SQL package may import only core.",
  },
  "packages/sql/src/runtime": {
    group: [
      ...OUTSIDE_SQL,
      "drizzle-orm",
      "drizzle-orm/*",
      "**/db/sql.ts",
      "**/db/drizzle.ts",
      "**/db/SqlDriver.ts",
      "**/db/schema/*",
    ],
    message: "The runtime imports only core and the stores. Write SQL in store/, as a typed operation.",
  },
  "packages/documents/src": {
    group: [...SQL, ...NODE, ...CLOUDFLARE, ...UI, ...RPC, ...PROVIDERS],
    message: "The documents package may import only core.",
  },
  "packages/cloudflare/src": {
    group: [
      ...NODE,
      "cloudflare:*",
      ...UI,
      ...RPC,
      "!#internal/rpc/chat",
      "!#internal/rpc/integrations",
      "!#internal/rpc/mcp",
      ...PROVIDERS,
    ],
    message: "Only the runtime entry point imports cloudflare:workers, and nothing here imports Node.",
  },
  "packages/cloudflare/src/runtime": {
    group: [...NODE, ...UI, ...RPC, ...PROVIDERS],
    message: "The Workers runtime may import only sql and core.",
  },
  "packages/node/src": {
    group: [...CLOUDFLARE, ...PROVIDERS],
    message: "The Node package may import anything but Cloudflare.",
  },
  "packages/rpc/src": {
    group: [...NODE, ...CLOUDFLARE, ...UI, ...RPC, ...PROVIDERS, "weft-sdk/documents"],
    message: "The RPC package may import only sql and core.",
  },
  "packages/rpc/src/client": {
    group: ["effect/**", ...OWN_PACKAGES, "node:*", "**/methods/**", "**/table/**", "**/http/**", "**/access/**"],
    allowTypeImports: true,
    message: "The client ships to browsers, so it takes only types from the rest.",
  },
  "packages/react/src": {
    group: [
      "node:*",
      "cloudflare:*",
      "effect/**",
      ...OWN_PACKAGES,
      "!weft-sdk/client",
      "!weft-sdk/graph",
      "!#internal/core/values",
    ],
    allowTypeImports: true,
    message: "The UI may import only the RPC client and core's graph code.",
  },
}
