import { testDurableBackend } from "../../../test/conformance/index.ts"
import { createWorkerdBackend } from "../../../test/support/workerd/index.ts"

testDurableBackend(createWorkerdBackend({ isShared: true }))
