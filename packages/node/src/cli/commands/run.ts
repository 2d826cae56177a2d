import { existsSync } from "node:fs"
import type { StartOptions } from "weft-sdk/storage"
import { executeRun } from "../shared/foreground-run.ts"
import { defineCommand, type FlagValues, parseNumberFlag, UsageError } from "../shared/command.ts"
import { readGraphFile } from "../shared/graph-file.ts"
import { parseJsonArgument } from "../shared/json-file.ts"

const flags = {
  input: { value: "json|@file", help: "The trigger's input" },
  var: { value: "name=value", multiple: true, help: "A prompt variable; may be repeated" },
  key: { value: "text", help: "An idempotency key: a second start with it returns the first run" },
  thread: { value: "id", help: "The conversation that the run belongs to" },
  "max-tokens": { value: "n", help: "A cap on the tokens of the run and its children" },
  "max-cost": { value: "usd", help: "A cap on their cost" },
  simulate: { help: "Simulate every tool call" },
} as const

function parseStartOptions(flagValues: FlagValues<typeof flags>): StartOptions {
  const variables = (flagValues.var ?? []).map((pair) => {
    const separatorIndex = pair.indexOf("=")
    if (separatorIndex < 1) throw new UsageError(`--var must be name=value, not "${pair}".`)
    return [pair.slice(0, separatorIndex), pair.slice(separatorIndex + 1)]
  })
  const budget = {
    maxTokens: parseNumberFlag("max-tokens", flagValues["max-tokens"]),
    maxCostUsd: parseNumberFlag("max-cost", flagValues["max-cost"]),
  }
  return {
    triggerInput: parseJsonArgument("--input", flagValues.input),
    promptVariables: Object.fromEntries(variables),
    idempotencyKey: flagValues.key,
    threadId: flagValues.thread,
    simulate: flagValues.simulate,
    budget: (budget.maxTokens ?? budget.maxCostUsd) === undefined ? undefined : budget,
  }
}

export const run = defineCommand({
  args: "<graph.json|slug>",
  flags,
  run([target = ""], flagValues) {
    const isFile = /[./\\]/.test(target) || target === "-" || existsSync(target)
    const request = {
      ...(isFile ? { graph: readGraphFile(target), label: target } : { workflow: target }),
      ...parseStartOptions(flagValues),
    }
    return executeRun(flagValues, (weft) => weft.start(request))
  },
})

export const emit = defineCommand({
  args: "<trigger-kind>",
  flags,
  run([kind = ""], flagValues) {
    const { triggerInput, ...options } = parseStartOptions(flagValues)
    return executeRun(flagValues, (weft) => weft.emit(kind, triggerInput, options))
  },
})
