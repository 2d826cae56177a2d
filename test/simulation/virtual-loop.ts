import { createHash } from "node:crypto"

const realImmediate = setImmediate
/** A loop that never idles for this many tasks is a livelock, in which virtual time would take hours to pass. */
const MAX_BUSY_TASKS = 20_000

/**
 * Runs `main` with the event loop, the date and every source of randomness replaced, so that a seed always executes
 * the same way, and a minute of leases and timers takes no time. Throws after `limitMs` of virtual time.
 */
export async function runInVirtualLoop(random, limitMs, main) {
  const start = Date.UTC(2027, 0, 1)
  let now = start
  let tasks = []
  const schedule = (run, delay = 0) => {
    const task = { run, at: now + delay }
    tasks.splice(tasks.findLastIndex(({ at }) => at <= task.at) + 1, 0, task)
    return task
  }
  const cancel = (task) => void (tasks = tasks.filter((other) => other !== task))
  const hex = (digits) => Array.from({ length: digits }, () => random.below(16).toString(16)).join("")
  const restore = [
    replaceProperties(globalThis, {
      setTimeout: (run, ms) => schedule(run, Math.max(Math.ceil(ms), 1)),
      clearTimeout: cancel,
      setImmediate: (run) => schedule(run),
      clearImmediate: cancel,
    }),
    // Time passes while code runs, too, so two readings in one tick may differ.
    replaceProperties(Date, { now: () => (random.chance(0.1) ? ++now : now) }),
    replaceProperties(process.hrtime, { bigint: () => BigInt(now - start) * 1_000_000n }),
    replaceProperties(performance, { now: () => now - start }),
    replaceProperties(Math, { random: () => random.below(2 ** 30) / 2 ** 30 }),
    replaceProperties(crypto, { randomUUID: () => `${hex(8)}-0000-4000-8000-${hex(12)}` }),
    replaceProperties(crypto.subtle, { digest: async (_name, bytes) => createHash("sha256").update(bytes).digest() }),
  ]
  try {
    let outcome
    let busyTaskCount = 0
    main().then(
      (value) => (outcome = { value }),
      (error) => (outcome = { error }),
    )
    for (;;) {
      // The real loop turns once, so that every promise that can settle does.
      await new Promise(realImmediate)
      // The SQLite driver outlives a seed, and must not be left waiting for a tick that never comes.
      if (outcome && !(tasks[0]?.at <= now))
        return "error" in outcome ? await Promise.reject(outcome.error) : outcome.value
      const task = tasks.shift()
      busyTaskCount = task?.at > now ? 0 : busyTaskCount + 1
      if (!task || task.at > start + limitMs || busyTaskCount > MAX_BUSY_TASKS)
        throw new Error("A run neither ended nor waited for a reason.")
      now = Math.max(now, task.at)
      task.run()
    }
  } finally {
    for (const undo of restore) undo()
  }
}

function replaceProperties(target, properties) {
  const originals = Object.fromEntries(Object.keys(properties).map((name) => [name, target[name]]))
  Object.assign(target, properties)
  return () => Object.assign(target, originals)
}

export const sleep = (ms, value?) => new Promise((resolve) => setTimeout(() => resolve(value), ms))
