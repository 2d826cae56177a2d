import { defineConfig } from "vitest/config"

export default defineConfig({
  ssr: { resolve: { conditions: ["weft-source", "node"] } },
  test: { include: ["test/live/*.live.ts"], testTimeout: 300_000, reporters: ["verbose"] },
})
