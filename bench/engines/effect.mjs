// Floor: an Effect 4 loop over async bodies, optionally with a span per node (default tracer, no exporter).
import * as Effect from "effect/Effect"

export function open({ span, stack = true }) {
  const options = stack ? undefined : { captureStackTrace: false }
  const runNode = (body, v) => {
    const effect = Effect.promise(() => body(v))
    return span ? Effect.withSpan(effect, "node", undefined, options) : effect
  }
  const runChain = (bodies, v) =>
    Effect.gen(function* () {
      for (const body of bodies) v = yield* runNode(body, v)
      return v
    })
  const sumResults = (xs, f) =>
    Effect.runPromise(
      Effect.map(Effect.forEach(xs, f, { concurrency: "unbounded" }), (vs) => vs.reduce((a, v) => a + v.n, 0)),
    )
  return {
    chain(n, body) {
      const bodies = Array(n).fill(body)
      return (v) => Effect.runPromise(runChain(bodies, v))
    },
    fanout(n, body) {
      const bodies = Array(n).fill(body)
      return (v) => sumResults(bodies, (b) => runNode(b, v))
    },
    foreach: (_n, body, concurrency) => (items) =>
      Effect.runPromise(Effect.forEach(items, (v) => runNode(body, v), { concurrency })),
    branches: (rows) => (v) => sumResults(rows, (row) => runChain(row, v)),
  }
}
