import type { Durable } from "./Durable.ts"

type DurableService = Durable["Service"]

/** A `Durable` that has `overrides`, and passes every other call on to `durable`. */
export const overrideDurable = (durable: DurableService, overrides: Partial<DurableService>): DurableService => ({
  step: (key, policy, body) => durable.step(key, policy, body),
  sleep: (...args) => durable.sleep(...args),
  receive: (...args) => durable.receive(...args),
  awaitResponse: (key, request, timeoutMs) => durable.awaitResponse(key, request, timeoutMs),
  awaitReconciliation: (path) => durable.awaitReconciliation(path),
  getCorrections: (key) => durable.getCorrections?.(key),
  cancelChild: (...args) => durable.cancelChild(...args),
  getCancellation: () => durable.getCancellation(),
  requireFullReplay: () => durable.requireFullReplay(),
  abandon: (...args) => durable.abandon(...args),
  limitItems: (...args) => durable.limitItems(...args),
  saveCheckpoint: (...args) => durable.saveCheckpoint(...args),
  restoreCheckpoint: (path) => durable.restoreCheckpoint(path),
  compute: (work) => durable.compute(work),
  now: () => durable.now(),
  ...overrides,
})
