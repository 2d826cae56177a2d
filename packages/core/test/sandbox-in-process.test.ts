import { describe } from "vitest"
import { layerInProcessSandbox } from "#internal/core"
import { sandboxSubject } from "./sandbox-subject.ts"
import { sandboxSuite } from "./sandbox-suite.ts"

describe("the in-process sandbox", () => {
  sandboxSuite(sandboxSubject(layerInProcessSandbox({ limits: { toolInstructions: 5_000_000 } })))
})
