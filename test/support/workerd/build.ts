import { rmSync } from "node:fs"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { expect } from "vitest"
import { exec, root } from "../cli.ts"

const builds = new Map()

async function runWranglerBuild(configFile, outputDirectory) {
  rmSync(outputDirectory, { recursive: true, force: true })
  const wrangler = join(root, "node_modules/wrangler/bin/wrangler.js")
  const args = [wrangler, "deploy", "--dry-run", "--config", configFile, "--outdir", outputDirectory]
  const { code, stdout, stderr } = await exec(process.execPath, args)
  expect(code, stdout + stderr).toBe(0)
  return outputDirectory
}

/**
 * Bundles the Worker of `configUrl` once per test process, and returns the directory for `prebuiltWorkerDir`. Without
 * it, the harness bundles on every start and restart.
 */
export const buildWorker = (configUrl) =>
  builds.getOrInsertComputed(fileURLToPath(configUrl), (configFile) => {
    const name = `${process.env.VITEST_POOL_ID}-${builds.size}`
    return runWranglerBuild(configFile, join(root, "node_modules/.cache/workers", name))
  })
