// Next.js evaluates a module once for each bundle, each with its own copy of this package, and again after each edit.
// Only plain values may cross between copies, so every call is forwarded whole to the copy that opened the database.
import * as Record from "effect/Record"
import * as Struct from "effect/Struct"
import { bindSharedDefinitions, collectDefinitions, getProcessGlobal } from "#internal/core"
import { type CodeDefinition, DefinitionError, type Triggerable } from "weft-sdk/engine"
import type { Handler } from "weft-sdk/server"
import type { WeftClient } from "weft-sdk/storage"
import { openWeft, type OpenWeft, type Weft, type WeftOptions } from "./createWeft.ts"

/** The options of `createWeft`, and which shared Weft they are for. */
export interface SharedWeftOptions<TDeps> extends WeftOptions<TDeps> {
  /** Tells apart several shared Wefts in one process. */
  readonly name?: string | undefined
}

interface Instance extends OpenWeft {
  readonly definitions: ReadonlyMap<string, CodeDefinition>
}

interface Slot {
  current?: Instance | undefined
  /** Settles when the latest call of `createSharedWeft` has. */
  queue: Promise<unknown>
}

/** How long a replaced Weft may finish its calls, and then serve its open streams. */
const RETIREMENT_TIMEOUT_MS = 60_000

/** It stops claiming runs at once, so only the newest code starts a step. */
async function retireInstance({ weft, stopWorker }: Instance): Promise<void> {
  await stopWorker(RETIREMENT_TIMEOUT_MS)
  setTimeout(() => void weft.close(), RETIREMENT_TIMEOUT_MS).unref()
}

async function openInstance<TDeps>(options: WeftOptions<TDeps>): Promise<Instance> {
  // `next build` imports every route. It must neither need the database nor execute its runs.
  const isBuilding = process.env.NEXT_PHASE === "phase-production-build"
  const opened = await openWeft(
    isBuilding ? { ...Struct.pick(options, ["config", "definitions", "env"]), database: ":memory:" } : options,
  )
  const definitions = collectDefinitions(options.definitions ?? [])
  return { ...opened, definitions: new Map(definitions.map((definition) => [definition.id, definition])) }
}

/** An object like the one that `getTarget` returns, whose functions call those of the latest such object. */
function forwardCalls<T extends object>(getTarget: () => T): T {
  const forward = (value: unknown, key: string) => {
    const getMember = () => getTarget()[key as keyof T]
    if (typeof value === "function")
      return (...args: unknown[]) => Reflect.apply(getMember() as () => unknown, null, args)
    // All other members are namespaces, such as `workflows`.
    return key === "db" ? value : forwardCalls(getMember as () => object)
  }
  return { ...getTarget(), ...Record.map(getTarget() as Record<string, unknown>, forward) }
}

function createForwarder(getInstance: () => Instance): Weft {
  function findDefinition({ kind, id }: CodeDefinition) {
    const definition = getInstance().definitions.get(id)
    if (definition) return definition as Triggerable<unknown, never>
    throw DefinitionError.of(kind, id, "is not among the definitions of createSharedWeft. Add it there.")
  }
  const forwardClient = <Client extends WeftClient>(getClient: () => Client): Client => ({
    ...forwardCalls(getClient),
    trigger: async (definition, input, options) => getClient().trigger(findDefinition(definition), input, options),
  })
  function forwardHandler(createHandler: (weft: Weft) => Handler): Handler {
    const handlers = new WeakMap<Weft, Handler>()
    const getHandler = () => handlers.getOrInsertComputed(getInstance().weft, createHandler)
    // Invalid options are rejected now, and not with the first request.
    getHandler()
    return (req) => getHandler()(req)
  }
  bindSharedDefinitions(getInstance().definitions.keys(), async (definition, input, options) => {
    if (getInstance().isClosed())
      throw DefinitionError.of(definition.kind, definition.id, "belongs to a Weft that has been closed.")
    return findDefinition(definition).trigger(input, options)
  })
  return {
    ...forwardClient(() => getInstance().weft),
    get db() {
      return getInstance().weft.db
    },
    workspace: (name) => forwardClient(() => getInstance().weft.workspace(name)),
    createHandler: (options) => forwardHandler((weft) => weft.createHandler(options)),
    createChatHandler: (options) => forwardHandler((weft) => weft.createChatHandler(options)),
    createWebhookHandler: (options) => forwardHandler((weft) => weft.createWebhookHandler(options)),
    createMcpHandler: (options) => forwardHandler((weft) => weft.createMcpHandler(options)),
    [Symbol.asyncDispose]: () => getInstance().weft.close(),
  }
}

/**
 * `createWeft` for a server that evaluates a module more than once, as Next.js does: all calls in a process share one
 * database connection and one worker. If `NODE_ENV` is `development`, each call replaces the config and the definitions.
 */
export function createSharedWeft<TDeps>(sharedOptions: SharedWeftOptions<TDeps>): Promise<Weft> {
  const { name = "default", ...options } = sharedOptions
  const slot = getProcessGlobal("shared", () => new Map<string, Slot>()).getOrInsert(name, { queue: Promise.resolve() })
  const opening = slot.queue.then(async () => {
    const previous = slot.current
    if (!previous || previous.isClosed() || process.env.NODE_ENV === "development") {
      slot.current = await openInstance(options)
      if (previous && !previous.isClosed()) void retireInstance(previous)
    }
    return createForwarder(() => slot.current!)
  })
  slot.queue = opening.catch(() => {})
  return opening
}
