import * as Effect from "effect/Effect"
import {
  compileWithinNodeLimit,
  checkAgainstHost,
  findJsonSchema,
  getEnforcedToolSchemas,
  getEnforcedTriggerSchemas,
  Limits,
  isConnectionToolId,
  Manifest,
  type RemoteTool,
  getErrorMessage,
  type Problem,
} from "#internal/core"
import { collectGraphIssues, type GraphIssue, layerFromConfig, type WfSdkConfig } from "weft-sdk/engine"
import { defineCommand } from "../shared/command.ts"
import { readGraphFile } from "../shared/graph-file.ts"
import { loadProject } from "../shared/project.ts"
import { printResult, writeStderr } from "../shared/terminal.ts"

export const validate = defineCommand({
  args: "<graph.json...>",
  omitsWorkspace: true,
  flags: {},
  async run(files, flags) {
    const { config } = await loadProject(flags)
    if (!config) writeStderr("There is no config here, so tools, models and triggers are not checked.")
    const results = []
    for (const file of files) {
      const issues = await collectFileIssues(file, config)
      results.push({ file, valid: issues.every(({ severity }) => severity !== "error"), issues })
    }
    const lines = results.flatMap(({ file, valid, issues }) => [
      `${file} is ${valid ? "valid" : "not valid"}.`,
      ...issues.map(({ severity, message }) => `  ${severity}: ${message}`),
    ])
    const valid = results.every((result) => result.valid)
    printResult(flags, { valid, files: results }, () => lines)
    return valid ? 0 : 1
  },
})

const toErrorIssue = (problem: Problem): GraphIssue => ({ ...problem, severity: "error" })

const listStrings = (value: unknown): string[] =>
  typeof value === "string" ? [value] : Object.values(value ?? {}).flatMap(listStrings)

async function describeSchemas({ toolRegistry, triggers = {} }: WfSdkConfig) {
  return {
    tools: await Array.fromAsync(toolRegistry ?? [], async ([id, tool]) => ({
      id,
      name: tool.name,
      needsApproval: !!tool.needsApproval,
      inputSchema: await findJsonSchema(tool.inputSchema),
      outputSchema: await findJsonSchema(tool.outputSchema),
      enforced: getEnforcedToolSchemas(tool),
    })),
    triggers: await Array.fromAsync(Object.entries(triggers), async ([kind, trigger]) => ({
      kind,
      inputSchema: await findJsonSchema(trigger.inputSchema),
      outputContract: await findJsonSchema(trigger.outputContractSchema),
      enforced: getEnforcedTriggerSchemas(trigger),
    })),
  }
}

async function collectFileIssues(file: string, config: WfSdkConfig | undefined): Promise<GraphIssue[]> {
  let json: object
  try {
    json = readGraphFile(file)
  } catch (thrown) {
    return [toErrorIssue({ message: getErrorMessage(thrown) })]
  }
  // Connections are in the database, which this command does not open.
  const connectionToolIds = listStrings(json).filter(isConnectionToolId)
  const issues = collectGraphIssues(
    json,
    config && {
      toolIds: [...(config.toolRegistry?.keys() ?? []), ...connectionToolIds],
      triggerKinds: Object.keys(config.triggers ?? {}),
      ...(await describeSchemas(config)),
    },
  )
  if (!config || issues.some(({ severity }) => severity === "error")) return issues

  // Also run the checks of a start: the node budget, and a model that `getModel` rejects.
  const startable = Effect.gen(function* () {
    const graph = yield* compileWithinNodeLimit(json, (yield* Limits).nodeBudget)
    yield* checkAgainstHost(graph, Manifest.empty.withTools(connectionToolIds.map((id) => ({ id }) as RemoteTool)), {
      triggerKind: graph.plan.trigger.node.config.triggerKind,
      env: process.env,
    })
  })
  const startIssues = Effect.match(startable, {
    onSuccess: () => [],
    onFailure: (error) => ("problems" in error ? error.problems : [{ message: error.message }]).map(toErrorIssue),
  })
  return [...(await Effect.runPromise(Effect.provide(startIssues, layerFromConfig(config)))), ...issues]
}
