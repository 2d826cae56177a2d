import { execFileSync } from "node:child_process"
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs"
import { join } from "node:path"
import { afterAll } from "vitest"
import { root } from "./cli.ts"

/** Extracts a git revision, with the working tree's package instead of its own. */
function extractRevision(revision) {
  const archive = execFileSync("git", ["archive", revision, "--", ".", ":!package.json", ":!migrations"], {
    cwd: root,
    maxBuffer: Infinity,
  })
  // Inside the repository, so that "weft-sdk" resolves to the working tree.
  mkdirSync(join(root, ".weft"), { recursive: true })
  const directory = mkdtempSync(join(root, ".weft/revision-"))
  afterAll(() => rmSync(directory, { recursive: true }))
  execFileSync("tar", ["-xf", "-"], { cwd: directory, input: archive })
  for (const name of ["node_modules", "dist", "migrations"]) symlinkSync(join(root, name), join(directory, name))
  return directory
}

/** The directory whose docs and `examples/` are tested: the working tree, or the git revision in `DOCS_REVISION`. */
export const docsRoot = process.env.DOCS_REVISION ? extractRevision(process.env.DOCS_REVISION) : root
