import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Layer from "effect/Layer"
import * as ManagedRuntime from "effect/ManagedRuntime"
import { onTestFinished } from "vitest"
import { Notifier, SERVICES, Storage } from "#internal/sql"
import { layerRunPoller, POLL_MS } from "../../packages/sql/src/runtime/runs/poller.ts"

const FAST_POLL_MS = 15

/**
 * Gives `weft` a second run poller, which polls every `FAST_POLL_MS`, until the test ends. Otherwise, each
 * result or event from another process takes up to `POLL_MS` to arrive.
 */
export async function installFastPoller(weft) {
  const { context } = weft[SERVICES]
  const clock = Context.get(context, Clock.Clock)
  const sleep = (duration) =>
    clock.sleep(Duration.toMillis(duration) === POLL_MS ? Duration.millis(FAST_POLL_MS) : duration)
  const fastContext = Context.add(context, Clock.Clock, Object.create(clock, { sleep: { value: sleep } }))
  const services = Layer.merge(Layer.succeedContext(fastContext), Notifier.layerLocal)
  const { registry } = Context.get(context, Storage).live
  const { poller } = registry
  const runtime = ManagedRuntime.make(Layer.provide(layerRunPoller, services))
  await runtime.context()
  // Only the first poller receives PostgreSQL's notifications.
  const pollers = [poller, registry.poller]
  registry.poller = {
    watch(runId, listener) {
      const unsubscribers = pollers.map((source) => source.watch(runId, listener))
      return () => unsubscribers.forEach((unsubscribe) => unsubscribe())
    },
  }
  onTestFinished(() => runtime.dispose())
}
