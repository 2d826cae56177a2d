import { createWeft } from "weft-sdk/node"
import { createTestConfig } from "../../../../test/support/host.ts"
import { definitions } from "./definitions.ts"

await createWeft({
  config: createTestConfig(),
  database: process.env.DATABASE,
  definitions: Object.values(definitions),
  worker: { pollMs: 10, leaseMs: 1000 },
})
process.send("ready")
process.on("disconnect", () => process.exit())
