import { describe, expect, it } from "vitest"
import { methods } from "weft-sdk/server"
import { testAccess } from "./access.ts"
import { testBulkJobs } from "./bulk-jobs.ts"
import { calledMethods } from "./client.ts"
import { testDefinitions } from "./definitions.ts"
import { testEvals } from "./evals.ts"
import { testRequestIds } from "./requests.ts"
import { testRuns } from "./runs.ts"

/** The real client against the real handler, over HTTP. `getUrl("a")` and `getUrl("b")` are two empty workspaces. */
export function testRpcRoute(getUrl) {
  describe("definitions", () => {
    testDefinitions(getUrl)
  })
  describe("access", () => {
    testAccess(getUrl)
  })
  describe("runs", () => {
    testRuns(getUrl)
    testRequestIds(getUrl)
    testBulkJobs(getUrl)
  })
  describe("evals", () => {
    testEvals(getUrl)
  })
  it("has had a result from every method", () => {
    expect(Object.keys(methods).filter((name) => !calledMethods.has(name))).toEqual([])
  })
}
