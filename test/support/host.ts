import { setTimeout as sleep } from "node:timers/promises"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"

const BASIC_TOOLS = {
  echo: (args) => args,
  add: ({ a, b }) => ({ sum: a + b }),
  sleep: ({ ms, value }) => sleep(ms, { value }),
  fail({ message }) {
    throw new Error(message)
  },
}

/**
 * Creates a host config. A tool is a function or `{run, ...settings}`, and accepts any object. `model` is the script
 * for every model id. Other properties are copied into the config.
 */
export function createTestConfig({ tools = {}, model = "Hello", ...rest } = {}) {
  const createToolEntry = (id, tool, defaults = {}) => {
    const { run, ...settings } = typeof tool === "function" ? { run: tool } : tool
    return [id, { id, description: id, kind: "function", build: () => run, ...defaults, ...settings }]
  }
  const scripted = scriptedModel(model)
  return {
    getModel: () => scripted,
    listModels: () => [],
    listProviders: () => [],
    buildRunDeps: () => ({}),
    triggers: { go: { description: "", inputSchema: z.looseObject({}) } },
    toolRegistry: new Map([
      ...Object.entries(BASIC_TOOLS).map(([id, tool]) => createToolEntry(id, tool)),
      ...Object.entries(tools).map(([id, tool]) => createToolEntry(id, tool, { inputSchema: z.looseObject({}) })),
    ]),
    ...rest,
  }
}

/** A tool that records each call outside the journal, where the engine cannot hide a repeat. */
export function createRecordingTool(run = (args, _call) => args, settings = {}) {
  const calls = []
  const tool = {
    ...settings,
    run(args, call) {
      calls.push({ args, key: call.idempotencyKey })
      return run(args, call)
    },
  }
  return Object.defineProperty(tool, "calls", { value: calls })
}

export const IDEMPOTENT = { recovery: "idempotent-write" }

/** Blocks callers of `pass()` until `open()` is called. `reached` resolves on the first call of `pass()`. */
export function createGate() {
  const [arrival, opening] = [Promise.withResolvers(), Promise.withResolvers()]
  const pass = () => {
    arrival.resolve()
    return opening.promise
  }
  return { pass, reached: arrival.promise, open: opening.resolve }
}

export const hangForever = () => new Promise(() => {})
