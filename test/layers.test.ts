import { cpSync, globSync, symlinkSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { exec, root } from "./support/cli.ts"
import { createTempDirectory } from "./support/sqlite.ts"

it("rejects an upward import, and accepts a downward one", async () => {
  const cwd = createTempDirectory()
  for (const path of [
    "package.json",
    "oxlint.config.ts",
    "scripts/layers.ts",
    ...globSync("packages/*/src", { cwd: root }),
  ])
    cpSync(join(root, path), join(cwd, path), { recursive: true })
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"))
  function lintImport(directory, specifier) {
    const path = `packages/core/src/${directory}/probe.ts`
    writeFileSync(join(cwd, path), `export type * from "${specifier}"\n`)
    return exec(process.execPath, ["node_modules/oxlint/bin/oxlint", path], { cwd })
  }
  expect(await lintImport("tools", "../durable/Durable.ts")).toMatchObject({ code: 0 })
  expect(await lintImport("durable", "../tools/call.ts")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("packages/core/src/durable may not import packages/core/src/tools"),
  })
})
