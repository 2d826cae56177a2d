import * as Effect from "effect/Effect"
import { callMachineTool, Egress, loadStatechart, Sandbox } from "#internal/core"
import { sandboxSubject } from "../../../../core/test/sandbox-subject.ts"
import { workerdSandboxLayer } from "../../../src/runtime/sandbox.ts"

const layer = workerdSandboxLayer({ toolInstructions: 5_000_000 })

const startMachine = Effect.fnUntraced(function* (definition) {
  const sandbox = yield* Sandbox
  const chart = yield* loadStatechart(definition)
  const { next } = yield* chart.start(null, {
    guard: (guard) => sandbox.evaluateGuard({ ...guard, now: 0, seed: 0 }),
    action: (call) => callMachineTool(definition, call, call.key),
  })
  return next
})

const methods = {
  ...sandboxSubject(layer),
  machine: (definition, egress) =>
    Effect.runPromise(Effect.provide(startMachine(definition), [layer, Egress.layer(egress)])),
}

export default {
  async fetch(request) {
    const [method, ...args] = await request.json()
    return Response.json(await methods[method](...args))
  },
}
