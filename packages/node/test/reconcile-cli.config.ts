import { step, tool, workflow } from "weft-sdk/engine"
import { z } from "zod"

const schemas = { input: z.object({}), output: z.string() }

function throwConnectionReset(): never {
  throw Object.assign(new Error("The connection was reset."), { code: "ECONNRESET" })
}

const nodes = {
  tool: tool({ id: "pay", ...schemas, execute: throwConnectionReset }),
  step: step({ id: "pay", ...schemas, recovery: "unknown-outcome", execute: throwConnectionReset }),
}

export const definitions = Object.entries(nodes).map(([id, node]) =>
  workflow({ id, ...schemas })
    .then(node)
    .commit(),
)

export default {}
