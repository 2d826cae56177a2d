// A model and a tool that stay inside the Worker, for runs with too many calls to send over loopback.
import { fromJsonSchema } from "#internal/core"
import { scriptedModel } from "weft-sdk/eval"

/** The number of executions of each call, by idempotency key. */
export const localCalls = new Map()

/** Five steps: a turn, a call, a turn, a call, and a turn that repeats the prompt. */
export const createLocalModel = (env) =>
  scriptedModel(({ turn, prompt }) => {
    env.guard("fetch")
    return turn < 2 ? { toolCalls: [{ name: "local" }] } : prompt.find(({ role }) => role === "user").content[0].text
  })

const inputSchema = fromJsonSchema({ type: "object" }, async (value) => ({ value }))

export const createLocalTool = (env) => ({
  id: "local",
  kind: "function",
  description: "Counts its calls.",
  sideEffect: "read",
  inputSchema,
  build:
    () =>
    (_args, { idempotencyKey }) => {
      env.guard("fetch")
      localCalls.set(idempotencyKey, (localCalls.get(idempotencyKey) ?? 0) + 1)
      return "ok"
    },
})
