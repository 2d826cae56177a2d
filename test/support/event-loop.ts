import { onTestFinished } from "vitest"

/** Counts the iterations of the event loop from now until the test ends. It keeps a core busy meanwhile. */
export function countIterations() {
  let iterationCount = 0
  const countIteration = () => {
    iterationCount++
    immediate = setImmediate(countIteration)
  }
  let immediate = setImmediate(countIteration)
  onTestFinished(() => clearImmediate(immediate))
  return () => iterationCount
}
