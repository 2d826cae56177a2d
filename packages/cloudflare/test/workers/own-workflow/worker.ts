import { WorkflowEntrypoint } from "cloudflare:workers"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { eventType, idempotencyKeyOf, tool, WorkflowAgent, WorkflowSteps } from "weft-sdk/cloudflare"
import { scriptedModel } from "weft-sdk/eval"
import { z } from "zod"

export { AgentWorkflow } from "./agent-workflow.ts"

/** Kept outside the steps, where a replay cannot hide a repeat. */
const seen = { invocations: 0, turns: 0, checks: 0, keys: [], chunks: [], isAsking: false }
const AT_ONCE = { limit: 1, delay: 1 }

const prelude = WorkflowSteps.use((steps) =>
  Effect.all({
    error: steps
      .do("check\nstock".repeat(50), () => (seen.checks++, Effect.fail({ _tag: "OutOfStock", sku: "A1" })), {
        retries: AT_ONCE,
      })
      .pipe(Effect.catchTag("OutOfStock", ({ sku }) => Effect.succeed(sku))),
    length: Effect.map(steps.do("large", Effect.succeed("é".repeat(2_500_000))), ({ length }) => length),
    slept: Effect.as(steps.sleep("nap", 1), true),
    event: Effect.map(steps.waitForEvent("event", { type: "order:paid" }), Option.getOrNull),
    silence: Effect.map(steps.waitForEvent("silence", { type: "never", timeout: "1 second" }), Option.getOrNull),
  }),
)

export class ReplayedWorkflow extends WorkflowEntrypoint {
  async run(_event, step) {
    seen.invocations++
    const before = await Effect.runPromise(
      Effect.provide(prelude, WorkflowSteps.layer(step, { bucket: this.env.BUCKET })),
    )
    const script = [
      { text: "Looking.", toolCalls: [{ name: "look" }] },
      { toolCalls: [{ name: "refund" }] },
      "Refunded.",
    ]
    const execute = (_input, options) => {
      if (seen.keys.push(idempotencyKeyOf(options)) === 1) throw new Error("Try again.")
      return "ok"
    }
    const both = tool({ inputSchema: z.object({}), execute })
    const { text } = await new WorkflowAgent({
      model: scriptedModel(({ turn }) => (seen.turns++, script[turn])),
      tools: { look: both, refund: both },
      toolPolicy: { retries: AT_ONCE },
    }).stream({
      step,
      prompt: "Refund me.",
      writable: new WritableStream({ write: (chunk) => void seen.chunks.push(chunk) }),
      async approve({ toolName }) {
        if (toolName !== "refund") return true
        const decision = step.waitForEvent("decision", { type: "decision" })
        seen.isAsking = true
        return (await decision).payload
      },
    })
    return { ...before, text }
  }
}

/** Stays in a step until its instance has been asked to pause, so that the step after it throws. */
export class PausedWorkflow extends WorkflowEntrypoint {
  async run({ payload: { pauseIn } }, step) {
    const waitForPause = async (stage) => {
      seen.stage = stage
      while (stage === pauseIn && seen.pausedIn !== stage) await scheduler.wait(10)
    }
    const program = WorkflowSteps.use((steps) =>
      steps
        .do(
          "first",
          Effect.promise(() => waitForPause("steps")),
        )
        .pipe(
          Effect.andThen(steps.do("second", Effect.succeed("Second."))),
          Effect.orElseSucceed(() => "The host's fallback."),
        ),
    )
    const second = await Effect.runPromise(Effect.provide(program, WorkflowSteps.layer(step)))
    const { text } = await new WorkflowAgent({
      model: scriptedModel([{ toolCalls: [{ name: "look" }] }, "Done."]),
      tools: { look: tool({ inputSchema: z.object({}), execute: () => waitForPause("tool") }) },
    }).stream({
      step,
      prompt: "Look.",
      async approve() {
        await step.do("notify", () => waitForPause("approve"))
        return step.do("decide", async () => true)
      },
    })
    return `${second} ${text}`
  }
}

export default {
  async fetch(request, env) {
    const { binding, id, method, type, options } = await request.json()
    if (method === "create") await env[binding].create({ id, ...options })
    const instance = await env[binding].get(id)
    if (method === "send") await instance.sendEvent({ type: eventType(type), payload: options })
    if (method === "restart") await instance.restart(options)
    if (method === "pause") await instance.pause().then(() => (seen.pausedIn = id))
    if (method === "resume") await instance.resume()
    return Response.json({ ...(await instance.status()), seen })
  },
}
