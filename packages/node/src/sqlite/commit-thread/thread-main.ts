// The program of the commit thread. It posts one message once it has opened the file, and then one for each group.
import { pathToFileURL } from "node:url"
import { parentPort, workerData } from "node:worker_threads"
import { type Outcome, type Query, SyncConnection } from "../SyncConnection.ts"
import { decodeSlice, type Slice, type ThreadData } from "./messages.ts"

const { file, ...options } = workerData as ThreadData
// The file may have been deleted since the driver opened it.
const connection = new SyncConnection(new URL(`${pathToFileURL(file).href}?mode=rw`), options)
let queries: Query[] = []

/** Cloning an `Error` drops its own properties, such as `errcode`. */
function encodeOutcome(outcome: Outcome): Outcome {
  if (Array.isArray(outcome)) return outcome
  const { message, code, errcode } = outcome.error as Record<string, unknown>
  return { error: { message, code, errcode } }
}

parentPort!.on("message", (slice: Slice) => {
  for (const query of decodeSlice(slice)) queries.push(query)
  if (!slice.batchLengths) return
  let end = 0
  const batches = slice.batchLengths.map((length) => queries.slice(end, (end += length)))
  queries = []
  const { outcomes, commitMs } = connection.commit(batches, false)
  parentPort!.postMessage({ outcomes: outcomes.map(encodeOutcome), commitMs })
})
parentPort!.postMessage("ready")
