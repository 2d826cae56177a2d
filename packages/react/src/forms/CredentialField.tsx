import { useState } from "react"
import { useHasWorkspaceScope } from "../data/access.ts"
import { useWfQuery } from "../data/hooks.ts"
import { type Controlled, SelectField } from "../kit/fields.tsx"
import { CredentialDialog } from "./CredentialDialog.tsx"

const NEW = "\0new"

interface Props extends Controlled<string | undefined> {
  label?: string
  /** Whether it verifies webhooks. Otherwise it authenticates requests. */
  isSigning?: boolean
  /** A URL that it will be sent to. */
  url?: string | undefined
}

/** Chooses a credential, or creates one. */
export function CredentialField({ label = "Credential", isSigning = false, url, value, onChange }: Props) {
  const canManage = useHasWorkspaceScope("credentials:manage")
  const [isCreating, setCreating] = useState(false)
  const stored = useWfQuery("listCredentials", []).data ?? []
  const options = stored
    .filter(({ type }) => (type === "signing") === isSigning)
    .map(({ name }) => ({ value: name, label: name }))
  const host = URL.parse(url ?? "")?.host
  const chosen = stored.find(({ name }) => name === value)
  return (
    <>
      <SelectField
        label={label}
        placeholder="None"
        hint={chosen && !isSigning && `It is sent only to ${chosen.domains.join(", ")}.`}
        options={canManage ? [...options, { value: NEW, label: "A new credential…" }] : options}
        value={value}
        onChange={(name) => (name === NEW ? setCreating(true) : onChange(name || undefined))}
      />
      {isCreating && (
        <CredentialDialog
          initial={{ name: chosen ? "" : value, type: isSigning ? "signing" : "bearer", domains: host ? [host] : [] }}
          onSaved={onChange}
          onClose={() => setCreating(false)}
        />
      )}
    </>
  )
}
