import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { isFinal, isLastEvent } from "#internal/core"
import type { RunEvent } from "weft-sdk/engine"
import type { Runs } from "weft-sdk/storage"
import type { GraphWorkflowParams, WeftEnv } from "../workspace/bindings.ts"
import { connectToRoom } from "./connection.ts"

type RunOperations = Runs["Service"]

/** A room may have missed a push, so one that is silent for this long is checked against D1. */
const IDLE_TIMEOUT_MS = 15_000

/** `Runs.events`, fed by the run's room. Polling D1 would be a second late, and soon use up a request's queries. */
export const followThroughRoom =
  (env: WeftEnv, workspace: string | undefined, runs: RunOperations): RunOperations["events"] =>
  (runId, options = {}) => {
    if (options.follow === false) return runs.events(runId, options)
    return Stream.suspend(() => {
      let { cursor = 0 } = options
      const readStored = (follow: boolean) => Stream.suspend(() => runs.events(runId, { cursor, follow }))
      const live = Stream.suspend(() => subscribeToRoom(env, { runId, workspace }, cursor)).pipe(
        Stream.timeout(IDLE_TIMEOUT_MS),
        Stream.catch(() => readStored(true)),
      )
      const followOnce = (): ReturnType<RunOperations["events"]> =>
        Stream.unwrap(
          Effect.map(runs.describe(runId), ({ status }) =>
            isFinal(status)
              ? readStored(true)
              : readStored(false).pipe(Stream.concat(live), Stream.concat(Stream.suspend(followOnce))),
          ),
        )
      return followOnce().pipe(
        Stream.tap((event) => Effect.sync(() => (cursor = event.cursor))),
        Stream.takeUntil(isLastEvent),
      )
    })
  }

/** Fails if the room is unreachable or closes the socket. */
const subscribeToRoom = (env: WeftEnv, run: GraphWorkflowParams, cursor: number) =>
  Stream.callback<RunEvent, "disconnected">((queue) => {
    const fail = () => Effect.runSync(Queue.fail(queue, "disconnected"))
    const connect = Effect.tryPromise(async () => {
      const settings = { access: { canInspect: true, canApprove: true }, isRaw: true }
      const socket = (await connectToRoom(env, run, String(cursor), settings)).webSocket!
      socket.addEventListener("message", ({ data }) => void Queue.offerUnsafe(queue, JSON.parse(data as string).data))
      socket.addEventListener("close", fail)
      socket.addEventListener("error", fail)
      socket.accept()
      return socket
    })
    return Effect.acquireRelease(connect, (socket) => Effect.ignore(Effect.try(() => socket.close()))).pipe(
      Effect.catch(() => Effect.sync(fail)),
    )
  })
