import type { ModelSettings } from "weft-sdk/graph"
import { useWfQuery } from "../data/hooks.ts"
import { bindFields, CheckField, JsonField, NumberField, SelectField, TextField } from "../kit/fields.tsx"
import { ModelField } from "./agent-fields.tsx"
import { ListField } from "./lists.tsx"

type ReasoningLevel = NonNullable<ModelSettings["reasoning"]>

const REASONING_LABELS: Record<ReasoningLevel, string> = {
  "provider-default": "The provider's default",
  none: "None",
  minimal: "Minimal",
  low: "Low",
  medium: "Medium",
  high: "High",
  xhigh: "Very high",
  max: "Maximum",
}
const REASONING_OPTIONS = Object.entries(REASONING_LABELS).map(([value, label]) => ({
  value: value as ReasoningLevel,
  label,
}))

interface Props {
  config: ModelSettings & { readonly modelId?: string | undefined }
  set: (changes: ModelSettings) => void
}

/** The call settings and fallback models of any kind of agent. A field that is cleared leaves no key in the config. */
export function ModelSettingsFields({ config, set }: Props) {
  const field = bindFields<ModelSettings>(config, set)
  const models = useWfQuery("listModels", []).data ?? []
  const usedIds = [config.modelId, ...(config.fallbackModelIds ?? [])]
  const bindList = (name: "fallbackModelIds" | "stopSequences") => ({
    value: config[name],
    onChange: (items: string[]) => set({ [name]: items.length > 0 ? items : undefined }),
  })
  const bindFeature = (name: "contextManagement" | "promptCaching") => ({
    value: config[name] !== false,
    onChange: (isOn: boolean) => set({ [name]: isOn ? undefined : false }),
  })
  const bindJson = (name: "providerOptions" | "headers") => ({
    value: config[name],
    onChange: (json: unknown) => set({ [name]: json }),
  })
  return (
    <details className="wf-fold">
      <summary>Model settings</summary>
      <ListField
        label="Fallbacks"
        noun="fallback"
        hint="Tried in order during an outage."
        create={() => models.find(({ id }) => !usedIds.includes(id))?.id ?? ""}
        {...bindList("fallbackModelIds")}
      >
        {(modelId, change, index) => <ModelField label={`Fallback ${index + 1}`} value={modelId} onChange={change} />}
      </ListField>
      <div className="wf-pair">
        <NumberField label="Temperature" placeholder="Default" min={0} {...field("temperature")} />
        <NumberField label="Most output tokens" placeholder="Default" min={1} {...field("maxOutputTokens")} />
        <NumberField label="Top P" placeholder="Default" min={0} max={1} {...field("topP")} />
        <NumberField label="Top K" placeholder="Default" min={0} {...field("topK")} />
        <NumberField label="Presence penalty" placeholder="Default" {...field("presencePenalty")} />
        <NumberField label="Frequency penalty" placeholder="Default" {...field("frequencyPenalty")} />
        <NumberField label="Seed" placeholder="Random" {...field("seed")} />
        <SelectField
          label="Reasoning effort"
          placeholder="Default"
          options={REASONING_OPTIONS}
          value={config.reasoning}
          onChange={(reasoning) => set({ reasoning: reasoning || undefined })}
        />
      </div>
      <ListField label="Stop sequences" noun="stop sequence" create={() => ""} {...bindList("stopSequences")}>
        {(text, change, index) => <TextField label={`Sequence ${index + 1}`} value={text} onChange={change} />}
      </ListField>
      <JsonField
        label="Provider options"
        hint='JSON, by provider: {"openai": {"store": false}}'
        rows={3}
        {...bindJson("providerOptions")}
      />
      <JsonField
        label="Request headers"
        hint="JSON. They are stored with the definition, so put no secret here."
        rows={2}
        {...bindJson("headers")}
      />
      <CheckField label="Compact a long conversation" {...bindFeature("contextManagement")} />
      <CheckField label="Cache the prompt" {...bindFeature("promptCaching")} />
    </details>
  )
}
