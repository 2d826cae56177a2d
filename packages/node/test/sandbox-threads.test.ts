import { execFile } from "node:child_process"
import { promisify } from "node:util"
import * as Effect from "effect/Effect"
import { afterAll, describe, expect, it, onTestFinished, vi } from "vitest"
import { sandboxSubject } from "../../core/test/sandbox-subject.ts"
import { sandboxSuite } from "../../core/test/sandbox-suite.ts"
import { threadSandboxLayer } from "../src/sandbox/layer.ts"

/** Hours of work in very few instructions, because the time is spent inside a built-in. */
const slowBuiltIn = `(() => { const text = "é".repeat(1e6); for (;;) text.toUpperCase() })()`

function createSandbox(options) {
  const sandbox = sandboxSubject(threadSandboxLayer(options))
  onTestFinished(sandbox.close)
  return sandbox
}

describe("the sandbox on threads", () => {
  const shared = sandboxSubject(threadSandboxLayer({ limits: { toolInstructions: 5_000_000 }, guardComputeMs: 30_000 }))
  afterAll(shared.close)
  sandboxSuite(shared)

  it("uses UTC, whatever the server's time zone", async () => {
    vi.stubEnv("TZ", "Asia/Tokyo")
    onTestFinished(() => void vi.unstubAllEnvs())
    expect(new Date(0).getHours()).toBe(9)
    const { tool } = createSandbox()
    expect(await tool(`() => [new Date(0).getHours(), +new Date(1970, 0, 1), Date.parse("1970-01-01T00:00")]`)).toEqual(
      {
        value: [0, 0, 0],
      },
    )
  })

  it("stops code that the instruction limit cannot, and replaces its thread", async () => {
    const { guard, tool } = createSandbox({ guardComputeMs: 1000, toolComputeMs: 1000, maxThreads: 1 })
    const [stoppedGuard, stoppedTool, queued] = await Promise.all([
      guard(slowBuiltIn),
      tool(`() => ${slowBuiltIn}`),
      guard("true"),
    ])
    expect(stoppedGuard.error.message).toBe(`Guard "mine" was stopped after computing for 1000 ms.`)
    expect(stoppedTool.error.reason).toBe("time")
    expect(queued).toEqual({ value: true })
  })

  it("serves other runs while runaway code is still running", async () => {
    const { guard, tool } = createSandbox({ guardComputeMs: 3_600_000, toolComputeMs: 3_600_000 })
    const runaways = Promise.race([guard(slowBuiltIn), tool(`() => ${slowBuiltIn}`)]).catch(() => "closed")
    const others = Promise.all([guard("true"), tool("() => 1")])
    expect(await Promise.race([runaways, others])).toEqual([{ value: true }, { value: 1 }])
  })

  it("frees the thread and ends the request of a tool that is interrupted", async () => {
    const { tool } = createSandbox({ maxThreads: 1 })
    const caller = new AbortController()
    const ended = Promise.withResolvers()
    const fetch = () =>
      Effect.sync(() => caller.abort()).pipe(
        Effect.andThen(Effect.never),
        Effect.onInterrupt(() => Effect.sync(() => ended.resolve("interrupted"))),
      )
    await expect(tool(`() => fetch("https://shop.test/")`, null, { fetch, signal: caller.signal })).rejects.toThrow(
      /interrupt/i,
    )
    expect(await ended.promise).toBe("interrupted")
    expect(await tool("() => 1")).toEqual({ value: 1 })
  })

  it.each([
    ["source", "../src/sandbox/layer.ts", ["--conditions=weft-source"]],
    ["the build", "../../../dist/node/sandbox/layer.js", []],
  ])("runs from %s, and lets the process exit without being closed", async (_, layer, flags) => {
    const script = `
      import { threadSandboxLayer } from "${new URL(layer, import.meta.url).href}"
      import { sandboxSubject } from "${new URL("../../core/test/sandbox-subject.ts", import.meta.url).href}"
      const { guard, tool } = sandboxSubject(threadSandboxLayer())
      console.log(JSON.stringify([await guard("true"), await guard("false"), await tool("() => 1")]))
      process.on("exit", () => console.log("exited"))
      setTimeout(() => console.log("still running"), 10_000).unref()`
    const { stdout } = await promisify(execFile)(process.execPath, [...flags, "--input-type=module", "-e", script])
    expect(stdout).toBe(`[{"value":true},{"value":false},{"value":1}]\nexited\n`)
  })
})
