import { existsSync, writeFileSync } from "node:fs"
import { defineCommand } from "../shared/command.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

const CONFIG = `import { defineWfConfig, scriptedModel } from "weft-sdk"

export default defineWfConfig({
  // To use a real model, install a provider for the AI SDK, such as @ai-sdk/openai, and write:
  //   getModel: (modelId) => openai(modelId),
  getModel: () => scriptedModel("Hello! I am a scripted model. Put a real one into weft.config.ts."),
  listModels: () => [{ id: "gpt-4o-mini", label: "GPT-4o mini", providerId: "openai" }],
  listProviders: () => [{ id: "openai", label: "OpenAI", kind: "openai" }],

  // Whatever your tools need for one run, such as a database handle.
  buildRunDeps: () => ({ now: () => new Date() }),
  toolRegistry: new Map([
    [
      "current_time",
      {
        id: "current_time",
        kind: "function",
        description: "Returns the current date and time.",
        // A read-only tool may be retried. A tool without sideEffect starts at most once.
        sideEffect: "read",
        build: (deps) => async () => ({ time: deps.now().toISOString() }),
      },
    ],
  ]),

  // The events that can start a workflow, each with an input schema. "manual" is built in.
  triggers: {},
})
`

const GRAPH = {
  version: 1,
  nodes: [
    { id: "start", kind: "trigger", label: "Start", config: { triggerKind: "manual" } },
    { id: "clock", kind: "tool", label: "Read the clock", config: { toolId: "current_time" } },
    {
      id: "greet",
      kind: "agent",
      label: "Write a greeting",
      config: {
        modelId: "gpt-4o-mini",
        systemPrompt: "Greet ${name} in one sentence that suits the time of day.",
        inputs: { name: { kind: "ref", nodeId: "start", path: "name" } },
      },
    },
    { id: "done", kind: "output", label: "Greeting" },
  ],
  edges: [
    { id: "e1", source: "start", target: "clock" },
    { id: "e2", source: "clock", target: "greet" },
    { id: "e3", source: "greet", target: "done" },
  ],
}

const FILES = { "weft.config.ts": CONFIG, "workflow.json": `${JSON.stringify(GRAPH, null, 2)}\n` }

export const init = defineCommand({
  args: "",
  omitsWorkspace: true,
  flags: {},
  async run(_args, flags) {
    const { kept = [], created = [] } = Object.groupBy(Object.keys(FILES), (file) =>
      existsSync(file) ? "kept" : "created",
    )
    for (const file of created) writeFileSync(file, FILES[file as keyof typeof FILES], { flag: "wx" })
    const lines = [
      ...created.map((file) => `Created ${file}`),
      ...kept.map((file) => `Kept ${file}, which already exists`),
    ]
    printResult(flags, { created, kept }, () => lines)
    writeStderr()
    writeStderr(`Run it with: npx weft run workflow.json --input '{"name": "team"}'`)
  },
})
