#!/usr/bin/env node
// What an http node adds to a bare fetch, and what a code node costs, in chains of 200.
// Build first: npm run build && node bench/features/integrations.mjs
import { once } from "node:events"
import { createServer } from "node:http"
import { compileGraph } from "weft-sdk/engine"
import { createWeft } from "weft-sdk/node"
import { median } from "../lib/engines.mjs"
import { createTempDatabase, expectEqual, measureMs } from "../lib/feature.mjs"

const COUNT = 200
const api = createServer((request, response) => {
  request.resume().on("end", () => response.setHeader("content-type", "application/json").end('{"n":1}'))
}).listen(0, "127.0.0.1")
await once(api, "listening")
const host = `127.0.0.1:${api.address().port}`
const url = { kind: "literal", value: `http://${host}/orders` }

function buildChain(kind, config) {
  const steps = Array.from({ length: COUNT }, (_, index) => ({ id: `n${index}`, kind, config }))
  const nodes = [
    { id: "in", kind: "trigger", config: { triggerKind: "manual" } },
    ...steps,
    { id: "out", kind: "output" },
  ]
  const edges = nodes.slice(1).map(({ id }, index) => ({ id, source: nodes[index].id, target: id }))
  return compileGraph({ version: 1, nodes, edges })
}

async function measureMicroseconds(run) {
  const samples = []
  for (let round = 0; round < 11; round++) samples.push(await measureMs(run))
  return Math.round((median(samples.slice(4)) * 1000) / COUNT)
}

const measureFetch = (init) =>
  measureMicroseconds(async () => {
    for (let index = 0; index < COUNT; index++) expectEqual((await (await fetch(url.value, init)).json()).n, 1)
  })

const costs = {
  "fetch, GET": { bare: await measureFetch() },
  "fetch, POST": { bare: await measureFetch({ method: "POST", body: "{}" }) },
}
const chains = {
  "http, GET": buildChain("http", { url }),
  "http, GET with a credential": buildChain("http", { url, credential: "shop" }),
  "http, POST": buildChain("http", { method: "POST", url, body: { kind: "literal", value: {} } }),
  code: buildChain("code", { code: "({ n }: { n: number }) => ({ n: Math.max(n, 0) })" }),
}
for (const synchronous of ["normal", "full"]) {
  await using weft = await createWeft({
    config: { egress: { allow: ["127.0.0.1"] } },
    database: createTempDatabase(),
    encryptionKey: crypto.getRandomValues(new Uint8Array(32)).toBase64(),
    synchronous,
  })
  await weft.credentials.set({ name: "shop", type: "bearer", domains: [host], secret: "example-token" })
  for (const [name, graph] of Object.entries(chains)) {
    costs[name] ??= {}
    costs[name][`SQLite, ${synchronous}`] = await measureMicroseconds(async () => {
      const output = await (await weft.start({ graph, triggerInput: { n: 1 } })).result()
      expectEqual((output.body ?? output).n, 1)
    })
  }
}
console.log("Microseconds for each request or node:")
console.table(costs)
api.close().closeAllConnections()
