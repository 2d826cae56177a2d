// Measures how long some work blocks the event loop.
import { Session } from "node:inspector/promises"
import { basename } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"

const PROFILE_ROW_COUNT = 12

function readClocks() {
  const { user, system } = process.threadCpuUsage()
  return { cpuMs: (user + system) / 1000, wallMs: Number(process.hrtime.bigint()) / 1e6 }
}

/**
 * Runs `work`, and returns its duration and the longest interval between two event loop iterations. Wall time includes
 * syncs and the time that other processes had the core. The main thread's CPU time includes neither.
 */
export async function measureBlocks(work) {
  await sleep(1)
  const start = readClocks()
  const result = { blockCpuMs: 0, blockWallMs: 0 }
  let previous = start
  function recordIteration() {
    const now = readClocks()
    result.blockWallMs = Math.max(result.blockWallMs, now.wallMs - previous.wallMs)
    if (now.cpuMs - previous.cpuMs > result.blockCpuMs)
      Object.assign(result, { blockCpuMs: now.cpuMs - previous.cpuMs, blockRange: [previous.wallMs, now.wallMs] })
    previous = now
  }
  const timer = setInterval(recordIteration, 1)
  try {
    await work()
  } finally {
    clearInterval(timer)
  }
  recordIteration()
  return { ...result, durationMs: previous.wallMs - start.wallMs }
}

/** `measureBlocks` under the CPU profiler. `profile` has the stacks that took most of the longest block, or of all `work`. */
export async function profileBlocks(work, scope) {
  const session = new Session()
  session.connect()
  await session.post("Profiler.enable")
  await session.post("Profiler.start")
  const result = await measureBlocks(work)
  const { profile } = await session.post("Profiler.stop")
  session.disconnect()
  return { ...result, profile: formatProfile(profile, scope === "block" ? result.blockRange : [0, Infinity]) }
}

function formatProfile({ nodes, samples, timeDeltas, startTime }, [fromMs, toMs]) {
  const byId = new Map(nodes.map((node) => [node.id, node]))
  const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((id) => [id, node])))
  function formatStack(id) {
    const names = []
    for (let node = byId.get(id); node && names.length < 4; node = parents.get(node.id)) {
      const { functionName, url, lineNumber } = node.callFrame
      names.push(functionName || `${basename(url)}:${lineNumber + 1}`)
    }
    return names.join(" < ")
  }
  const totals = new Map()
  let timeMs = startTime / 1000
  for (const [index, id] of samples.entries()) {
    const deltaMs = timeDeltas[index] / 1000
    timeMs += deltaMs
    if (timeMs < fromMs || timeMs > toMs) continue
    const stack = formatStack(id)
    totals.set(stack, (totals.get(stack) ?? 0) + deltaMs)
  }
  return [...totals]
    .toSorted((a, b) => b[1] - a[1])
    .slice(0, PROFILE_ROW_COUNT)
    .map(([stack, ms]) => `${ms.toFixed(0).padStart(10)} ms  ${stack}`)
    .join("\n")
}
