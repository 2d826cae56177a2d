import { createWeft } from "weft-sdk/node"
import { ENCRYPTION_KEY } from "../../../test/support/loopback-api.ts"
import { recordQueryPlans } from "../../../test/support/query-plans.ts"
import { testRouteOnNode } from "./support/node-server.ts"

const testQueryPlans = recordQueryPlans()
// A database for each tenant.
testRouteOnNode(
  async (config) => {
    const [a, b] = await Promise.all(
      [1, 2].map(() => createWeft({ config, database: ":memory:", encryptionKey: ENCRYPTION_KEY })),
    )
    return { a, b, close: () => Promise.all([a, b].map((weft) => weft.close({ graceMs: 0 }))) }
  },
  (runtime) => ({ resolveDb: (req) => runtime(req).db }),
)
testQueryPlans()
