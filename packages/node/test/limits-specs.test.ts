import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as fc from "fast-check"
import { expect, it } from "vitest"
import { layerDefaults } from "weft-sdk/engine"
import { layerSqlite } from "weft-sdk/node"
import { importSpecs } from "#internal/sql/features"
import { mutateSamples } from "../../../test/support/mutate.ts"
import { each, graph, node, ref } from "../../../test/support/graphs.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

const subAgents = { targets: [{ kind: "workflow", slug: "inner" }] }
const loop = each(ref("t"), {
  a: node("agent", { agentSlug: "writer" }),
  w: node("workflow", { workflowSlug: "inner" }),
})
const directory = {
  "_meta.json": { formatVersion: 1 },
  "agents/writer.json": {
    kind: "agent",
    slug: "writer",
    name: "Writer",
    config: { modelId: "m", prompt: "p", userPrompt: "u", subAgents },
  },
  "workflows/inner.json": { kind: "workflow", slug: "inner", name: "Inner", graph: graph({}) },
  "workflows/outer.json": { kind: "workflow", slug: "outer", name: "Outer", triggers: ["go"], graph: graph({ loop }) },
}

it("plans the import of a damaged spec directory, or rejects it with a SpecError", async () => {
  const plan = (files) =>
    importSpecs(
      Object.entries(files).map(([path, content]) => ({ path, content })),
      { dryRun: true },
    ).pipe(Effect.match({ onSuccess: () => "planned", onFailure: ({ _tag }) => _tag }))
  const storage = Layer.provide(layerSqlite({ database: `${createTempDirectory()}/weft.db` }), layerDefaults)
  const samples = [directory, ...(await fc.sample(mutateSamples([directory]), { seed: 11, numRuns: 500 }))]
  const outcomes = await Effect.runPromise(Effect.provide(Effect.forEach(samples, plan), storage))
  expect(outcomes[0]).toBe("planned")
  expect(new Set(outcomes)).toEqual(new Set(["planned", "SpecError"]))
  expect(Object.keys(Object.prototype)).toEqual([])
})
