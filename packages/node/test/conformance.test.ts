import { testDurableBackend } from "../../../test/conformance/index.ts"
import { recordQueryPlans } from "../../../test/support/query-plans.ts"
import { sqliteBackend } from "../../../test/support/sqlite.ts"

const testQueryPlans = recordQueryPlans()
testDurableBackend(sqliteBackend)
testQueryPlans()
