import * as Effect from "effect/Effect"
import { type AnyStateNodeConfig, createMachine, initialTransition, transition } from "xstate"
import {
  toArray,
  type MachineDefinition,
  type MachineState,
  type MachineTransitions,
  getName,
  listTransitions,
} from "../graph/machine/format.ts"
import type { MachineValue } from "./protocol.ts"

/** A state with its dotted path, and the states that it lies in. */
export interface StateNode {
  readonly path: string
  readonly state: MachineState
  readonly ancestors: readonly StateNode[]
}

/** What one transition does. */
export interface Microstep {
  readonly value: MachineValue
  readonly exited: readonly StateNode[]
  readonly tools: readonly string[]
  readonly entered: readonly StateNode[]
}

/** Every reason to take a transition, as an XState event type. The prefixes keep authors' names apart from ours. */
export const triggers = {
  always: "always",
  event: (name: string) => `event ${name}`,
  timer: (path: string, delayMs: number | string) => `after ${delayMs} in ${path}!`,
  invokeDone: (path: string) => `done in ${path}!`,
  invokeError: (path: string) => `error in ${path}!`,
}

/** Guards cannot be run from inside XState, so their results are passed in the event. */
interface Probe {
  readonly type: string
  readonly passes: (guard: string) => boolean
}

/** The inert actions from which a microstep is read back. */
type Marker =
  | { readonly type: "enter" | "exit"; readonly params: StateNode }
  | { readonly type: "take"; readonly params: readonly string[] }

/**
 * Passes a definition to XState, which chooses transitions and the states that they exit and enter.
 * `always`, `after` and `invoke` become plain events, so that XState takes one transition per call and starts nothing.
 */
export function compileMicrosteps(definition: MachineDefinition) {
  const nodes = new Map<string, StateNode>()

  function buildStateConfigs(
    states: MachineState["states"] = {},
    ancestors: StateNode[],
  ): Record<string, AnyStateNodeConfig> {
    const configs = Object.entries(states).map(([name, state]) => {
      const parent = ancestors.at(-1)
      const node = { path: parent === undefined ? name : `${parent.path}.${name}`, state, ancestors }
      nodes.set(node.path, node)
      const config = {
        entry: { type: "enter", params: node },
        exit: { type: "exit", params: node },
        on: listTransitionConfigs(node),
        initial: state.initial,
        states: buildStateConfigs(state.states, [...ancestors, node]),
      }
      return [name, config]
    })
    return Object.fromEntries(configs)
  }

  const { initial, states } = definition.machine
  const machine = createMachine({ initial, states: buildStateConfigs(states, []) } as Parameters<
    typeof createMachine
  >[0])

  function getNode(path: string): StateNode {
    const node = nodes.get(path)
    if (node === undefined) throw new Error(`The snapshot names a state "${path}" that this machine does not have.`)
    return node
  }

  return {
    getNode,

    /** The active states, outermost first. */
    listActiveStates(value: MachineValue): readonly StateNode[] {
      const leaf = getNode(getStatePath(value))
      return [...leaf.ancestors, leaf]
    },

    first: (): Microstep => readMicrostep(initialTransition(machine)),

    /** The transition that `trigger` selects, if any. Guards are evaluated in XState's order, each at most once. */
    select: Effect.fnUntraced(function* <E, R>(
      value: MachineValue,
      trigger: string,
      evaluateGuard: (guard: string) => Effect.Effect<boolean, E, R>,
    ) {
      const from = machine.resolveState({ value, context: {} })
      const failedGuards = new Set<string>()
      // Assume that the first unevaluated guard passes. If it fails, select again without it.
      while (true) {
        let assumed: string | undefined
        const passes = (guard: string) => {
          if (failedGuards.has(guard)) return false
          assumed = guard
          return true
        }
        const result = transition(machine, from, { type: trigger, passes } satisfies Probe)
        if (assumed === undefined || (yield* evaluateGuard(assumed))) {
          return result[1].length === 0 ? undefined : readMicrostep(result)
        }
        failedGuards.add(assumed)
      }
    }),
  }
}

/** `{ checkout: "card" }` as `checkout.card`. */
export function getStatePath(value: MachineValue): string {
  if (typeof value === "string") return value
  return Object.entries(value)
    .map(([name, inner]) => `${name}.${getStatePath(inner)}`)
    .join()
}

function listTransitionConfigs({ path, state }: StateNode) {
  const fields: (readonly [string, MachineTransitions | undefined])[] = [
    ...Object.entries(state.on ?? {}).map(([name, field]) => [triggers.event(name), field] as const),
    ...Object.entries(state.after ?? {}).map(([delay, field]) => [triggers.timer(path, delay), field] as const),
    [triggers.always, state.always],
    [triggers.invokeDone(path), state.invoke?.onDone],
    [triggers.invokeError(path), state.invoke?.onError],
  ]
  const configs = fields.map(([trigger, field]) => [
    trigger,
    listTransitions(field).map(({ target, guard, actions }) => ({
      target,
      guard: guard === undefined ? undefined : ({ event }: { event: Probe }) => event.passes(getName(guard)),
      actions: { type: "take", params: toArray(actions).map(getName) },
    })),
  ])
  return Object.fromEntries(configs)
}

function readMicrostep([snapshot, actions]: readonly [{ value: unknown }, readonly unknown[]]): Microstep {
  const markers = actions as readonly Marker[]
  return {
    value: snapshot.value as MachineValue,
    exited: markers.flatMap((marker) => (marker.type === "exit" ? [marker.params] : [])),
    tools: markers.flatMap((marker) => (marker.type === "take" ? marker.params : [])),
    entered: markers.flatMap((marker) => (marker.type === "enter" ? [marker.params] : [])),
  }
}
