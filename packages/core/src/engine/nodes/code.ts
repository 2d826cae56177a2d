import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { REPEATABLE_CALL, resolvePolicy } from "../../durable/policy.ts"
import { type Outputs, resolveBindings } from "../../graph/bindings.ts"
import type { NodeConfig } from "../../graph/schema.ts"
import type { SandboxLog } from "../../services/sandbox/job.ts"
import type { SandboxFailed } from "../../services/sandbox/sandbox.ts"
import { HostError, NodeError } from "../../values/errors.ts"
import { logForNode } from "../driver/GraphExecutor.ts"
import type { NodeRunner } from "../driver/NodeRunners.ts"

/** The resolved `inputs`, or the node's input if it has none. */
export const resolveCodeArgument = ({ inputs }: NodeConfig<"code">, input: unknown, outputs: Outputs) =>
  Object.keys(inputs).length > 0 ? resolveBindings(inputs, outputs) : input

/** The result is stored, so a replay does not run the code again. An attempt that is repeated sees the same time and seed. */
export const runCode: NodeRunner<"code"> = ({ run, node, input, outputs, step }) => {
  const bound = resolveCodeArgument(node.config, input, outputs)
  step.meta = { args: bound }
  // Code that is pasted from a chat may still have its Markdown fence. Its line numbers stay.
  const source = node.config.code.replace(/^(\s*)```\w*(.*)```\s*$/s, "$1$2")
  const now = run.durable.now()
  const body = Effect.gen(function* () {
    const argument = run.blobs.needsExpanding(bound) ? yield* run.blobs.expand(bound, yield* run.getSession()) : bound
    const seed = yield* Random.withSeed(Random.nextIntBetween(0, 2 ** 31), yield* run.getIdempotencyKey(step.path))
    const onLog = ({ level, message }: SandboxLog) => logForNode({ run, step }, level, message)
    return yield* Effect.mapError(run.sandbox.runCode({ source, argument, now, seed, onLog }), toNodeError)
  })
  const policy = resolvePolicy(REPEATABLE_CALL, node.execution, run.context.executionOverride)
  return Effect.map(
    run.durable.step(step.path, policy, () => body),
    (output) => ({ output }),
  )
}

/** For the names that code from another environment expects. */
const ADVICE_BY_ERROR = [
  [
    /'(items?|inputs?|inputData|module|\$\w*)' is not defined/,
    "Write a function that takes the inputs as its parameter, such as ({ items }) => items.length.",
  ],
  [/'(fetch|axios|XMLHttpRequest)' is not defined/, "Code has no network. Use an http node."],
  [/'set(Timeout|Interval)' is not defined/, "Code has no timers. Use a wait node."],
  [/'(require|process|crypto|Temporal)' is not defined/, "Code has no modules, process, crypto or Temporal."],
  [/^config\.code (returned more than|ran out of memory)/, "For a long list, use an iteration or a transform node."],
] as const

const addAdvice = (message: string) =>
  [message, ...(ADVICE_BY_ERROR.find(([pattern]) => pattern.test(message))?.slice(1) ?? [])].join(" ")

/** Only a crash of the sandbox is retried. The code itself would fail in the same way again. */
const toNodeError = ({ reason, message }: SandboxFailed) =>
  reason === "crashed" ? HostError.from("The sandbox", message) : new NodeError({ message: addAdvice(message) })
