import type { ResultOf } from "weft-sdk/client"
import { useWfMutation, useWfQuery } from "../data/hooks.ts"
import { Dialog } from "../kit/Dialog.tsx"
import { SelectField, TextField, useFields } from "../kit/fields.tsx"

export type CredentialInfo = ResultOf<"listCredentials">[number]
type CredentialType = CredentialInfo["type"]

interface SecretField {
  /** A type's only field has no name, since it is the secret itself. */
  readonly name?: string
  readonly label: string
  readonly hint?: string
  readonly isVisible?: true
  readonly isOptional?: true
}

export const CREDENTIAL_TYPES: Record<CredentialType, { label: string; fields: readonly SecretField[] }> = {
  bearer: { label: "Bearer token", fields: [{ label: "Token" }] },
  header: {
    label: "Key in a header",
    fields: [
      { name: "name", label: "Header", isVisible: true },
      { name: "value", label: "Key" },
    ],
  },
  query: {
    label: "Key in the URL",
    fields: [
      { name: "name", label: "Query parameter", isVisible: true },
      { name: "value", label: "Key" },
    ],
  },
  basic: {
    label: "User name and password",
    fields: [
      { name: "username", label: "User name", isVisible: true },
      { name: "password", label: "Password", isOptional: true },
    ],
  },
  oauth2: {
    label: "OAuth 2",
    fields: [
      { name: "tokenUrl", label: "Token URL", isVisible: true },
      { name: "clientId", label: "Client id", isVisible: true },
      { name: "clientSecret", label: "Client secret", isOptional: true },
      {
        name: "refreshToken",
        label: "Refresh token",
        hint: "Leave it empty for the client credentials grant.",
        isOptional: true,
      },
      { name: "scope", label: "Scope", isVisible: true, isOptional: true },
    ],
  },
  signing: { label: "Webhook signing secret", fields: [{ label: "Signing secret" }] },
}

const CLIENT_AUTHENTICATIONS = [
  { value: "body", label: "In the body" },
  { value: "basic", label: "In a Basic header" },
]

/** People paste URLs, and separate them in any way. */
const parseDomains = (text: string) =>
  text
    .split(/[\s,;]+/)
    .filter(Boolean)
    .map((domain) => (domain.includes("://") ? (URL.parse(domain)?.host ?? domain) : domain))

function buildSecret(type: CredentialType, values: Readonly<Record<string, string | undefined>>): unknown {
  const { fields } = CREDENTIAL_TYPES[type]
  if (!fields[0]!.name) return values[""]
  const secret = Object.fromEntries(fields.map(({ name = "" }) => [name, values[name] || undefined]))
  if (type === "basic") return { password: "", ...values }
  return type === "oauth2" ? { ...secret, clientAuthentication: values.clientAuthentication } : secret
}

interface Props {
  initial?: Partial<CredentialInfo>
  /** Whether `initial` is stored, and is to be replaced. */
  isReplacing?: boolean
  onSaved?: (name: string) => void
  onClose: () => void
}

export function CredentialDialog({ initial = {}, isReplacing, onSaved, onClose }: Props) {
  const [{ name, type, domains, values }, field, set] = useFields({
    name: initial.name ?? "",
    type: initial.type ?? "bearer",
    domains: initial.domains?.join(", ") ?? "",
    values: {} as Record<string, string | undefined>,
  })
  const stored = useWfQuery("listCredentials", []).data
  const saving = useWfMutation(
    (client) =>
      client.setCredential({
        name: name.trim(),
        type,
        domains: type === "signing" ? [] : parseDomains(domains),
        secret: buildSecret(type, values),
      }),
    (saved) => {
      onSaved?.(saved.name)
      onClose()
    },
  )
  const isTaken = !isReplacing && stored?.some((other) => other.name === name.trim())
  const bindValue = (key: string) => ({
    value: values[key],
    onChange: (text: string) => set({ values: { ...values, [key]: text } }),
  })
  return (
    <Dialog
      title={isReplacing ? `Replace ${name}` : "New credential"}
      onClose={onClose}
      submit={{ label: "Save", mutation: saving, disabled: isTaken }}
    >
      {!isReplacing && <TextField label="Name" required hint={isTaken && "That name is taken."} {...field("name")} />}
      <SelectField
        label="Kind"
        options={Object.entries(CREDENTIAL_TYPES).map(([value, { label }]) => ({
          value: value as CredentialType,
          label,
        }))}
        value={type}
        onChange={(next) => set({ type: next, values: {} })}
      />
      {CREDENTIAL_TYPES[type].fields.map(({ name: key = "", label, hint, isVisible, isOptional }) => (
        <TextField
          key={key}
          label={label}
          hint={hint}
          required={!isOptional}
          type={isVisible ? "text" : "password"}
          autoComplete={isVisible ? "off" : "new-password"}
          {...bindValue(key)}
        />
      ))}
      {type === "oauth2" && (
        <SelectField
          label="Client authentication"
          options={CLIENT_AUTHENTICATIONS}
          {...bindValue("clientAuthentication")}
          value={values.clientAuthentication ?? "body"}
        />
      )}
      {type !== "signing" && (
        <TextField
          label="Hosts"
          required
          placeholder="api.example.com"
          hint="It is sent to these hosts and to no other. Separate them with commas."
          {...field("domains")}
        />
      )}
      <p className="wf-muted">Once it is saved, nobody can read the secret again.</p>
    </Dialog>
  )
}
