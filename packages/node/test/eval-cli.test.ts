import { readFileSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { bin, exec, root } from "../../../test/support/cli.ts"
import { createTempDirectory } from "../../../test/support/sqlite.ts"

const desk = join(root, "examples/support-desk")

it("passes the support desk, and fails a broken one with the regression first", async () => {
  const directory = createTempDirectory()
  const [broken, xml, ledger] = ["broken.json", "out/junit.xml", "refunds"].map((name) => join(directory, name))
  const weft = (...args) =>
    exec(process.execPath, [bin, "eval", ...args, "--db", join(directory, "weft.db")], {
      cwd: desk,
      env: { REFUND_LEDGER: ledger },
    })

  const good = await weft(
    "evals/tickets.json",
    "--rows",
    "evals/more-tickets.csv",
    "--graph",
    "support-desk.json",
    "--json",
  )
  expect([good.code, good.json().run]).toMatchObject([0, { total: 8, passed: 8 }])
  expect(good.stderr).toContain("] 8/8, 0 failed")

  const graph = readFileSync(join(desk, "support-desk.json"), "utf8")
  writeFileSync(broken, graph.replace(`"literal", "value": "delivery"`, `"literal", "value": "shipping"`))
  const bad = await weft("tickets", "--graph", broken, "--junit", xml, "--threshold", "90%")
  expect([bad.code, bad.stderr]).toEqual([
    1,
    expect.stringContaining("Failed: 6 of 8 (75%), and the threshold is 90%."),
  ])
  expect(bad.stdout.split("\n")[1]).toMatch(/^REGRESSED +A late parcel is tracked .*"track_shipment" was not called/)
  expect(readFileSync(xml, "utf8")).toContain(`<testsuite name="Support tickets" tests="8" failures="2" errors="0">`)
  expect(() => readFileSync(ledger)).toThrow("ENOENT")
})

it("evaluates a workflow in code that is registered only as another's child", async () => {
  const cwd = createTempDirectory()
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"))
  writeFileSync(
    join(cwd, "weft.config.mjs"),
    `import { step, workflow } from "weft-sdk"
    import { z } from "zod"
    const schemas = { input: z.unknown(), output: z.unknown() }
    const child = workflow({ id: "child", ...schemas }).then(step({ id: "s", ...schemas, execute: () => 1 })).commit()
    export const definitions = [workflow({ id: "parent", ...schemas }).then(child).commit()]
    export default { getModel() {}, listModels: () => [], listProviders: () => [], buildRunDeps() {}, triggers: {}, toolRegistry: new Map() }`,
  )
  const set = {
    kind: "eval",
    slug: "set",
    name: "Set",
    targetKind: "workflow",
    target: "child",
    rows: [{ name: "Row", checks: { op: "and", checks: [{ type: "node_visited", nodeId: "s", visited: true }] } }],
  }
  writeFileSync(join(cwd, "set.json"), JSON.stringify(set))
  const result = await exec(process.execPath, [bin, "eval", "set.json", "--json"], { cwd })
  expect([result.code, result.json().run], result.stderr).toMatchObject([0, { total: 1, passed: 1 }])
})
