import { createContext, use, useState } from "react"

/** The unsent notes by wait id, for a page whose filters unmount cards. */
export const UnsentNotes = createContext<Map<string, string> | undefined>(undefined)

/** What has been typed in a card: the note of an answer, and a message for each channel. */
export function useUnsentInput(waitId: string) {
  const notes = use(UnsentNotes)
  const [note, setNote] = useState(notes?.get(waitId) ?? "")
  const [payloads, setPayloads] = useState<ReadonlyMap<string, unknown>>(new Map())
  return {
    note,
    setNote: (text: string) => {
      notes?.set(waitId, text)
      setNote(text)
    },
    payloads,
    setPayload: (channel: string, payload: unknown) => setPayloads(new Map(payloads).set(channel, payload)),
    /** Forgets the message on `channel`, unless it has been edited since `sentPayload`. */
    clearPayload: (channel: string, sentPayload: unknown) =>
      setPayloads(
        (current) => new Map([...current].filter(([name, payload]) => name !== channel || payload !== sentPayload)),
      ),
  }
}

export type UnsentInput = ReturnType<typeof useUnsentInput>
