import { createEngine } from "weft-sdk/engine"
import { testGraphCases } from "../../../test/conformance/cases.ts"
import { createTestConfig } from "../../../test/support/host.ts"

testGraphCases((request) =>
  createEngine(createTestConfig())
    .run(request)
    .then(
      ({ output, steps }) => ({ output, steps }),
      (error) => ({ error, steps: error.steps }),
    ),
)
