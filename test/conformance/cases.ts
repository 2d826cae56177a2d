import { expect, it } from "vitest"
import cases from "../cases/graphs.json" with { type: "json" }

/**
 * `execute({graph, triggerInput})` returns `{output}` or `{error}`, and the run's `steps` once all branches have ended.
 */
export function testGraphCases(execute) {
  it.each(cases)("$name", async ({ graph, input, expect: expected, executed }) => {
    const { output, error, steps = [] } = await execute({ graph, triggerInput: input })
    expect(error?._tag).not.toBe("InternalError")
    expect(error ? { error: true } : JSON.parse(JSON.stringify({ output }))).toEqual(expected)
    const topLevel = steps.filter((step) => !step.parentNodeId).map((step) => step.nodeId)
    expect(topLevel.toSorted()).toEqual(executed ?? topLevel.toSorted())
  })
}

/** Waits until all branches of a stored run have ended, and returns its whole timeline. */
export const collectEvents = (run) => Array.fromAsync(run.events())

/** `execute` for a durable backend. */
export async function executeStored(weft, request) {
  const run = await weft.start(request).catch((error) => ({ error }))
  if (run.error) return run
  const outcome = await run.result().then(
    (output) => ({ output }),
    (error) => ({ error }),
  )
  await collectEvents(run)
  return { ...outcome, steps: await run.steps() }
}
