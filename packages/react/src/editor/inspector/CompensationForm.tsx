import type { Catalog } from "../../data/useCatalog.ts"
import { toOptions } from "../../forms/agent-fields.tsx"
import { DurationField } from "../../forms/DurationField.tsx"
import { Group } from "../../forms/lists.tsx"
import type { getCompensation } from "../../graph/model.ts"
import { BLANK, SchemaBindings } from "../../kinds/bindings.tsx"
import { HttpForm } from "../../kinds/HttpForm.tsx"
import { type Controlled, NumberField, SelectField } from "../../kit/fields.tsx"
import { useModeMemory } from "../../forms/useModeMemory.ts"

type Props = Controlled<ReturnType<typeof getCompensation>> & { catalog: Catalog }

const REQUEST = "\0request"
const NEW_REQUEST = { method: "DELETE", url: BLANK, query: {}, headers: {}, bodyType: "json" } as const

/** The call that undoes a node's write. Its enclosing `Upstream` must include that node. */
export function CompensationForm({ value: compensation, onChange, catalog }: Props) {
  const tool = catalog.tools?.find(({ id }) => id === compensation?.toolId)
  const { execution, http } = compensation ?? {}
  const switchCall = useModeMemory(http ? REQUEST : (compensation?.toolId ?? ""), compensation)
  return (
    <Group label="Compensation" hint="Called if the run fails or is cancelled after this node has completed.">
      <SelectField
        label="Undo it with"
        placeholder="Nothing"
        hint={tool?.description}
        options={[
          { value: REQUEST, label: "An HTTP request" },
          ...toOptions(catalog.tools?.filter(({ sideEffect }) => sideEffect === "write")),
        ]}
        value={http ? REQUEST : compensation?.toolId}
        onChange={(toolId) =>
          onChange(
            switchCall(
              toolId,
              toolId ? { ...(toolId === REQUEST ? { http: NEW_REQUEST } : { toolId }), args: {} } : undefined,
            ),
          )
        }
      />
      {compensation && (
        <>
          {http ? (
            <HttpForm config={http} set={(changes) => onChange({ ...compensation, http: { ...http, ...changes } })} />
          ) : (
            <SchemaBindings
              label="Its arguments"
              schema={tool?.inputSchema}
              value={compensation.args}
              onChange={(args) => onChange({ ...compensation, args })}
            />
          )}
          <details className="wf-fold">
            <summary>Its retries and time limit</summary>
            <div className="wf-stack">
              <DurationField
                label="Time limit of the compensation"
                placeholder="Default"
                value={execution?.timeoutMs}
                onChange={(timeoutMs) => onChange({ ...compensation, execution: { ...execution, timeoutMs } })}
              />
              <NumberField
                label="Retries of the compensation"
                hint="Setting this allows it to be repeated."
                placeholder="Default"
                min={0}
                max={10}
                value={execution?.retries?.limit}
                onChange={(limit) =>
                  onChange({ ...compensation, execution: { ...execution, retries: { ...execution?.retries, limit } } })
                }
              />
            </div>
          </details>
        </>
      )}
    </Group>
  )
}
