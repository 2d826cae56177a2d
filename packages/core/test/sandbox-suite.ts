import { expect, it } from "vitest"

/**
 * What every sandbox layer must do. `guard(source, overrides)` and `tool(source, argument)` run code named "mine",
 * and resolve to `{ value }` or to `{ error: { _tag, reason, message } }`.
 */
export function sandboxSuite({ guard, tool }) {
  it("evaluates a TypeScript expression over the context and the event", async () => {
    const input = { context: { total: 3 }, event: { limit: 2 } }
    expect(await guard("(context.total as number) > event.limit!;", input)).toEqual({ value: true })
    expect(await guard("context.missing // null or absent", input)).toEqual({ value: false })
  })

  it("pins a guard's Date to now", async () => {
    const readings = "[Date.now(), +new Date(), +new (new Date(0).constructor)(), Date.parse(Date())]"
    const source = `${readings}.every((time) => time === 86400000) && +new Date(5) === 5 && new Date() instanceof Date`
    expect(await guard(source, { now: 86_400_000 })).toEqual({ value: true })
  })

  it("makes a guard's random numbers a function of the seed", async () => {
    const flips = () => Promise.all(Array.from({ length: 16 }, (_, seed) => guard("Math.random() < 0.5", { seed })))
    const first = await flips()
    expect(await flips()).toEqual(first)
    expect(new Set(first.map(({ value }) => value))).toEqual(new Set([true, false]))
  })

  it("shows nothing of the host, or of an earlier call", async () => {
    const globals = `["process", "require", "setTimeout", "WebAssembly", "performance", "left"]`
    const isBare = `${globals}.every((name) => !(name in Function("return this")())) && !({}).left`
    const litter = "(globalThis.left = Object.prototype.left = true)"
    expect(await guard(litter)).toEqual({ value: true })
    expect(await guard(`${isBare} && typeof fetch === "undefined"`)).toEqual({ value: true })
    expect(await tool(`() => ${litter}`)).toEqual({ value: true })
    expect(await tool(`() => ${isBare}`)).toEqual({ value: true })
    expect(await tool(`() => import("node:fs")`)).toHaveProperty("error.reason", "threw")
  })

  it("runs a tool, and returns null for no result", async () => {
    const source =
      "function double({ n }: { n: number }): object { console.log(n); return { n: n * 2, text: 'é😀\\0' } }"
    expect(await tool(source, { n: 2 })).toEqual({ value: { n: 4, text: "é😀\0" } })
    expect(await tool("async () => {}")).toEqual({ value: null })
  })

  it("passes the host's fetch to a tool", async () => {
    const source = `async () => Promise.all(["a", "b"].map(async (body) => {
      const response = await fetch("https://shop.test/", { method: "POST", headers: { n: 1 }, body })
      return [response.ok, response.headers.get("X-Shop"), await response.json()]
    }))`
    const echo = (body) => [true, "yes", { url: "https://shop.test/", method: "POST", headers: { n: "1" }, body }]
    expect(await tool(source)).toEqual({ value: [echo("a"), echo("b")] })
  })

  it("lets a tool catch a failed fetch, and otherwise fails with the fetch's own error", async () => {
    const request = `() => fetch("https://other.test/")`
    expect(await tool(`${request}.catch((error) => error.message)`)).toEqual({ value: "that host is off limits" })
    expect(await tool(request)).toHaveProperty("error._tag", "Refused")
  })

  it("lets code use much of its memory", async () => {
    const fill = "new Uint8Array(2e7).length"
    expect(await guard(`${fill} > 0`)).toEqual({ value: true })
    const source = `async () => { await null; const size = ${fill}; await fetch("https://shop.test/"); return size }`
    expect(await tool(source)).toEqual({ value: 2e7 })
  })

  const hog = "const held = []; for (;;) held.push(new Uint8Array(1 << 20))"

  it.each([
    ["instructions", "(() => { for (;;) {} })()"],
    ["instructions", "(() => { for (;;) try { for (;;) {} } catch {} })()"],
    ["instructions", `/(a+)+$/.test("a".repeat(60) + "!")`],
    ["memory", `(() => { ${hog} })()`],
    ["memory", "(() => { let list; for (;;) list = { list } })()"],
    ["stack", "(function again() { return again() + 1 })()"],
    ["stack", `JSON.parse("[".repeat(1e5))`],
    ["syntax", "context.total >"],
    ["threw", "context.user.name"],
    ["threw", "({ context }) => false"],
  ])("fails a guard by name for %s in %s, and remains usable", async (reason, source) => {
    const [failed, neighbour] = await Promise.all([guard(source), guard("true")])
    expect(failed.error).toEqual({ _tag: "SandboxFailed", reason, message: expect.stringMatching(/^Guard "mine" /) })
    expect(neighbour).toEqual({ value: true })
  })

  it.each([
    ["instructions", "() => { for (;;) {} }"],
    ["instructions", "async () => { for (;;) try { await null } catch {} }"],
    ["memory", "() => new Promise(() => { const again = () => Promise.resolve().then(again, again); again() })"],
    ["threw", "() => { throw null }"],
    ["memory", `async () => { await fetch("https://shop.test/"); ${hog} }`],
    ["stack", "function again() { return again() + 1 }"],
    ["syntax", "async () => {"],
    ["result", `() => "x".repeat(2e6)`],
    ["result", "() => new Promise(() => {})"],
    ["threw", `() => { throw "no" }`],
    ["threw", "42"],
    ["threw", `async () => { for (;;) await fetch("https://shop.test/") }`],
  ])("fails a tool by name for %s in %s, and does not affect a concurrent tool", async (reason, source) => {
    const [failed, neighbour] = await Promise.all([
      tool(source),
      tool(`async () => (await fetch("https://shop.test/")).status`),
    ])
    expect(failed.error).toEqual({ _tag: "SandboxFailed", reason, message: expect.stringMatching(/^Tool "mine" /) })
    expect(neighbour).toEqual({ value: 201 })
  })
}
