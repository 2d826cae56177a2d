import { DurableObject } from "cloudflare:workers"
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { assertOptions } from "#internal/core"
import type { EventBody, RunEvent } from "weft-sdk/engine"
import { readEvents, redactEvent, type RunAccess, Storage, withArtifacts } from "#internal/sql"
import { addToSnapshot, createEmptySnapshot, toRoomMessages, type RoomMessage } from "../room/messages.ts"
import type { RoomPublisher, LiveEvents } from "../room/RoomFeed.ts"
import { RoomTimeline } from "../room/RoomTimeline.ts"
import { rejectSocketRequest } from "../room/socket.ts"
import { decodeSocketTags, readSocketTags } from "../room/connection.ts"
import { resolveDatabase, type TenancyOptions, type WeftEnv, WORKER_OPTIONS } from "../workspace/bindings.ts"
import { layerD1Storage } from "../client/layer.ts"
import { parseRoomName } from "../workspace/names.ts"

/** A room's methods. A stored run feeds its room by itself: these are for a host's own Workflow. */
export interface RunRoomMethods extends RoomPublisher {
  init(label?: string): Promise<void>
  setOutput(output: unknown): Promise<void>
  setError(error: string): Promise<void>
  /** Closes the room's sockets and deletes its events. */
  clear(): Promise<void>
}

/** By then, the run has stored the events that it had pushed. */
const RETRY_MS = 1500
const HOST_EVENTS_KEY = "events"

