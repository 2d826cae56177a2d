import { execFile } from "node:child_process"
import { promisify } from "node:util"
import { expect, it } from "vitest"
import { each, graph, ref, tool } from "../../../test/support/graphs.ts"

it("keeps its optimized code across a full collection after a long run, and lets the process exit", async () => {
  const script = `
    import { createEngine } from "weft-sdk/engine"
    const echo = { id: "echo", kind: "function", description: "", sideEffect: "read", build: () => async () => 1 }
    const engine = createEngine({ toolRegistry: new Map([["echo", echo]]) })
    const graph = ${JSON.stringify(graph({ items: each(ref("t"), { echo: tool("echo") }) }))}
    for (let i = 0; i < 20; i++) await engine.run({ graph, triggerInput: Array(1000).fill(0) })
    await new Promise((resolve) => setTimeout(resolve))
    for (let i = 0; i < 3; i++) gc()`
  const flags = ["--conditions=weft-source", "--expose-gc", "--trace-deopt", "--no-concurrent-recompilation"]
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, "--input-type=module", "-e", script])
  expect(stdout.split("\n").filter((line) => line.includes("weak objects")).length).toBeLessThan(40)
})
