import * as Effect from "effect/Effect"
import { InMemoryLedger } from "#internal/core"
import { createWorkspaceLedger, Storage } from "#internal/sql"
import { compileGraph, Engine, Host, type RunRequest } from "weft-sdk/engine"

export const NODE_ID = "node"

/** Builds a graph in which `node` receives the trigger input and produces the output. */
export const buildSingleNodeGraph = (node: {
  readonly kind: string
  readonly label: string
  readonly config: object
}) =>
  compileGraph({
    version: 1,
    nodes: [
      { id: "start", kind: "trigger", config: { triggerKind: "manual" } },
      { id: NODE_ID, ...node },
      { id: "end", kind: "output" },
    ],
    edges: [
      { id: "in", source: "start", target: NODE_ID },
      { id: "out", source: NODE_ID, target: "end" },
    ],
  })

/** Runs a graph from `buildSingleNodeGraph` in this process. Only its cost is stored, and no host callback is invoked. */
export const runOneNode = (request: RunRequest) =>
  Storage.use(({ workspace }) => Engine.use((engine) => engine.run({ ...request, workspace }))).pipe(
    Effect.provideServiceEffect(InMemoryLedger, createWorkspaceLedger),
    Effect.provide(Engine.layer, { local: true }),
    Effect.updateService(Host, (host) => ({ ...host, listensTo: () => false })),
    Effect.map(({ output, steps }) => ({ output: output ?? null, step: steps.find(({ path }) => path === NODE_ID)! })),
  )
