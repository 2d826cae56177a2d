import { type MachineDefinition, listTransitions } from "../graph/machine/format.ts"
import type { StateNode } from "./microstep.ts"
import type { MachineModelBrief, MachineSnapshot, MachineWork } from "./protocol.ts"

const noParameters = { type: "object", properties: {}, additionalProperties: false }

/** The events that the active states have a transition for, regardless of their guards. */
export function listAcceptedEvents(active: readonly StateNode[]): string[] {
  const names = active.flatMap(({ state }) =>
    Object.entries(state.on ?? {}).flatMap(([name, field]) => (listTransitions(field).length > 0 ? [name] : [])),
  )
  return [...new Set(names)]
}

/** What an idle machine needs next. */
export function getNextWork(
  definition: MachineDefinition,
  active: readonly StateNode[],
  { value, context, timers, invocations: [invocation] }: MachineSnapshot,
): MachineWork {
  const invoke = active.find(({ path }) => path === invocation?.state)?.state.invoke
  if (invocation !== undefined && invoke !== undefined) {
    const { key, event } = invocation
    return { kind: "invoke", call: { key, name: invoke.input.name, state: { value, context, event } } }
  }
  const events = listAcceptedEvents(active)
  // A final state has no transitions of its own, so at the top level it ends the machine by this rule too.
  if (events.length === 0 && timers.length === 0) return { kind: "done", output: { value, context } }

  const modelMayAct = active.findLast(({ state }) => state.meta?.ai !== undefined)?.state.meta?.ai === true
  return modelMayAct
    ? { kind: "wait", events, model: buildModelBrief(definition, active, events) }
    : { kind: "wait", events }
}

function buildModelBrief(
  definition: MachineDefinition,
  active: readonly StateNode[],
  events: string[],
): MachineModelBrief {
  const states = active.map(({ state }) => state)
  return {
    descriptions: [definition.machine, ...states].flatMap(({ description }) => description ?? []),
    events: events.map((name) => {
      const transitions = states.toReversed().flatMap((state) => listTransitions(state.on?.[name]))
      const schema = definition.events?.[name]
      return {
        name,
        description: transitions.flatMap(({ description }) => description ?? []).join("\n"),
        parameters: typeof schema === "string" ? JSON.parse(schema) : noParameters,
      }
    }),
  }
}
