import { testDurableBackend } from "../../../test/conformance/index.ts"
import { usePostgres } from "../../../test/support/postgres.ts"
import { createBackend } from "../../../test/support/sqlite.ts"

// The suite runs in a tenant's workspace here, and in the default one on SQLite.
testDurableBackend(createBackend("PostgreSQL", usePostgres().openWeftInReusedSchema, "acme"))
