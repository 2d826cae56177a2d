import { useId } from "react"
import { useNavigation } from "../kit/navigation.tsx"
import { useWfClient } from "../data/context.ts"
import { useCan, useWfQuery } from "../data/hooks.ts"
import { ManualDraftControls, SaveErrorNotice } from "../drafts/DraftStatus.tsx"
import { createRowSource, type RowValue, toRowSnapshot } from "../drafts/manual-sources.ts"
import { useManualDraft } from "../drafts/useDraft.ts"
import { JsonField, SelectField, TextField } from "../kit/fields.tsx"
import { Page, Section } from "../kit/layout.tsx"
import { Button, Form } from "../kit/primitives.tsx"
import { Empty, Loaded, Loading, Notice } from "../kit/states.tsx"
import { CheckEditor, CHECKS } from "./CheckEditor.tsx"
import { DeleteButton } from "./DeleteButton.tsx"
import type { EvalCheck, EvalRow, EvalSet } from "./model.ts"
import { Responses } from "./Responses.tsx"
import { RowChanges } from "./RowChanges.tsx"
import { useCheckTargets } from "./useCheckTargets.ts"

const MODES = [
  { value: "mocked", label: "Give fixtures" },
  { value: "live", label: "Really read" },
  { value: "frozen", label: "Agents get none" },
] as const
const OPS = [
  { value: "and", label: "Every check passes" },
  { value: "or", label: "Any check passes" },
] as const

export function EvalRowPage({ setId, rowId }: { setId: string; rowId: string }) {
  const query = useWfQuery("getEvalSet", [setId])
  // The editor opens on the current row, and then stays through later reads.
  if (query.isFetching && !query.isFetchedAfterMount) return <Loading />
  return (
    <Loaded query={query}>
      {({ set, rows }) => {
        const row = rows.find(({ id }) => id === rowId)
        // A row that was just made is not in the cached set yet.
        return row ? (
          <RowEditor key={row.id} set={set} stored={row} />
        ) : (
          !query.isFetching && <Empty title="This row is not in the set" />
        )
      }}
    </Loaded>
  )
}

function RowEditor({ set, stored }: { set: EvalSet; stored: EvalRow }) {
  const formId = useId()
  const current = useNavigation().query.get("check")
  const mayEdit = useCan()("definitions:edit")
  const source = createRowSource(useWfClient(), `${set.id}/samples/${stored.id}`)
  const [draft, save] = useManualDraft(source, toRowSnapshot(stored), !mayEdit)
  const { value: row, status } = draft.state
  const setRow = (edited: RowValue) => draft.edit(() => edited, "row")
  const targets = useCheckTargets(set.id)
  const { input, tools, checks } = row
  const { approvals, decisions, messages } = tools
  // The server validates the JSON fields, and its error is shown.
  const change = (part: "input" | "tools", field: string) => (value: unknown) =>
    setRow({ ...row, [part]: { ...row[part], [field]: value } })
  const bindInvalidText = (field: string) => ({
    value: row.invalidTexts?.[field],
    onChange(text: string | undefined) {
      if (text === row.invalidTexts?.[field]) return
      draft.edit((value) => ({ ...value, invalidTexts: { ...value.invalidTexts, [field]: text } }), "row")
    },
  })
  const setChecks = (list: readonly EvalCheck[]) => setRow({ ...row, checks: { ...checks, checks: list } })
  const setKind = (kind: EvalRow["input"]["kind"]) => {
    const { variables } = input
    setRow({
      ...row,
      input: kind === "conversation" ? { kind, variables, turns: [{ role: "user", text: "" }] } : { kind, variables },
    })
  }
  const actions = mayEdit && (
    <>
      <ManualDraftControls draft={draft} />
      <DeleteButton
        name={stored.name}
        remove={(client) => client.deleteEvalRow(stored.id).then(draft.discard)}
        returnTo={`evals/${set.id}`}
      />
      <Button type="submit" form={formId} disabled={status === "saving" || status === "conflict"}>
        Save
      </Button>
    </>
  )
  return (
    <Page title={stored.name} parent={{ label: set.name, to: `evals/${set.id}` }} actions={actions}>
      <SaveErrorNotice
        draft={draft}
        compare={(before, after) => <RowChanges before={before} after={after} targets={targets} />}
      />
      <Form id={formId} onSubmit={save}>
        <fieldset className="wf-eval-form" disabled={!mayEdit}>
          <div className="wf-grid">
            <TextField label="Name" required value={row.name} onChange={(name) => setRow({ ...row, name })} />
            <TextField
              label="Description"
              value={row.description ?? ""}
              onChange={(description) => setRow({ ...row, description: description || null })}
            />
          </div>
          <div className="wf-grid">
            <Section title="Input">
              <SelectField
                label="Kind"
                options={["trigger", "task", "conversation"]}
                value={input.kind}
                onChange={setKind}
              />
              {input.kind === "trigger" && (
                <JsonField
                  label="Payload"
                  rows={6}
                  value={input.payload}
                  onChange={change("input", "payload")}
                  invalidText={bindInvalidText("payload")}
                />
              )}
              {input.kind === "conversation" && (
                <JsonField
                  label="Turns"
                  rows={6}
                  value={input.turns}
                  onChange={change("input", "turns")}
                  invalidText={bindInvalidText("turns")}
                />
              )}
              <JsonField
                label="Variables"
                rows={2}
                hint={`For prompts, as in {"name": "text"}.`}
                value={input.variables}
                onChange={change("input", "variables")}
                invalidText={bindInvalidText("variables")}
              />
            </Section>
            <Section title="Tools">
              <SelectField
                label="Tools that read"
                options={MODES}
                value={tools.mode}
                onChange={(mode) => setRow({ ...row, tools: { mode, approvals, decisions, messages } })}
              />
              {tools.mode === "mocked" && (
                <JsonField
                  label="Fixtures"
                  rows={6}
                  hint="Each tool’s result, by its id."
                  value={tools.fixtures}
                  onChange={change("tools", "fixtures")}
                  invalidText={bindInvalidText("fixtures")}
                />
              )}
              <SelectField
                label={decisions?.length ? "Other approvals" : "Approvals"}
                options={["approve", "deny"]}
                hint="Tools that write never really run."
                value={approvals ?? "approve"}
                onChange={change("tools", "approvals")}
              />
            </Section>
          </div>
          <Responses tools={tools} targets={targets} onChange={(changed) => setRow({ ...row, tools: changed })} />
          <Section
            title="Checks"
            actions={
              <Button
                variant="outline"
                size="sm"
                onClick={() => setChecks([...checks.checks, CHECKS.output_match.blank])}
              >
                Add check
              </Button>
            }
          >
            {checks.checks.length === 0 && <Notice tone="warning">A row with no checks counts as an error.</Notice>}
            {checks.checks.map((check, i) => (
              <CheckEditor
                key={i}
                check={check}
                targets={targets}
                number={i + 1}
                isCurrent={current === String(i)}
                onChange={(changed) => setChecks(checks.checks.with(i, changed))}
                onRemove={() => setChecks(checks.checks.toSpliced(i, 1))}
              />
            ))}
            {checks.checks.length > 1 && (
              <SelectField
                label="The row passes when"
                options={OPS}
                value={checks.op}
                onChange={(op) => setRow({ ...row, checks: { ...checks, op } })}
              />
            )}
          </Section>
        </fieldset>
      </Form>
    </Page>
  )
}
