import type { NodeConfig } from "weft-sdk/graph"
import { useHasWorkspaceScope } from "../data/access.ts"
import { useWfQuery } from "../data/hooks.ts"
import { ConfirmButton } from "../kit/ConfirmButton.tsx"
import { bindFields, type Controlled, SelectField, TextField } from "../kit/fields.tsx"
import { Button } from "../kit/primitives.tsx"
import { ErrorNotice } from "../kit/states.tsx"
import { CredentialField } from "./CredentialField.tsx"
import { useModeMemory } from "./useModeMemory.ts"

type Config = Partial<NodeConfig<"trigger">>

const SCHEMES = [
  { value: "standard-webhooks", label: "Standard Webhooks" },
  { value: "stripe", label: "Stripe" },
  { value: "github", label: "GitHub" },
  { value: "hmac", label: "Plain HMAC" },
] as const
const ALGORITHMS = (["sha256", "sha1", "sha512"] as const).map((value) => ({
  value,
  label: value.replace("sha", "SHA-"),
}))
const RESPONSES = [
  { value: "accepted", label: "At once" },
  { value: "output", label: "With the result" },
] as const
const REDELIVERIES = [
  { value: "deliveryId", label: "The same delivery id" },
  { value: "body", label: "The same body" },
] as const

export function WebhookFields({ value = {}, onChange }: Controlled<Config>) {
  const { signature, respondWith = "accepted", deduplicateBy = "deliveryId" } = value
  const field = bindFields(value, (changes) => onChange({ ...value, ...changes }))
  const switchScheme = useModeMemory(signature?.scheme ?? "", signature)
  const setSignature = (changes: object) => field("signature").onChange({ ...signature!, ...changes })
  return (
    <>
      <SelectField
        label="Signature"
        placeholder="None"
        hint={!signature && "Without one, anyone who has the address can start a run."}
        options={SCHEMES}
        value={signature?.scheme}
        onChange={(scheme) =>
          field("signature").onChange(
            switchScheme(
              scheme,
              scheme
                ? { scheme, credential: signature?.credential ?? "", previousCredential: signature?.previousCredential }
                : undefined,
            ),
          )
        }
      />
      {signature && (
        <>
          <CredentialField
            label="Secret"
            isSigning
            value={signature.credential}
            onChange={(credential = "") => setSignature({ credential })}
          />
          <CredentialField
            label="Previous secret"
            isSigning
            value={signature.previousCredential}
            onChange={(previousCredential) => setSignature({ previousCredential })}
          />
        </>
      )}
      {signature?.scheme === "hmac" && (
        <div className="wf-pair">
          <TextField
            label="Header"
            placeholder="x-signature"
            value={signature.header}
            onChange={(header) => setSignature({ header: header || undefined })}
          />
          <SelectField
            label="Hash"
            options={ALGORITHMS}
            value={signature.algorithm ?? "sha256"}
            onChange={(algorithm) => setSignature({ algorithm })}
          />
        </div>
      )}
      <SelectField label="Responds" options={RESPONSES} {...field("respondWith")} value={respondWith} />
      <SelectField
        label="Starts no second run for"
        options={REDELIVERIES}
        {...field("deduplicateBy")}
        value={deduplicateBy}
      />
    </>
  )
}

/** The address of a published webhook, on the origin of this page. */
export function WebhookAddress({ workflowId }: { workflowId: string }) {
  const { data, error } = useWfQuery("getWebhookPath", [workflowId], {
    enabled: useHasWorkspaceScope("definitions:edit"),
  })
  if (!data) return <ErrorNotice error={error} />
  if (!data.path) return <p className="wf-muted">Publish the workflow to get its address.</p>
  const address = location.origin + data.path
  return (
    <>
      <TextField
        label="Address"
        hint="Keep it secret. Send a POST to it."
        readOnly
        value={address}
        onChange={() => {}}
      />
      <div className="wf-row">
        <Button variant="outline" size="sm" onClick={() => void navigator.clipboard?.writeText(address)}>
          Copy
        </Button>
        <ConfirmButton label="Replace" subject="the address" act={(client) => client.rotateWebhookPath(workflowId)}>
          The current address stops working at once.
        </ConfirmButton>
      </div>
    </>
  )
}
