import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"

/** Takes a batch, and returns an Effect if the feed must wait for it before the next. */
export type Sink<A, E = never> = (batch: readonly A[]) => Effect.Effect<void, E> | undefined

/**
 * Pushes batches to a sink until it ends. Each delta of a reply passes through a feed, and not a `Stream`, because a
 * sink that keeps up is called directly: resuming a fiber for each delta costs more than all the rest of its path.
 */
export type Feed<A, E = unknown> = <SinkError = never>(sink: Sink<A, SinkError>) => Effect.Effect<void, E | SinkError>

export const convertFeedToStream = <A, E>(feed: Feed<A, E>): Stream.Stream<A, E> =>
  Stream.callback<readonly A[], E>(
    (queue) =>
      Queue.into(
        feed((batch) => Effect.asVoid(Queue.offer(queue, batch))),
        queue,
      ),
    { bufferSize: 1 },
  ).pipe(Stream.flattenIterable)

export const convertStreamToFeed =
  <A, E>(stream: Stream.Stream<A, E>): Feed<A, E> =>
  (sink) =>
    Stream.runForEachArray(stream, (batch) => sink(batch) ?? Effect.void)

export const collectFeed = <A, E, R>(feed: (sink: Sink<A>) => Effect.Effect<void, E, R>): Effect.Effect<A[], E, R> =>
  Effect.suspend(() => {
    const batches: (readonly A[])[] = []
    return Effect.map(
      feed((batch) => void batches.push(batch)),
      () => batches.flat(),
    )
  })
