import { scriptedModel } from "weft-sdk/eval"
import { createConfig } from "../../../examples/support-desk/config.ts"

/** The support desk's host, with a model that streams `reply` and, with `isPaused`, stops after two words until released. */
export function openSupportDesk({ reply = "Looks like a refund to me.", isPaused = false } = {}) {
  const { promise: released, resolve: release } = Promise.withResolvers()
  const refunds = []
  const model = scriptedModel(reply)
  async function doStream(options) {
    let words = 0
    const pause = new TransformStream({
      async transform(part, out) {
        if (isPaused && part.type === "text-delta" && ++words > 2) await released
        out.enqueue(part)
      },
    })
    return { stream: (await model.doStream(options)).stream.pipeThrough(pause) }
  }
  const config = {
    ...createConfig({ payOut: (refund) => void refunds.push(refund) }),
    getModel: () => ({ ...model, doStream }),
  }
  return { config, release, refunds }
}

export const ref = (nodeId, path = "") => ({ kind: "ref", nodeId, path })
export const literal = (value) => ({ kind: "literal", value })

/** A trigger, these nodes in a row, and an Output. */
export function chain(nodes = [], triggerKind = "manual") {
  const all = [{ id: "start", kind: "trigger", config: { triggerKind } }, ...nodes, { id: "end", kind: "output" }]
  return {
    version: 1,
    nodes: all,
    edges: all.slice(1).map(({ id }, i) => ({ id: `e${i}`, source: all[i].id, target: id })),
  }
}
