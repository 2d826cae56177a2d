// Utilities for the scripts in features/.
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { median } from "./engines.mjs"

const tempDirectories = []
process.on("exit", () => tempDirectories.forEach((directory) => rmSync(directory, { recursive: true, force: true })))

/** The path of a database that is deleted when the process ends. */
export function createTempDatabase() {
  const directory = mkdtempSync(join(tmpdir(), "weft-bench-"))
  tempDirectories.push(directory)
  return join(directory, "weft.db")
}

export async function measureMs(work) {
  const start = performance.now()
  await work()
  return performance.now() - start
}

/** Repeats `work` for at least half a second. */
export async function measureMedianMs(work, minSamples = 2) {
  const samples = []
  while (samples.length < minSamples || samples.reduce((a, b) => a + b) < 500) samples.push(await measureMs(work))
  return median(samples)
}

export function expectEqual(actual, expected) {
  if (actual !== expected) throw new Error(`wrong result: ${JSON.stringify(actual)}, expected ${expected}`)
}
