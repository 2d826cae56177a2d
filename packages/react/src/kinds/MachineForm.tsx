import { useState } from "react"
import type { MachineDefinition, MachineState, MachineTransition } from "weft-sdk/graph"
import { ModelField } from "../forms/agent-fields.tsx"
import { ListField, RecordField } from "../forms/lists.tsx"
import { ModelSettingsFields } from "../forms/ModelSettingsFields.tsx"
import { TYPES } from "../forms/SchemaField.tsx"
import { getReferenceName, Statechart, normalizeTransitions } from "../graph/Statechart.tsx"
import { Dialog } from "../kit/Dialog.tsx"
import { CheckField, JsonField, NumberField, SelectField, TextField } from "../kit/fields.tsx"
import { isRecord } from "../kit/format.ts"
import { Tabs } from "../kit/layout.tsx"
import { StackButton } from "../kit/primitives.tsx"
import { Boundary } from "../kit/states.tsx"
import type { FormProps } from "./form.ts"
import { InvokeFields, type Tool, ToolFields, toNameOptions } from "./machine-tools.tsx"

type ContextType = NonNullable<MachineDefinition["context"]>[string]

export function MachineForm({ config, catalog, field, set }: FormProps<"machine">) {
  const [view, setView] = useState<"states" | "JSON">()
  const { definition = { machine: { initial: "", states: {} } } } = config
  const change = (changes: Partial<MachineDefinition>) => set({ definition: { ...definition, ...changes } })
  // The JSON may be of any shape while it is being written.
  const chart = (
    <Boundary key={JSON.stringify(definition)}>
      <Statechart definition={definition} />
    </Boundary>
  )
  return (
    <>
      {chart}
      <StackButton onClick={() => setView("states")}>Edit the machine</StackButton>
      <ModelField
        placeholder="None"
        value={config.modelId}
        onChange={(modelId) => set({ modelId: modelId || undefined })}
      />
      <NumberField label="Most turns" placeholder="10" min={1} max={100} {...field("maxTurns")} />
      {config.modelId && <ModelSettingsFields config={config} set={set} />}
      {view && (
        <Dialog title="State machine" wide onClose={() => setView(undefined)}>
          <div className="wf-machine">
            {chart}
            <div className="wf-stack">
              <Tabs label="Edit as" tabs={["states", "JSON"]} value={view} onChange={setView} />
              {view === "JSON" ? (
                <JsonField
                  label="Definition"
                  rows={24}
                  value={definition}
                  onChange={(json) =>
                    isRecord(json) &&
                    isRecord(json.machine) &&
                    set({ definition: json as unknown as MachineDefinition })
                  }
                />
              ) : (
                <Boundary>
                  <States
                    parent={definition.machine}
                    guards={Object.keys(definition.guards ?? {})}
                    toolNames={Object.keys(definition.tools ?? {})}
                    onChange={(machine) =>
                      change({
                        machine: machine as MachineDefinition["machine"],
                        events: declareEvents(machine, definition.events),
                      })
                    }
                  />
                  <RecordField<ContextType>
                    label="Context"
                    noun="key"
                    value={definition.context}
                    create={() => "string"}
                    onChange={(context) => change({ context })}
                  >
                    {(type, onChange) => (
                      <SelectField<string>
                        label="Type"
                        options={TYPES}
                        value={type}
                        onChange={(next) => onChange(next as ContextType)}
                      />
                    )}
                  </RecordField>
                  <RecordField
                    label="Guards"
                    noun="guard"
                    value={definition.guards}
                    create={() => "true"}
                    onChange={(guards) => change({ guards })}
                  >
                    {(code, onChange) => (
                      <TextField label="Condition, over context and event" value={code} onChange={onChange} />
                    )}
                  </RecordField>
                  <RecordField<Tool>
                    label="Tools"
                    noun="tool"
                    value={definition.tools}
                    create={() => ({ toolId: "" })}
                    onChange={(tools, renamed) =>
                      change({ tools, machine: renamed ? renameTool(definition.machine, renamed) : definition.machine })
                    }
                  >
                    {(tool, onChange) => (
                      <ToolFields
                        tool={tool}
                        contextKeys={Object.keys(definition.context ?? {})}
                        catalog={catalog}
                        onChange={onChange}
                      />
                    )}
                  </RecordField>
                </Boundary>
              )}
            </div>
          </div>
        </Dialog>
      )}
    </>
  )
}

interface Transition extends MachineTransition {
  readonly event: string
}

const listTransitions = ({ on }: MachineState): Transition[] =>
  Object.entries(on ?? {}).flatMap(([event, transitions]) =>
    normalizeTransitions(transitions).map((transition) => ({ ...transition, event })),
  )

const listEvents = (state: MachineState): string[] => [
  ...Object.keys(state.on ?? {}),
  ...Object.values(state.states ?? {}).flatMap(listEvents),
]

/** Every event that a transition names must be declared. Those with a schema are kept, used or not. */
const declareEvents = (machine: MachineState, events: MachineDefinition["events"] = {}) =>
  Object.fromEntries([
    ...listEvents(machine).map((name) => [name, null] as const),
    ...Object.entries(events).filter(([, schema]) => schema !== null),
  ])

