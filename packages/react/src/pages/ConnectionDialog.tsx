import { useState } from "react"
import type { ResultOf } from "weft-sdk/client"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { CredentialField } from "../forms/CredentialField.tsx"
import { Dialog } from "../kit/Dialog.tsx"
import { CheckField, Field, SelectField, TextField, useFields } from "../kit/fields.tsx"
import { pluralize } from "../kit/format.ts"
import { Button, Input } from "../kit/primitives.tsx"
import { Notice } from "../kit/states.tsx"

export type Connection = ResultOf<"listConnections">[number]
type Offer = ResultOf<"discoverConnection">
type Operation = Offer["operations"][number]
/** By name, the chosen operations. */
type Choices = ReadonlyMap<string, Pick<Connection["tools"][number], "recovery" | "needsApproval">>

export const CONNECTION_KINDS = [
  { value: "openapi", label: "OpenAPI document" },
  { value: "mcp", label: "MCP server" },
] as const

const MAX_SHOWN_OPERATIONS = 200

/** Asks for a source, and then for the operations of it to use. */
export function ConnectionDialog({ stored, onClose }: { stored?: Connection; onClose: () => void }) {
  const [{ name, kind, url, document, baseUrl, credential }, field, set] = useFields({
    name: stored?.name ?? "",
    kind: stored?.kind ?? "openapi",
    url: stored?.url ?? "",
    document: undefined as string | undefined,
    baseUrl: stored?.baseUrl ?? "",
    credential: stored?.credential ?? undefined,
  })
  const [choices, setChoices] = useState<Choices>(new Map(stored?.tools.map((tool) => [tool.name, tool])))
  const isTaken = useWfQuery("listConnections", []).data?.some((other) => !stored && other.name === name)
  const hasFile = kind === "openapi" && document !== undefined
  const source = {
    kind,
    credential,
    ...(hasFile ? { document } : { url }),
    ...(kind === "openapi" && baseUrl && { baseUrl }),
  }

  const discovery = useWfMutation((client) =>
    client.discoverConnection(source).catch((error: unknown) => {
      if ((error as { code?: unknown }).code !== "BodyTooLargeError") throw error
      set({ document: undefined })
      throw new Error("The file is too large to upload. Enter the document's URL instead.", { cause: error })
    }),
  )
  const chosen = [...choices].filter(([key]) => discovery.data?.operations.some((operation) => operation.name === key))
  const saving = useWfMutation(
    (client) =>
      client.setConnection({
        ...source,
        name,
        operations: chosen.map(([key]) => key),
        recovery: Object.fromEntries(chosen.map(([key, { recovery }]) => [key, recovery])),
        needsApproval: Object.fromEntries(chosen.map(([key, { needsApproval }]) => [key, needsApproval])),
      }),
    onClose,
  )
  const title = stored ? `Change ${stored.name}` : "New connection"
  if (discovery.data) {
    const submit = {
      label: `Save with ${pluralize(chosen.length, "tool")}`,
      mutation: saving,
      disabled: chosen.length === 0,
    }
    return (
      <Dialog wide title={title} onClose={onClose} submit={submit}>
        <OperationList
          offer={discovery.data}
          choices={choices}
          onChange={setChoices}
          onBack={() => discovery.reset()}
        />
      </Dialog>
    )
  }
  return (
    <Dialog
      title={title}
      onClose={onClose}
      submit={{ label: "List its operations", mutation: discovery, disabled: isTaken }}
    >
      {!stored && (
        <TextField
          label="Name"
          required
          hint={isTaken ? "That name is taken." : "The ids of its tools start with it."}
          value={name}
          onChange={(text) => set({ name: text.replaceAll(" ", "_") })}
        />
      )}
      <SelectField label="Kind" options={CONNECTION_KINDS} {...field("kind")} />
      {!hasFile && <TextField label={kind === "mcp" ? "Server URL" : "Document URL"} required {...field("url")} />}
      {kind === "openapi" && (
        <>
          <Field label="Or a file" hint="OpenAPI 3, as JSON or YAML.">
            {(id) => (
              <Input
                id={id}
                type="file"
                accept=".json,.yaml,.yml"
                onChange={async ({ target }) => set({ document: await target.files?.[0]?.text() })}
              />
            )}
          </Field>
          <TextField label="Base URL" placeholder="As in the document" {...field("baseUrl")} />
        </>
      )}
      <CredentialField url={baseUrl || url} {...field("credential")} />
    </Dialog>
  )
}

interface ListProps {
  offer: Offer
  choices: Choices
  onChange: (choices: Choices) => void
  onBack: () => void
}

function OperationList({ offer: { operations, unsupported }, choices, onChange, onBack }: ListProps) {
  const [search, setSearch] = useState("")
  const found = operations.filter(({ name, description }) =>
    `${name} ${description}`.toLowerCase().includes(search.trim().toLowerCase()),
  )
  const shown = found.slice(0, MAX_SHOWN_OPERATIONS)
  // A write asks for approval until the author says otherwise.
  const toChoice = ({ name, recovery }: Operation) =>
    [name, choices.get(name) ?? { recovery, needsApproval: recovery !== "read-only" }] as const
  const update = (name: string, changes: object) =>
    onChange(new Map(choices).set(name, { ...choices.get(name)!, ...changes }))
  return (
    <>
      <div className="wf-row">
        <Button variant="ghost" size="sm" onClick={onBack}>
          Back
        </Button>
        <Input
          type="search"
          aria-label="Search operations"
          placeholder="Search"
          value={search}
          onChange={({ target }) => setSearch(target.value)}
        />
        <Button variant="outline" size="sm" onClick={() => onChange(new Map([...choices, ...shown.map(toChoice)]))}>
          Choose these
        </Button>
      </div>
      {shown.map((operation) => {
        const { name, description, method } = operation
        const choice = choices.get(name)
        return (
          <div key={name} className="wf-item" role="group" aria-label={name}>
            <CheckField
              label={name}
              hint={[!description.startsWith(`${method} `) && method, description.split("\n")[0]]
                .filter(Boolean)
                .join(" · ")}
              value={choice !== undefined}
              onChange={(isChosen) =>
                onChange(
                  new Map(isChosen ? [...choices, toChoice(operation)] : [...choices].filter(([key]) => key !== name)),
                )
              }
            />
            {choice && (
              <div className="wf-row">
                <CheckField
                  label="Ask a person first"
                  value={choice.needsApproval}
                  onChange={(needsApproval) => update(name, { needsApproval })}
                />
                {operation.recovery !== "read-only" && (
                  <CheckField
                    label="It only reads"
                    value={choice.recovery === "read-only"}
                    onChange={(isRead) =>
                      update(
                        name,
                        isRead ? { recovery: "read-only", needsApproval: false } : { recovery: operation.recovery },
                      )
                    }
                  />
                )}
              </div>
            )}
          </div>
        )
      })}
      {found.length > shown.length && <small>Search to see the other {found.length - shown.length}.</small>}
      {unsupported.length > 0 && (
        <Notice tone="warning">
          Not supported:{" "}
          {unsupported
            .slice(0, 10)
            .map(({ name, reason }) => `${name} (${reason})`)
            .join("; ")}
          {unsupported.length > 10 && `, and ${unsupported.length - 10} more`}.
        </Notice>
      )}
    </>
  )
}
