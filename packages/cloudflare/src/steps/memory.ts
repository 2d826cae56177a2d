import { eventType, type PlatformStep } from "./platform.ts"

/** A Workflow instance in memory. Each call of the result is an invocation, which replays the earlier ones' steps. */
export function createMemorySteps(events: Readonly<Record<string, readonly unknown[]>> = {}): () => PlatformStep {
  const unread = new Map(Object.entries(events).map(([type, payloads]) => [eventType(type), [...payloads]]))
  const outcomes = new Map<string, Promise<unknown>>()
  return () => {
    const useCounts = new Map<string, number>()
    function memoizeStep<A>(name: string, work: () => Promise<A>): Promise<A> {
      useCounts.set(name, (useCounts.get(name) ?? 0) + 1)
      const key = `${useCounts.get(name)} ${name}`
      return outcomes.getOrInsertComputed(key, work) as Promise<A>
    }
    return {
      do(name, { retries }, body) {
        const tryFrom = (attempt: number): Promise<string> =>
          attempt > (retries?.limit ?? 0) ? body({ attempt }) : body({ attempt }).catch(() => tryFrom(attempt + 1))
        return memoizeStep(name, () => tryFrom(1))
      },
      sleep: async () => {},
      waitForEvent: (name, { type }) =>
        memoizeStep(name, async () => {
          if (!unread.get(type)?.length) throw new Error(`The wait for the event "${type}" timed out.`)
          return { payload: unread.get(type)!.shift() }
        }),
    }
  }
}
