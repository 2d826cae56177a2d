import type { Binding, NodeConfig } from "weft-sdk/graph"
import { CredentialField } from "../forms/CredentialField.tsx"
import { bindFields, CheckField, SelectField, TextField } from "../kit/fields.tsx"
import { Tabs } from "../kit/layout.tsx"
import { BindingField, BLANK, NamedBindings } from "./bindings.tsx"
import { useModeMemory } from "../forms/useModeMemory.ts"

export type Request = Partial<Omit<NodeConfig<"http">, "compensation">>

const METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"].map((value) => ({ value, label: value }))
const BODY_TYPES = [
  { value: "json", label: "JSON" },
  { value: "form", label: "A form" },
  { value: "multipart", label: "A form with files" },
  { value: "text", label: "Text" },
] as const
const TEXT = { type: "string" }

export const isHttpRead = ({ method = "GET" }: Request) => /^(GET|HEAD)$/i.test(method)

export const getUrlText = (url: Binding | undefined) =>
  url?.kind === "template" ? url.template : url?.kind === "literal" ? String(url.value) : undefined

/** The settings of an `http` node, or of a compensation's request. `set` changes some of them. */
export function HttpForm({ config, set }: { config: Request; set: (changes: Request) => void }) {
  const field = bindFields(config, set)
  const { method = "GET", bodyType = "json", body } = config
  const switchBody = useModeMemory<Request>(body ? "one_value" : "fields", { body, bodyFields: config.bodyFields })
  const hasBody = !isHttpRead(config) || body !== undefined || Object.keys(config.bodyFields ?? {}).length > 0
  return (
    <>
      <SelectField label="Method" options={METHODS} {...field("method")} value={method} />
      <BindingField label="URL" schema={TEXT} {...field("url")} />
      <CredentialField url={getUrlText(config.url)} {...field("credential")} />
      <NamedBindings label="Query" noun="parameter" schema={TEXT} {...field("query")} />
      <NamedBindings label="Headers" noun="header" schema={TEXT} {...field("headers")} />
      {hasBody && (
        <>
          <SelectField label="Send the body as" options={BODY_TYPES} {...field("bodyType")} value={bodyType} />
          <Tabs
            label="The body is"
            tabs={["fields", "one_value"]}
            value={body ? "one_value" : "fields"}
            onChange={(tab) =>
              set(switchBody(tab, { body: tab === "fields" ? undefined : BLANK, bodyFields: undefined }))
            }
          />
          {body ? (
            <BindingField label="Body" {...field("body")} />
          ) : (
            <NamedBindings label="Body" noun="field" {...field("bodyFields")} />
          )}
          <TextField
            label="Idempotency header"
            placeholder="None"
            hint="Only if the API has one, such as Idempotency-Key. A write is then retried, and is otherwise sent at most once."
            value={config.idempotencyHeader}
            onChange={(header) => set({ idempotencyHeader: header.trim() || undefined })}
          />
        </>
      )}
      <CheckField
        label="Ask a person first"
        value={config.needsApproval}
        onChange={(isNeeded) => set({ needsApproval: isNeeded || undefined })}
      />
    </>
  )
}
