import * as Effect from "effect/Effect"
import {
  ApprovalNeeded,
  type Attempt,
  type ChildRunRequest,
  isReadOnly,
  overrideDurable,
  type StepBody,
} from "#internal/core"
import { Durable, NodeError, type RunContext, ToolDeniedError, ToolRegistry } from "weft-sdk/engine"
import type { EvalRow } from "./format.ts"

/** The context of a row's run, which its descendants inherit. */
export type UnattendedContext = RunContext & {
  readonly approvals?: "approve" | "deny"
  readonly responses?: Pick<EvalRow["tools"], "decisions" | "messages"> | undefined
  /** What precedes the keys of this run's steps in `responses`. */
  readonly stepPrefix?: string
}

/** A model may make the same call in another turn, and a loop may have other items. */
const removeIndexes = (key: string) => key.replaceAll(/(?<=[/:])\d+(?=\/|$)/g, "")

const isWaitNode = (key: string) => key.endsWith("/wait")
const isLoopDelay = (key: string) => /\/delay:\d+$/.test(key)

/** Runs a program whose approvals are decided in advance, and whose wait nodes and loop delays take no time. */
export const withAutomaticApprovals = Effect.fnUntraced(function* <A, R>(
  program: Effect.Effect<A, never, R>,
  { approvals, liveReads, responses, stepPrefix = "" }: UnattendedContext,
) {
  const [durable, tools] = [yield* Durable, yield* ToolRegistry]
  const correctionsByKey = new Map<string, Attempt["corrections"]>()
  const messagesByStep = Map.groupBy(responses?.messages ?? [], ({ step }) => step)

  /** The decision at this very step, or else the first at the same node, or else the row's default. */
  function decide(key: string, toolId?: string) {
    const step = stepPrefix + key
    const candidates = responses?.decisions?.filter((decision) => (decision.toolId ?? toolId) === toolId) ?? []
    const {
      approved = approvals === "approve",
      note,
      corrections,
    } = candidates.find((decision) => decision.step === step) ??
    candidates.find((decision) => removeIndexes(decision.step) === removeIndexes(step)) ??
    {}
    return { approved, note, corrections }
  }

  const decided =
    <B>(key: string, body: StepBody<B>): StepBody<B> =>
    (attempt) =>
      Effect.catch(body(attempt), (error) => {
        if (!(error instanceof ApprovalNeeded)) return Effect.fail(error)
        const tool = tools.get(error.request.toolId ?? "")
        // Only a simulated call may go ahead without an approver.
        const isReal = liveReads && (!tool || isReadOnly(tool))
        const { approved, note, corrections } = decide(key, error.request.toolId)
        const message = `The call was denied${note && !approved ? `: ${note}` : "."}`
        if (!approved || isReal) return Effect.fail(new ToolDeniedError({ message }))
        const { number, signal } = attempt
        // Nobody has seen the arguments, so the approval applies to any.
        const request = { ...error.request, arguments: undefined }
        if (corrections) correctionsByKey.set(key, corrections)
        return body({
          number,
          signal,
          approved: request,
          corrections,
          recordCallIntent: (call) => attempt.recordCallIntent(call),
          confirmLease: () => attempt.confirmLease(),
        } satisfies Attempt)
      })

  return yield* Effect.provideService(
    program,
    Durable,
    overrideDurable(durable, {
      step: (key, policy, body) => durable.step(key, policy, decided(key, body)),
      awaitResponse: <B>(...[key, request, timeoutMs]: Parameters<typeof durable.awaitResponse>) => {
        if (request.kind === "approval") return Effect.succeed(decide(key) as B)
        if (request.kind !== "child" || !responses) return durable.awaitResponse<B>(key, request, timeoutMs)
        const child = request as ChildRunRequest
        const context = { ...child.context, stepPrefix: `${stepPrefix}${key}/` }
        return durable.awaitResponse<B>(key, { ...child, context } as ChildRunRequest, timeoutMs)
      },
      getCorrections: (key) => correctionsByKey.get(key),
      sleep: (key, duration) => (isWaitNode(key) || isLoopDelay(key) ? Effect.void : durable.sleep(key, duration)),
      receive(key, options) {
        const recorded = messagesByStep.get(stepPrefix + key) ?? []
        const received = recorded.flatMap(({ channel, payload }) =>
          channel !== undefined && options.channels.includes(channel) ? [{ channel, payload }] : [],
        )
        if (received.length > 0 || (recorded.length > 0 && options.timeoutMs !== undefined))
          return Effect.succeed(received)
        if (!isWaitNode(key)) return durable.receive(key, options)
        if (options.timeoutMs !== undefined) return Effect.succeed([])
        return Effect.fail(
          new NodeError({
            message: `Wait "${key}" needs a message, which an eval cannot send. Set timeoutMs on the wait node, or add it to tools.messages.`,
          }),
        )
      },
    }),
  )
})
