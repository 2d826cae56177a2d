import { runInThisContext } from "node:vm"
import { expect, it } from "vitest"
import { collectEvents } from "../../../test/conformance/cases.ts"
import { getRejection, waitForOpenWaits } from "../../../test/conformance/wait.ts"
import { agent, code, graph, node, output, ref, template, tool } from "../../../test/support/graphs.ts"
import { openWeft, sqliteBackend } from "../../../test/support/sqlite.ts"

const getResult = async (nodes, triggerInput?, edges?) =>
  (await (await openWeft()).start({ graph: graph(nodes, edges), triggerInput })).result()

it.each([
  "({ prices }: { prices: number[] }) => prices.reduce((sum, price) => sum + price, 0)",
  "async function total({ prices }) {\r\n  console.log(prices)\r\n  return prices[0] + prices[1]\r\n};",
  "interface Order { prices: number[] }\nconst add = (a, b) => a + b\nexport default (order: Order) => order.prices.reduce(add)",
  "// The total.\nfunction add(a, b) { return a + b }\nfunction main({ prices }) { return prices.reduce(add) }",
  "```js\nfunction main({ prices }) { return prices[0] + prices[1] }\n```\n",
])("runs %j", async (source) => {
  expect(await getResult({ n: code(source, { prices: ref("t", "prices") }) }, { prices: [1, 2] })).toBe(3)
})

it.each([
  [
    "(input) => {\n  const a = 1\n  return input.missing.name\n}",
    /line 3.*cannot read property 'name'|cannot read property 'name'.*line 3/,
  ],
  ["() => {\n  const = 1\n}", /line 2/],
  ["({ a }: { a: number[] }) => {\n  return a.map((x: number) => {\n    return x +* 1\n  })\n}", /line 3/],
  ["const a = 1\nexport default () => {\n  throw new Error('no')\n}", /no \(line 3\)/],
  ["() => fetch('/')", /'?fetch'? is not defined/],
  ["() => ({ total: 0 / 0 })", /"total" is NaN/],
  ["() => { for (;;); }", /too long|timed out|instructions|steps/],
  ["import x from 'y'\nexport default () => x", /import/],
  ["return 1", /function/],
  ["const rows = $input.all()\nreturn rows", /line 1.*Write a function that takes the inputs/],
  ["() => ({ due: new Date('soon') })", /"due" is an invalid Date/],
  ["() => [1].map(async (n) => n)", /"0" is a Promise/],
  ["() => ({ error: new Error('no') })", /"error" is an Error/],
  ["() => new TextEncoder().encode('a')", /is a Uint8Array/],
  ["() => {\n  return new URL('a')\n}", /TypeError: Invalid URL \(line 2\)/],
  ["() => { const text = 'a'.repeat(1e6); for (;;) try { console.log(text) } catch {} }", /instructions/],
])("fails clearly for %j", async (source, message) => {
  expect((await getRejection(getResult({ n: code(source) }))).message).toMatch(message)
})

it.each([
  `[btoa("é"), atob("aGk="), [...new TextEncoder().encode("é😀")], new TextDecoder("latin1").decode(Uint8Array.of(233))]`,
  `["base64", "base64url", "hex", "latin1"].map((name) => Buffer.from("é😀>?\\0~").toString(name))`,
  `[Buffer.from("w6k_Pw", "base64url").toString(), Buffer.from("c3a9", "hex").toString("utf-8"), Buffer.byteLength("é")]`,
  `[Uint8Array.of(251, 255).toBase64({ alphabet: "base64url" }), Uint8Array.fromBase64("+/8=").toHex()]`,
  `{
    const url = new URL("../é?a=1&a=2&b=x+y#top", "https://Bücher.example:443/x/y/")
    const { searchParams } = url
    searchParams.set("a", "&")
    url.search += "&c=3"
    searchParams.append("d", 4)
    searchParams.delete("c")
    url.port = "8443"
    return [url, url.origin, url.pathname, Object.fromEntries(searchParams), searchParams.get("z"), URL.canParse("a")]
  }`,
  `[String(new URLSearchParams({ q: "a b&é" })), new URLSearchParams("?a=1&a=2").getAll("a")]`,
  `[(1234.5).toLocaleString("en-US", { style: "currency", currency: "USD" }), (0 / 0).toLocaleString("de"), 12345n.toLocaleString("de")]`,
  `[new Date(0).toLocaleString("de-DE", { dateStyle: "long", timeStyle: "short", timeZone: "Asia/Tokyo" }), new Date("x").toLocaleDateString()]`,
  `[new Intl.DateTimeFormat("fr", { month: "long", timeZone: "UTC" }).format(new Date(0)), [1000, 2000].map(Intl.NumberFormat("de").format)]`,
  `[["Z", "é", "a10", "a2"].sort((a, b) => a.localeCompare(b, "en", { numeric: true })), ["B", "a"].sort(new Intl.Collator("en").compare)]`,
  `{ const a = { list: [new Date(0)] }, b = structuredClone(a); b.list.push(b.list[0].getTime()); return [a, b] }`,
])("has the standard globals, with Node's results: %s", async (body) => {
  const expected = JSON.parse(JSON.stringify(runInThisContext(`(() => ${body})()`)))
  expect(await getResult({ n: code(`() => ${body}`) })).toEqual(expected)
})

