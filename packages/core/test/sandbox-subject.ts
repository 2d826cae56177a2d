import * as Effect from "effect/Effect"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { Sandbox } from "#internal/core"

/** A fetch for tools under test: it echoes the request, and rejects any host but one. */
function echo(request) {
  return request.url.startsWith("https://shop.test/")
    ? Effect.succeed({ url: request.url, status: 201, headers: { "x-shop": "yes" }, body: JSON.stringify(request) })
    : Effect.fail({ _tag: "Refused", message: "that host is off limits" })
}

/** A sandbox layer as the promises that `sandboxSuite` takes. It has no test framework in it, so workerd can run it. */
export function sandboxSubject(layer) {
  const runtime = ManagedRuntime.make(layer)
  const outcome = Effect.match({
    onSuccess: (value) => ({ value }),
    onFailure: ({ _tag, reason, message }) => ({ error: { _tag, reason, message } }),
  })
  const run = (use, options) => runtime.runPromise(outcome(Sandbox.use(use)), options)
  return {
    guard: (source, overrides) =>
      run((sandbox) =>
        sandbox.evaluateGuard({ name: "mine", source, context: {}, event: {}, now: 0, seed: 0, ...overrides }),
      ),
    tool: (source, argument, { fetch = echo, signal } = {}) =>
      run((sandbox) => sandbox.runTool({ name: "mine", source, args: [argument], fetch }), { signal }),
    close: () => runtime.dispose(),
  }
}
