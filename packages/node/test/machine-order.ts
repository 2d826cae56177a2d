import { expect, vi } from "vitest"
import { defineMachine } from "weft-sdk/engine"
import { createOrderMachine } from "../../../examples/order-machine/machine.ts"
import { startLoopbackServer } from "./egress-server.ts"

export const shopEgress = { allow: ["127.0.0.1"], secrets: () => ({ value: "shop-token", domains: ["127.0.0.1"] }) }

/** Takes an order with a restart in each state, also while each of its two tools is in flight. */
export async function expectOrderSurvivesRestarts({ weft, restart }) {
  const requests = []
  const port = await startLoopbackServer(({ url, headers }, response) => {
    requests.push([url, headers.authorization])
    if (url === "/prices/coffee") response.end(`{"price":3}`)
  })
  // With no recovery class, neither tool may be called twice.
  const graph = defineMachine(
    { ...createOrderMachine(`http://127.0.0.1:${port}`), recovery: {} },
    { modelId: "barista" },
  )
  const run = await weft.start({ graph })
  const waitUntil = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 20 })
  const waitForWaitAt = (path) =>
    waitUntil(async () => {
      expect((await run.status()).error).toBeNull()
      return (await weft.listWaits({ runId: run.id })).find((wait) => wait.path.includes(path))
    })
  const reconcile = async (path, output) =>
    weft.reconcile((await waitForWaitAt(path)).id, { outcome: "succeeded", output })

  await run.sendChannel("message", "Let me pay.")
  await run.sendChannel("message", "A coffee.")
  await waitForWaitAt("wait:2")
  await restart(run.id)

  await run.sendChannel("message", "And a bun.")
  await waitUntil(() => requests.length === 2)
  await restart(run.id)
  await reconcile("call:addToCart", { cart: ["coffee", "bun"], total: 5 })

  await run.sendChannel("message", "Now I will pay.")
  await waitForWaitAt("wait:4")
  await restart(run.id)

  await run.sendChannel("checkout")
  await run.sendChannel("confirm")
  await waitUntil(() => requests.length === 3)
  await restart(run.id)
  await reconcile("call:charge", { receipt: "R-1" })

  expect(await run.result()).toEqual({
    value: "placed",
    context: { cart: ["coffee", "bun"], total: 5, receipt: "R-1" },
  })
  expect(requests).toEqual(["/prices/coffee", "/prices/bun", "/tools/charge"].map((url) => [url, "Bearer shop-token"]))
  const [events, steps] = [await Array.fromAsync(run.events()), await run.steps()]
  expect(events.flatMap(({ type, message }) => (type === "log" ? message : []))).toEqual([
    `Ignored: No guard of state "ordering" let event "checkout" through.`,
    "ordering -> pricing (addItem)",
    "pricing -> ordering (onDone)",
    "ordering -> pricing (addItem)",
    "pricing -> ordering (onDone)",
    "ordering -> confirming (checkout)",
    `Ignored: State "confirming" does not take event "checkout".`,
    "confirming -> charging (confirm)",
    "charging -> placed (onDone)",
  ])
  expect(events.filter(({ type }) => type === "usage")).toHaveLength(8)
  expect(JSON.stringify([events, steps])).not.toContain("shop-token")
}