function withTransitions(state: MachineState, transitions: readonly Transition[]): MachineState {
  const byEvent = [...Map.groupBy(transitions, ({ event }) => event)].map(
    ([event, group]) => [event, group.map(({ event: _, ...transition }) => transition)] as const,
  )
  return { ...state, on: transitions.length > 0 ? Object.fromEntries(byEvent) : undefined }
}

const listActions = ({ actions }: MachineTransition) =>
  [actions ?? []].flat().map((action) => getReferenceName(action)!)

/** Applies `change` to each of a state's own transitions. */
function mapTransitions<State extends MachineState>(
  state: State,
  change: (transition: MachineTransition) => MachineTransition,
): State {
  const mapField = (field: MachineState["always"]) => field && normalizeTransitions(field).map(change)
  const mapRecord = (record: MachineState["on"]) =>
    record && Object.fromEntries(Object.entries(record).map(([key, field]) => [key, mapField(field)]))
  const { on, after, always, invoke } = state
  return {
    ...state,
    on: mapRecord(on),
    after: mapRecord(after),
    always: mapField(always),
    invoke: invoke && { ...invoke, onDone: mapField(invoke.onDone), onError: mapField(invoke.onError) },
  }
}

function renameTool<State extends MachineState>(state: State, renamed: { from: string; to: string }): State {
  const getNewName = (name: string) => (name === renamed.from ? renamed.to : name)
  const updated = mapTransitions(state, (transition) => ({
    ...transition,
    actions: transition.actions && listActions(transition).map(getNewName),
  }))
  const { invoke, states } = updated
  return {
    ...updated,
    invoke: invoke && { ...invoke, input: { name: getNewName(invoke.input.name) } },
    states:
      states && Object.fromEntries(Object.entries(states).map(([name, inner]) => [name, renameTool(inner, renamed)])),
  }
}

function States({
  parent,
  guards,
  toolNames,
  onChange,
}: {
  parent: MachineState
  guards: string[]
  toolNames: string[]
  onChange: (parent: MachineState) => void
}) {
  const names = toNameOptions(Object.keys(parent.states ?? {}))
  function setStates(states: Record<string, MachineState>, renamed?: { from: string; to: string }) {
    if (!renamed) return onChange({ ...parent, states })
    const getNewName = (name: string | undefined) => (name === renamed.from ? renamed.to : name)
    const updated = Object.entries(states).map(([name, state]) => [
      name,
      mapTransitions(state, (transition) => ({ ...transition, target: getNewName(transition.target) })),
    ])
    onChange({ ...parent, initial: getNewName(parent.initial), states: Object.fromEntries(updated) })
  }
  return (
    <>
      <SelectField
        label="Starts in"
        options={names}
        value={parent.initial}
        onChange={(initial) => onChange({ ...parent, initial })}
      />
      <RecordField<MachineState>
        label="States"
        noun="state"
        value={parent.states}
        create={() => ({})}
        onChange={setStates}
      >
        {(state, change) => (
          <>
            <TextField
              label="Guidance for the model"
              value={state.description}
              onChange={(description) => change({ ...state, description: description || undefined })}
            />
            <CheckField
              label="The model may act here"
              value={state.meta?.ai}
              onChange={(ai) => change({ ...state, meta: { ...state.meta, ai } })}
            />
            <CheckField
              label="Final"
              value={state.type === "final"}
              onChange={(isFinal) => change({ ...state, type: isFinal ? "final" : undefined })}
            />
            <InvokeFields
              value={state.invoke}
              toolNames={state.type === "final" ? [] : toolNames}
              targets={names}
              onChange={(invoke) => change({ ...state, invoke })}
            />
            <ListField<Transition>
              label="Transitions"
              noun="transition"
              value={listTransitions(state)}
              create={() => ({ event: "next" })}
              onChange={(transitions) => change(withTransitions(state, transitions))}
            >
              {(transition, setTransition) => (
                <>
                  <TextField
                    label="On the event"
                    value={transition.event}
                    onChange={(event) => setTransition({ ...transition, event })}
                  />
                  <div className="wf-pair">
                    <SelectField
                      label="Go to"
                      placeholder="Stay"
                      options={names}
                      value={transition.target}
                      onChange={(target) => setTransition({ ...transition, target: target || undefined })}
                    />
                    <SelectField
                      label="Only if"
                      placeholder="Always"
                      options={toNameOptions(guards)}
                      value={getReferenceName(transition.guard)}
                      onChange={(guard) => setTransition({ ...transition, guard: guard || undefined })}
                    />
                  </div>
                  {toolNames.length > 0 && (
                    <SelectField
                      label="First call"
                      placeholder="No tool"
                      options={toNameOptions(toolNames)}
                      value={listActions(transition)[0]}
                      onChange={(name) =>
                        setTransition({ ...transition, actions: [name || [], listActions(transition).slice(1)].flat() })
                      }
                    />
                  )}
                </>
              )}
            </ListField>
            {state.states && <States parent={state} guards={guards} toolNames={toolNames} onChange={change} />}
          </>
        )}
      </RecordField>
    </>
  )
}
