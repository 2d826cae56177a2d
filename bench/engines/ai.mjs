// The AI SDK's own tool loop: what an engine built on generateText pays before adding anything.
import { createAiLoop } from "../lib/model.mjs"

export const open = () => ({
  async agent(turns) {
    const loop = await createAiLoop()
    return () => loop(turns)
  },
})
