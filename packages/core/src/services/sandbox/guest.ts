import type { QuickJSContext, QuickJSHandle, QuickJSWASMModule, VmCallResult } from "quickjs-emscripten-core"
import { compile } from "./compile.ts"
import type { SandboxJob, SandboxOutcome } from "./job.ts"

type Failure = Extract<SandboxOutcome, { ok: false }>

/** Much more than this overflows the host's own stack before QuickJS notices. */
const maxStackBytes = 128 * 1024
const instructionsPerInterrupt = 10_000
const instructionsPerHostCall = 200
const maxDetailLength = 1000

/** QuickJS, and the memory that it lives in. */
export interface Instance {
  readonly quickjs: QuickJSWASMModule
  readonly memory: WebAssembly.Memory
}

/** Ends a job early. */
export class GuestFailure extends Error {
  readonly outcome: Failure

  constructor(reason: Failure["reason"], detail: string) {
    super(detail)
    this.outcome = { ok: false, reason, detail }
  }
}

/** A fresh JavaScript world for one job, with the job's limits applied. Its methods throw `GuestFailure`. */
export class Guest {
  readonly vm: QuickJSContext
  readonly #job: SandboxJob
  readonly #memory: WebAssembly.Memory
  readonly #budget: number
  readonly #handles: QuickJSHandle[] = []
  #instructions = 0

  constructor({ quickjs, memory }: Instance, job: SandboxJob) {
    this.#memory = memory
    this.#job = job
    this.#budget = job.kind === "guard" ? job.limits.guardInstructions : job.limits.toolInstructions
    this.vm = quickjs.newContext()
    this.vm.runtime.setMaxStackSize(maxStackBytes)
    this.vm.runtime.setInterruptHandler(() => (this.#instructions += instructionsPerInterrupt) > this.#budget)
  }

  /** Sets up `harness` with the job's input, then has it run the job's code. */
  run(harness: string, ...hostFunctions: QuickJSHandle[]): QuickJSHandle {
    const { vm } = this
    const setUp = this.#unwrap(vm.evalCode(harness, "harness", { type: "global" }))
    const input = this.text(this.#job.input)
    const start = this.#unwrap(vm.callFunction(setUp, vm.undefined, input, ...hostFunctions))
    const code = this.#unwrap(
      vm.evalCode(this.#compileJob(), this.#job.kind, { type: "global", strict: true }),
      "syntax",
    )
    return this.#unwrap(vm.callFunction(start, vm.undefined, code))
  }

  /** Copies a string in, for as long as the job lasts. */
  text(value: string): QuickJSHandle {
    return this.#retainHandle(this.#copyString(value))
  }

  /** A function of strings for the guest. Its calls count against the job's instructions. */
  createFunction(name: string, run: (...args: string[]) => string | void): QuickJSHandle {
    const { vm } = this
    return this.#retainHandle(
      vm.newFunction(name, (...handles) => {
        // The guest can catch this, so it comes before the arguments are copied.
        this.#checkBudget()
        const args = handles.map((handle) => vm.getString(handle))
        this.#instructions += args.reduce((sum, { length }) => sum + length, instructionsPerHostCall)
        const result = run(...args)
        return result === undefined ? undefined : this.#copyString(result)
      }),
    )
  }

  /** Runs promise callbacks until none is left. A guest can catch an interrupt there, so the budget is checked here. */
  drain(): void {
    while (this.vm.runtime.hasPendingJob()) {
      const { error } = this.vm.runtime.executePendingJobs(100)
      if (error !== undefined) throw this.failure(error)
      this.#checkBudget()
    }
  }

  /** Explains a value that the guest threw. */
  failure(thrown: QuickJSHandle, otherwise: "syntax" | "threw" = "threw"): GuestFailure {
    this.#checkBudget()
    const error: unknown = this.vm.dump(thrown)
    const text = describeError(error)
    // With no memory left for an error object, QuickJS throws null, and nothing can be read out of it.
    const isBlank = error === null || error === ""
    if ((isBlank && this.#isNearlyFull()) || /^InternalError: (out of memory|string too long)/.test(text)) {
      return this.#createMemoryFailure()
    }
    if (/^(Internal|Syntax)Error: stack overflow/.test(text)) return createStackOverflowFailure()
    const line = /\bcode:(\d+)/.exec(String((Object(error) as { stack?: unknown }).stack))?.[1]
    const located = line ? `${text} (line ${line})` : text
    return new GuestFailure(otherwise, otherwise === "syntax" ? `has a syntax error: ${located}` : `threw ${located}`)
  }

  /** Explains why a tool has nothing left to run and yet no result. QuickJS drops callbacks that it has no room for. */
  stalled(): GuestFailure {
    if (this.#isNearlyFull()) return this.#createMemoryFailure()
    return new GuestFailure("result", "waits for a promise that nothing can settle")
  }

  dispose(): void {
    for (const handle of this.#handles) handle.dispose()
    this.vm.dispose()
  }

  /** The binding does not check its allocation, so a string that cannot fit is rejected first. */
  #copyString(value: string): QuickJSHandle {
    if (value.length > this.#job.limits.memoryBytes / 8) throw this.#createMemoryFailure()
    return this.vm.newString(value)
  }

  #compileJob(): string {
    try {
      return compile(this.#job)
    } catch (error) {
      // The column is dropped, since the wrapper shifts it.
      const text = describeError(error).replace(/^SyntaxError: /, "")
      throw new GuestFailure("syntax", `has a syntax error: ${text.replace(/\((\d+):\d+\)$/, "(line $1)")}`)
    }
  }

  #unwrap(result: VmCallResult<QuickJSHandle>, otherwise?: "syntax"): QuickJSHandle {
    if (result.error !== undefined) throw this.failure(result.error, otherwise)
    return this.#retainHandle(result.value)
  }

  #retainHandle(handle: QuickJSHandle): QuickJSHandle {
    this.#handles.push(handle)
    return handle
  }

  #checkBudget(): void {
    if (this.#instructions <= this.#budget) return
    throw new GuestFailure("instructions", `was stopped after ${this.#budget} instructions. Look for an endless loop`)
  }

  #isNearlyFull(): boolean {
    return this.#memory.buffer.byteLength > 0.9 * this.#job.limits.memoryBytes
  }

  #createMemoryFailure(): GuestFailure {
    return new GuestFailure("memory", `ran out of memory (${Math.round(this.#job.limits.memoryBytes / 2 ** 20)} MiB)`)
  }
}

/** The outcome of a job that threw on the host's side. */
export function toOutcome(error: unknown): Failure {
  if (error instanceof GuestFailure) return error.outcome
  // Recursion inside a built-in can exhaust the host's stack without reaching QuickJS's limit.
  if (error instanceof RangeError && error.message.includes("call stack")) return createStackOverflowFailure().outcome
  return { ok: false, reason: "crashed", detail: `crashed the sandbox: ${describeError(error)}` }
}

function createStackOverflowFailure(): GuestFailure {
  return new GuestFailure("stack", "ran out of stack. Look for endless recursion")
}

function describeError(error: unknown): string {
  const { name, message } = Object(error) as { name?: unknown; message?: unknown }
  if (typeof message === "string")
    return `${typeof name === "string" ? name : "Error"}: ${message}`.slice(0, maxDetailLength)
  return (typeof error === "object" ? JSON.stringify(error) : String(error as string)).slice(0, maxDetailLength)
}
