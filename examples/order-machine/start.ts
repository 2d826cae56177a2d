// node --conditions=weft-source examples/order-machine/start.ts
import { once } from "node:events"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { defineMachine } from "weft-sdk"
import { createWeft } from "weft-sdk/node"
import { createOrderMachine } from "./machine.ts"
import { barista } from "./model.ts"

const shop = createServer((request, response) => {
  response.end(JSON.stringify(request.url === "/tools/charge" ? { receipt: "R-1001" } : { price: 3 }))
})
await once(shop.listen(0, "127.0.0.1"), "listening")
const domain = `127.0.0.1:${(shop.address() as AddressInfo).port}`

const weft = await createWeft({
  database: ":memory:",
  config: {
    getModel: () => barista,
    // Loopback is blocked unless it is listed, and the token goes to the shop only.
    egress: { allow: ["127.0.0.1"], secrets: () => ({ value: "example-token", domains: [domain] }) },
  },
})

const run = await weft.start({ graph: defineMachine(createOrderMachine(`http://${domain}`), { modelId: "barista" }) })
const customer: [channel: string, text?: string][] = [
  ["message", "A coffee, please."],
  ["message", "And a bun."],
  ["message", "I'd like to pay."],
  ["confirm"],
]
for await (const event of run.events()) {
  if (event.type === "text") process.stdout.write(event.delta)
  if (event.type === "log") console.log(`  [${event.message}]`)
  if (event.type !== "wait") continue
  const [channel, text] = customer.shift()!
  console.log(`\n> ${text ?? channel}`)
  await run.sendChannel(channel, text)
}
console.log(JSON.stringify(await run.result()))
await weft.close()
shop.close()
