import { spawnSync } from "node:child_process"
import { join } from "node:path"
import { expect, it } from "vitest"

const root = join(import.meta.dirname, "../../..")

it("infers types along a chain, rejects each mismatch, and compiles the examples", () => {
  const args = ["-p", "packages/core/test/code-types", "--listFiles"]
  const { stdout } = spawnSync(join(root, "node_modules/.bin/tsc"), args, { cwd: root, encoding: "utf8" })
  expect(stdout).toContain("code-types/inference.ts")
  // The packages' own sources are checked by the build, each under its own settings.
  expect(stdout.split("\n").filter((line) => /error TS/.test(line) && !/^packages\/\w+\/src/.test(line))).toEqual([])
})
