import { join } from "node:path"
import { build } from "esbuild"
import { expect, it } from "vitest"
import { exec, root } from "../../../test/support/cli.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

const SERVER = `import { defineMachine } from "weft-sdk"
import { createWeft } from "weft-sdk/node"

async function main() {
  await using weft = await createWeft({ database: ":memory:" })
  const results = []
  for (const [guard, tool] of JSON.parse(process.argv[2])) {
    const states = { a: { always: { guard: "check", actions: "work", target: "b" } }, b: { type: "final" } }
    const definition = { guards: { check: guard }, tools: { work: tool }, context: { seen: "string" } }
    const run = await weft.start({ graph: defineMachine({ ...definition, machine: { initial: "a", states } }) })
    results.push(await run.result().then(({ context }) => context.seen, ({ message }) => message))
  }
  console.log(JSON.stringify(results))
}
main()`

/** A guard, a tool, and the expected result or error. */
const CASES = [
  ["1 < 2", "(): { seen: string } => ({ seen: [typeof process, typeof require].join() })", /^undefined,undefined$/],
  ["new Date(0).getHours() === 0", "() => ({ seen: 'UTC' })", /^UTC$/],
  ["(() => { for (;;) {} })()", "() => ({})", /Guard "check" .*instruction/],
  ["true", "() => { const all = []; for (;;) all.push(new Array(1e5).fill(1)) }", /Tool "work" .*memory/],
  [`(() => { const text = "é".repeat(1e6); for (;;) text.toUpperCase() })()`, "() => ({})", /computing for 2000 ms/],
]

it.each([
  ["esm", "server.mjs"],
  ["cjs", "server.cjs"],
])("a server that is bundled as %s runs the sandbox with its limits, without node_modules", async (format, name) => {
  const cwd = createTempDirectory()
  const stdin = { contents: SERVER, resolveDir: root }
  await build({ stdin, format, outfile: join(cwd, name), bundle: true, platform: "node", logLevel: "error" })
  const sources = JSON.stringify(CASES.map(([guard, tool]) => [guard, tool]))
  const { code, stderr, json } = await exec(process.execPath, [name, sources], { cwd, env: { TZ: "Asia/Tokyo" } })
  expect([code, stderr]).toEqual([0, ""])
  expect(json()).toEqual(CASES.map(([, , expected]) => expect.stringMatching(expected)))
})
