import type { CallOptions } from "../engine/facade.ts"
import { DefinitionError } from "../values/errors.ts"
import { getProcessGlobal } from "../values/process-global.ts"
import type { StoredRunOptions } from "../services/run-options.ts"
import type { RunEvent, RunStatus } from "../services/events.ts"
import type { StepRecord } from "../services/Recorder.ts"
import type { CodeDefinition, Registrable } from "./definition.ts"
import { collectDefinitions } from "./register.ts"

/** How to start a definition durably. The properties are those of `weft.start`. */
export interface TriggerOptions extends StoredRunOptions {
  /** The tenant that the run belongs to. On Cloudflare, pass the Worker's `env` too. */
  readonly workspace?: string | undefined
}

/** A stored run of a definition. `weft.getRun(run.id)` returns its other operations. */
export interface DurableRun<Output> {
  readonly id: string
  /** The output. If the run fails first, it rejects with a tagged error. */
  result(options?: CallOptions): Promise<Output>
  status(): Promise<{
    readonly status: RunStatus
    readonly output?: unknown
    readonly error: string | null
    readonly failedItems: number
  }>
  steps(): Promise<StepRecord[]>
  events(options?: { readonly cursor?: number | undefined } & CallOptions): AsyncIterable<RunEvent>
  sendChannel(
    channel: string,
    payload?: unknown,
    options?: { readonly key?: string; readonly requestedBy?: string; readonly reason?: string },
  ): Promise<{ accepted: boolean }>
  cancel(options?: {
    readonly force?: boolean | undefined
    readonly requestedBy?: string
    readonly reason?: string
  }): Promise<RunStatus>
}

/** A durable runtime, as a definition's `trigger()` reaches it. */
export interface Launcher {
  /** Where its runs are stored. Two launchers with the same `storageId` are interchangeable. */
  readonly storageId: string
  start(definition: CodeDefinition, input: unknown, options: TriggerOptions): Promise<DurableRun<unknown>>
}

const launchers = new WeakMap<CodeDefinition, Set<Launcher>>()

/** Makes `trigger()` on these definitions go to `launcher`, until the returned function is called. */
export function bindDefinitions(given: readonly Registrable<unknown>[], launcher: Launcher): () => void {
  const sets = collectDefinitions(given).map((definition) => launchers.getOrInsert(definition, new Set()).add(launcher))
  return () => sets.forEach((set) => set.delete(launcher))
}

const getSharedStarters = () => getProcessGlobal("starters", () => new Map<string, Launcher["start"]>())

/** Makes `trigger()` call `start` for every copy of the definitions `ids` in the process that no runtime has bound. */
export function bindSharedDefinitions(ids: Iterable<string>, start: Launcher["start"]): void {
  for (const id of ids) getSharedStarters().set(id, start)
}

/** The runtime that has registered a definition. It never guesses between two databases. */
export function getLauncher(definition: CodeDefinition): Pick<Launcher, "start"> {
  const { kind, id } = definition
  const open = [...(launchers.get(definition) ?? [])]
  const latest = open.at(-1)
  if (!latest) {
    const start = getSharedStarters().get(id)
    if (start) return { start }
    const fix =
      "Add it to `definitions` in createWeft (in Next.js, createSharedWeft) or on the Cloudflare runtime, or run it directly."
    throw DefinitionError.of(kind, id, `is not registered with an open runtime, so it cannot be triggered. ${fix}`)
  }
  if (open.every(({ storageId }) => storageId === latest.storageId)) return latest
  throw DefinitionError.of(kind, id, "is registered with several databases. Use weft.trigger(definition, input).")
}
