import { createWeft } from "weft-sdk/node"
import { ENCRYPTION_KEY } from "../../../test/support/loopback-api.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { testRouteOnNode } from "./support/node-server.ts"

const postgres = usePostgres()

// Both tenants share one database.
testRouteOnNode(async (config) => {
  const weft = await createWeft({ config, database: postgres.server.url, encryptionKey: ENCRYPTION_KEY })
  return { a: weft.workspace("a"), b: weft.workspace("b"), close: () => weft.close({ graceMs: 0 }) }
})