it("formats in en-US and UTC by default", async () => {
  const source = "() => [(1234.5).toLocaleString(), new Date(0).toLocaleTimeString(undefined, { hourCycle: 'h23' })]"
  expect(await getResult({ n: code(source) })).toEqual(["1,234.5", "00:00:00"])
})

it("logs the first 100 lines of its console, also if it then fails", async () => {
  const source = "() => { console.warn('order', { id: 1 }); for (let i = 0; i < 500; i++) console.log(i); throw 1 }"
  const run = await (await openWeft()).start({ graph: graph({ n: code(source) }) })
  await getRejection(run.result())
  const logs = (await collectEvents(run)).filter(({ type }) => type === "log")
  expect([logs.length, logs[0], logs[99], logs[100]]).toMatchObject([
    101,
    { level: "warn", nodeId: "n", message: 'order {"id":1}' },
    { level: "info", message: "98" },
    { message: expect.stringContaining("first 100 lines") },
  ])
})

it("has new random numbers in a fork from it", async () => {
  const run = await (await openWeft()).start({ graph: graph({ n: code("() => Math.random()") }) })
  expect(await run.result()).not.toBe(await (await run.fork({ from: "n" })).result())
})

it("shares no state between two executions", async () => {
  const count = code("() => (globalThis.count = (globalThis.count ?? 0) + 1)")
  expect(await getResult({ a: count, b: count })).toBe(1)
})

it("keeps its time and random numbers across a restart, and differs between runs", async () => {
  const { weft, restart } = await sqliteBackend.open()
  const nodes = {
    n: code("() => [Date.now(), Math.random()]"),
    ask: node("approval", { title: "Go?" }),
    o: output(ref("n")),
  }
  const runs = [await weft.start({ graph: graph(nodes) }), await weft.start({ graph: graph(nodes) })]
  const waits = await Promise.all(runs.map((run) => waitForOpenWaits(weft, run)))
  const before = await Promise.all(runs.map(async (run) => (await run.steps()).find(({ path }) => path === "n").output))
  await restart()
  for (const [{ id }] of waits) await weft.decide(id, { approved: true })
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(before)
  expect(before[0][1]).not.toBe(before[1][1])
})

const greeting = template("Dear ${name}, $${kept} ${order}", { name: ref("t", "name"), order: ref("t", "order") })

it.each([
  ["a tool's argument", { n: tool("echo", { text: greeting }), o: output(ref("n", "text")) }],
  ["an Output", { o: output(greeting) }],
  ["a value", { n: node("passthrough", { value: greeting }) }],
  ["a code node's input", { n: code("({ text }) => text", { text: greeting }) }],
  ["another template", { o: output(template("${text}", { text: greeting })) }],
])("fills a template in %s, in one pass", async (_, nodes) => {
  expect(await getResult(nodes, { name: "${order}", order: { id: 1 } })).toBe('Dear ${order}, ${kept} {"id":1}')
})

it("rejects a template that reads a later node", async () => {
  const nodes = { a: tool("echo", { text: template("${x}", { x: ref("b") }) }), b: agent() }
  expect((await getRejection(getResult(nodes))).message).toMatch(/Node "a": config\.args\.text.*reads "b"/)
})