/** The Durable Object class that serves each run's WebSockets. Export it from the Worker, and bind it as `RUN_ROOM`. */
export function makeRunRoom<Env extends WeftEnv>(
  _config?: unknown,
  tenancy: TenancyOptions<Env> = {},
): new (ctx: DurableObjectState, env: Env) => DurableObject<Env> & RunRoomMethods {
  assertOptions("makeRunRoom", WORKER_OPTIONS, tenancy)
  // The only state that must survive an eviction is each socket's cursor, which is its attachment, and its tags.
  return class RunRoom extends DurableObject<Env> implements RunRoomMethods {
    #timeline = this.#createTimeline()
    /** Other calls arrive while D1 is being read, and must not send out of order. */
    readonly #sendLock = Semaphore.makeUnsafe(1)

    override async fetch(request: Request): Promise<Response> {
      const rejection = rejectSocketRequest(request)
      if (rejection) return rejection
      const url = new URL(request.url)
      const [cursor, tags] = [url.searchParams.get("cursor"), readSocketTags(url)]
      const { 0: client, 1: socket } = new WebSocketPair()
      const accept = Effect.gen({ self: this }, function* () {
        const snapshot = cursor === null ? yield* this.#buildSnapshot(decodeSocketTags(tags).access) : undefined
        this.ctx.acceptWebSocket(socket, tags)
        socket.serializeAttachment(Number(cursor))
        if (snapshot) sendMessage(socket, snapshot)
        yield* this.#catchUp([socket], false)
      })
      await Effect.runPromise(this.#sendLock.withPermit(accept))
      return new Response(null, { status: 101, webSocket: client })
    }

    async publish(live?: LiveEvents): Promise<number> {
      if (live) this.#timeline.push(live)
      const catchUp = Effect.suspend(() => this.#catchUp(this.ctx.getWebSockets(), !live))
      await Effect.runPromise(this.#sendLock.withPermit(catchUp))
      return this.ctx.getWebSockets().length
    }

    override async alarm(): Promise<void> {
      await this.publish()
    }

    /** Messages from clients are ignored. */
    override webSocketMessage(): void {}

    override webSocketClose(socket: WebSocket): void {
      socket.close()
    }

    init(label?: string): Promise<void> {
      const labelLogs: EventBody[] = label ? [{ type: "log", level: "info", message: label }] : []
      return this.#appendHostEvents(...labelLogs, { type: "status", status: "running" })
    }

    setOutput(output: unknown): Promise<void> {
      return this.#appendHostEvents({ type: "output", output }, { type: "status", status: "completed" })
    }

    setError(message: string): Promise<void> {
      return this.#appendHostEvents(
        { type: "error", error: { _tag: "Error", message } },
        { type: "status", status: "failed" },
      )
    }

    async clear(): Promise<void> {
      this.#timeline = this.#createTimeline()
      for (const socket of this.ctx.getWebSockets()) socket.close(1000, "The run was deleted.")
      await this.ctx.storage.deleteAlarm()
      await this.ctx.storage.deleteAll()
    }

    #createTimeline(): RoomTimeline {
      return new RoomTimeline((cursor, onEvent) => this.#readStored(cursor, onEvent))
    }

    async #appendHostEvents(...bodies: EventBody[]): Promise<void> {
      const events = (await this.ctx.storage.get<RunEvent[]>(HOST_EVENTS_KEY)) ?? []
      for (const body of bodies) events.push({ ...body, cursor: events.length + 1, ts: Date.now() })
      await this.ctx.storage.put(HOST_EVENTS_KEY, events)
      await this.publish()
    }

    readonly #readStored = Effect.fnUntraced(
      { self: this },
      function* (cursor: number, onEvent: (event: RunEvent) => void) {
        for (const event of (yield* Effect.promise(() => this.ctx.storage.get<RunEvent[]>(HOST_EVENTS_KEY))) ?? []) {
          eventsFromHost.add(event)
          onEvent(event)
        }
        if (!this.env.WF_DB && !tenancy.resolveDb) return
        const { runId, workspace } = parseRoomName(this.ctx.id.name ?? "")
        const database = resolveDatabase(this.env, workspace, tenancy)
        const store = yield* Effect.provide(
          Storage,
          layerD1Storage(this.env, database, () => Effect.void),
        )
        let page = yield* readEvents(store, runId, cursor)
        for (; page; page = page.hasMore ? yield* readEvents(store, runId, page.next) : undefined)
          for (const event of page.events) onEvent(withArtifacts(runId, event))
      },
    )

    #buildSnapshot(access: RunAccess) {
      const snapshot = { type: "snapshot" as const, data: createEmptySnapshot(), cursor: 0 }
      const addEvent = (event: RunEvent) => {
        for (const message of toVisibleMessages(event, access)) addToSnapshot(snapshot.data, message)
        snapshot.cursor = event.cursor
      }
      return Effect.as(this.#timeline.read(0, true, addEvent), snapshot)
    }

    /** Sockets at the same cursor, as nearly all are, share one read. */
    readonly #catchUp = Effect.fnUntraced({ self: this }, function* (sockets: WebSocket[], isStale: boolean) {
      const { storage } = this.ctx
      for (const [cursor, group] of Map.groupBy(sockets, (socket) => socket.deserializeAttachment() as number)) {
        const readers = group.map((socket) => ({ socket, ...decodeSocketTags(this.ctx.getTags(socket)) }))
        const sendEvent = (event: RunEvent) => {
          for (const { socket, access, isRaw } of readers) {
            const messages: RoomMessage[] = isRaw
              ? [{ type: "event", data: event, cursor: event.cursor }]
              : toVisibleMessages(event, access)
            for (const message of messages) if (message.cursor > cursor) sendMessage(socket, message)
          }
        }
        const isComplete = yield* Effect.catchCause(this.#timeline.read(cursor, isStale, sendEvent), () =>
          Effect.succeed(false),
        )
        if (!isComplete && (yield* Effect.promise(() => storage.getAlarm())) === null)
          yield* Effect.promise(() => storage.setAlarm(Date.now() + RETRY_MS))
      }
    })
  }
}

/** The host wrote these for its clients, with `init`, `setOutput` and `setError`, so they are not redacted. */
const eventsFromHost = new WeakSet<RunEvent>()

function toVisibleMessages(event: RunEvent, access: RunAccess): RoomMessage[] {
  const visible = eventsFromHost.has(event) ? event : redactEvent(event, access)
  return visible ? toRoomMessages(visible) : []
}

function sendMessage(socket: WebSocket, message: RoomMessage): void {
  if (socket.readyState !== WebSocket.OPEN) return
  socket.send(JSON.stringify(message))
  socket.serializeAttachment(message.cursor)
}
