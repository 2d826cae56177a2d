import { type DragEvent, use, useRef } from "react"
import { AnswerField, HandoffHintField, ModelField, toDefinitionOptions, ToolsField } from "../forms/agent-fields.tsx"
import { CodeField, type CodeFieldHandle, listPromptVariables } from "../forms/CodeField.tsx"
import { ListField } from "../forms/lists.tsx"
import { ModelSettingsFields } from "../forms/ModelSettingsFields.tsx"
import { CheckField, NumberField, SelectField } from "../kit/fields.tsx"
import { findByIdOrSlug } from "../data/useCatalog.ts"
import { BindingField, NamedBindings, SchemaBindings } from "./bindings.tsx"
import { type FormProps, Upstream } from "./form.ts"
import { bindAgentInput } from "./agent-input.ts"
import { useModeMemory } from "../forms/useModeMemory.ts"
import { DropTarget, type FieldRef, insertVariable } from "./field-drop.tsx"

const INLINE = "\0inline"
const THREAD_OPTIONS = [
  { value: "true", label: "Always" },
  { value: "false", label: "Never" },
]

export function AgentForm({ config, field, catalog, set, replace }: FormProps<"agent">) {
  const isInline = config.modelId !== undefined
  const stored = findByIdOrSlug(catalog.agents, config.agentId)
  const variables = isInline
    ? listPromptVariables(config.systemPrompt)
    : listPromptVariables(stored?.config.prompt, stored?.config.userPrompt)
  const { inputs, imageInputs, useThread } = config
  const { inputNodeIds } = use(Upstream)
  const choice = isInline ? INLINE : (stored?.id ?? config.agentId)
  const switchAgent = useModeMemory(choice, config)
  const instructions = useRef<CodeFieldHandle>(null)
  function insertIntoInstructions(ref: FieldRef, event?: DragEvent) {
    const inserted = insertVariable(
      config.systemPrompt ?? "",
      inputs ?? {},
      ref,
      instructions.current?.findIndex(event),
    )
    set({ systemPrompt: inserted.text, inputs: inserted.inputs })
  }
  const options = [{ value: INLINE, label: "Set up here" }, ...toDefinitionOptions(catalog.agents, stored)]
  return (
    <>
      <SelectField
        label="Agent"
        options={options}
        value={choice}
        onChange={(id) =>
          replace({
            ...switchAgent(id, id === INLINE ? { modelId: catalog.models?.[0]?.id ?? "" } : { agentId: id }),
            compensation: config.compensation,
            inputs: bindAgentInput(findByIdOrSlug(catalog.agents, id), inputNodeIds, inputs),
            imageInputs,
            useThread,
          })
        }
      />
      {isInline ? (
        <>
          <ModelField {...field("modelId")} />
          <DropTarget action="in the instructions" onDrop={insertIntoInstructions}>
            <CodeField
              ref={instructions}
              label="Instructions"
              language="prompt"
              hint="Write ${name} for a variable. The node's input is the message."
              completions={Object.keys(inputs ?? {}).map((name) => `\${${name}}`)}
              {...field("systemPrompt")}
            />
          </DropTarget>
        </>
      ) : (
        <NumberField
          label="Version"
          placeholder="Latest"
          min={1}
          value={config.version ?? undefined}
          onChange={(version) => set({ version })}
        />
      )}
      <SchemaBindings
        label="Variables"
        unset="From the run"
        schema={{ properties: Object.fromEntries(variables.map((name) => [name, {}])) }}
        {...field("inputs")}
      />
      {stored?.config.inputKind === "conversation" && <BindingField label="Conversation" {...field("conversation")} />}
      {isInline && (
        <>
          <AnswerField
            value={config.output ?? (config.schema && { kind: "object", schema: config.schema })}
            onChange={(output) => set({ output, schema: undefined })}
          />
          <ToolsField {...field("toolIds")} />
          <ListField<NonNullable<typeof config.handoffs>[number]>
            label="May hand off to"
            noun="handoff"
            hint="That agent takes over the conversation, and answers the thread's later messages."
            create={() => ({ agentId: catalog.agents?.find(({ archived }) => !archived)?.id ?? "", version: null })}
            value={config.handoffs}
            onChange={(handoffs) => set({ handoffs: handoffs.length > 0 ? handoffs : undefined })}
          >
            {(handoff, change) => (
              <>
                <SelectField
                  label="Receiving agent"
                  options={toDefinitionOptions(catalog.agents, findByIdOrSlug(catalog.agents, handoff.agentId))}
                  value={findByIdOrSlug(catalog.agents, handoff.agentId)?.id ?? handoff.agentId}
                  onChange={(agentId) => change({ agentId, version: null, label: handoff.label })}
                />
                <HandoffHintField value={handoff.label} onChange={(label) => change({ ...handoff, label })} />
              </>
            )}
          </ListField>
          <NumberField label="Most turns" placeholder="5" min={1} {...field("maxSteps")} />
          <CheckField label="Stream its text" {...field("stream")} />
          <ModelSettingsFields config={config} set={set} />
        </>
      )}
      <SelectField
        label="Uses the thread"
        placeholder="If its reply reaches an Output"
        hint="Whether it reads and extends the conversation of a run that has a thread."
        options={THREAD_OPTIONS}
        value={useThread?.toString()}
        onChange={(choice) => set({ useThread: choice ? choice === "true" : undefined })}
      />
      <NamedBindings label="Images" noun="image" {...field("imageInputs")} />
    </>
  )
}
