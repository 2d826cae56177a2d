// Worker threads load this module by itself, so neither it nor its imports depend on Effect.
import * as releaseSync from "@jitl/quickjs-wasmfile-release-sync"
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from "quickjs-emscripten-core"
import { Guest, GuestFailure, type Instance, toOutcome } from "./guest.ts"
import { buildCodeHarness, GUARD_HARNESS, TOOL_HARNESS } from "./harness.ts"
import { callHostFunction } from "./host-functions.ts"
import type { SandboxFetch, SandboxJob, SandboxLimits, SandboxLog, SandboxOutcome, SandboxRunner } from "./job.ts"
import { getWebGlobals } from "./web-globals.ts"

const pageBytes = 64 * 1024
/** The least memory that the QuickJS build accepts. */
const initialPages = 256
const maxLogCount = 100
const maxLogLength = 2000

/**
 * Runs jobs in QuickJS on the calling thread, all under the same memory limit.
 * `wasmModule` is needed where WebAssembly cannot be compiled at run time.
 */
export function createInterpreter(wasmModule?: WebAssembly.Module): SandboxRunner {
  async function instantiate({ limits }: SandboxJob): Promise<Instance> {
    // QuickJS's own memory limit does not bound the total. The size of its WebAssembly memory does.
    const maximum = Math.max(initialPages, Math.ceil(limits.memoryBytes / pageBytes))
    const wasmMemory = new WebAssembly.Memory({ initial: initialPages, maximum })
    // The package's types describe its CommonJS build, in which the default export is nested.
    const variant = releaseSync.default as unknown as QuickJSSyncVariant
    const quickjs = await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmModule, wasmMemory }))
    return { quickjs, memory: wasmMemory }
  }

  // Guards and code nodes never overlap, so they can share an instance. Tools do, and one must not use up another's memory.
  let sharedInstance: Promise<Instance> | undefined

  async function runSynchronously(job: SandboxJob): Promise<SandboxOutcome> {
    const loading = (sharedInstance ??= instantiate(job))
    const logs: SandboxLog[] = []
    const withLogs = (outcome: SandboxOutcome) => (logs.length > 0 ? { ...outcome, logs } : outcome)
    try {
      const instance = await loading
      // A job that was ahead in the queue may have corrupted it.
      if (loading !== sharedInstance) return runSynchronously(job)
      const guest = new Guest(instance, job)
      const json = job.kind === "guard" ? guest.vm.getString(guest.run(GUARD_HARNESS)) : runCode(guest, job, logs)
      guest.dispose()
      return withLogs({ ok: true, json })
    } catch (error) {
      // A fault can leave the instance corrupt, so it is dropped whole rather than cleaned up.
      if (loading === sharedInstance) sharedInstance = undefined
      return withLogs(toOutcome(error))
    }
  }

  return (job, fetch, signal) =>
    job.kind !== "tool"
      ? runSynchronously(job)
      : instantiate(job)
          .then((instance) => runTool(new Guest(instance, job), job, fetch, signal))
          .catch(toOutcome)
}

function readBoundedString({ vm }: Guest, handle: QuickJSHandle, limits: SandboxLimits): string | undefined {
  const text = vm.getString(handle)
  return new TextEncoder().encode(text).byteLength <= limits.resultBytes ? text : undefined
}

/** Runs the guest's pending callbacks, and returns the JSON that `promise` has resolved to, if it has. */
function readResult(guest: Guest, promise: QuickJSHandle, limits: SandboxLimits): string | undefined {
  guest.drain()
  const state = guest.vm.getPromiseState(promise)
  if (state.type === "rejected") throw guest.failure(state.error)
  if (state.type === "pending") return undefined
  const json = state.value.consume((handle) => readBoundedString(guest, handle, limits))
  if (json === undefined) throw new GuestFailure("result", `returned more than ${limits.resultBytes} bytes`)
  return json
}

function createHostFunctions(guest: Guest, logs: SandboxLog[]): QuickJSHandle[] {
  const writeLog = guest.createFunction("writeLog", (level, text) => {
    if (logs.length < maxLogCount)
      logs.push({ level: level as SandboxLog["level"], message: text.slice(0, maxLogLength).toWellFormed() })
    else logs[maxLogCount] = { level: "warn", message: `Only the first ${maxLogCount} lines of the console are kept.` }
  })
  return [guest.createFunction("callHost", callHostFunction), writeLog]
}

function runCode(guest: Guest, { source, limits }: SandboxJob, logs: SandboxLog[]): string {
  const webGlobals = getWebGlobals(source)
  const hostFunctions = webGlobals ? createHostFunctions(guest, logs) : []
  const json = readResult(guest, guest.run(buildCodeHarness(webGlobals), ...hostFunctions), limits)
  if (json === undefined) throw guest.stalled()
  return json
}

async function runTool(
  guest: Guest,
  { limits }: SandboxJob,
  fetch: SandboxFetch,
  signal: AbortSignal | undefined,
): Promise<SandboxOutcome> {
  const { vm } = guest
  /** Each resolves to a function that delivers its response to the guest. */
  const inFlight = new Set<Promise<() => void>>()
  let fetchCount = 0

  const send = vm.newFunction("send", (handle) => {
    if (++fetchCount > limits.fetches) throw new RangeError(`a tool may make at most ${limits.fetches} requests`)
    const request = readBoundedString(guest, handle, limits)
    if (request === undefined) throw new RangeError(`a request may be at most ${limits.resultBytes} bytes`)
    const deferred = vm.newPromise()
    const responded = fetch(request).then((response) => () => {
      inFlight.delete(responded)
      guest.text(response).consume(deferred.resolve)
    })
    inFlight.add(responded)
    return deferred.handle
  })

  signal?.throwIfAborted()
  const result = guest.run(TOOL_HARNESS, send)
  while (true) {
    const json = readResult(guest, result, limits)
    if (json !== undefined) return { ok: true, json }
    if (inFlight.size === 0) throw guest.stalled()
    const deliver = await Promise.race(inFlight)
    signal?.throwIfAborted()
    deliver()
  }
}
