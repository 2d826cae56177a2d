import type { WfWait } from "weft-sdk/client"
import type { Schema } from "../forms/schema.ts"
import { getInitialValue, SchemaField } from "../forms/SchemaField.tsx"
import { Button, Form } from "../kit/primitives.tsx"
import { Loading } from "../kit/states.tsx"
import type { Answer } from "./useAnswer.ts"
import type { UnsentInput } from "./useUnsentInput.ts"
import { useWaitForm } from "./useWaitForm.ts"

/** A form for each channel that a run is waiting on. */
export function SendMessage({ wait, answer, input }: { wait: WfWait; answer: Answer; input: UnsentInput }) {
  const form = useWaitForm(wait.id)
  const { payloads } = input
  if (form.isPending) return <Loading />
  return wait.channels?.map((channel) => {
    const schema = form.data?.messageSchemas?.[channel] as Schema | undefined
    const payload = payloads.has(channel) ? payloads.get(channel) : schema && getInitialValue(schema)
    const send = () =>
      answer.send(
        (client) => client.sendChannel({ runId: wait.runId, channel, payload }),
        () => input.clearPayload(channel, payload),
      )
    // A sent message's form is empty, and a second Enter must not send that.
    const isSent = answer.isAccepted && !payloads.has(channel)
    return (
      <Form key={channel} className="wf-stack" onSubmit={send}>
        <SchemaField
          label={`Message on ${channel}`}
          schema={schema}
          value={payload}
          onChange={(next) => input.setPayload(channel, next)}
        />
        <div className="wf-row">
          <Button type="submit" variant="outline" disabled={answer.isPending || isSent}>
            Send
          </Button>
          {isSent && <small role="status">Sent.</small>}
          {answer.isClosed && !isSent && <small role="status">The run is not waiting for a message right now.</small>}
        </div>
      </Form>
    )
  })
}
