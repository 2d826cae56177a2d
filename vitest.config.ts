import { defineConfig } from "vitest/config"
import { BaseSequencer, type TestSpecification } from "vitest/node"

// No test may reach a real provider. An empty base URL is an error to the clients, so these are unset.
for (const provider of ["OPENAI", "ANTHROPIC"]) {
  delete process.env[`${provider}_API_KEY`]
  delete process.env[`${provider}_BASE_URL`]
}

const SLOW_FILE = /(conformance|simulation|isolation|nextjs|package|runtime)[\w-]*\.test\.ts$/

/** By size, the slowest files would start last, and leave one worker idle for minutes. */
class SlowFirstSequencer extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const { slow = [], other = [] } = Object.groupBy(await super.sort(files), ({ moduleId }) =>
      SLOW_FILE.test(moduleId) ? "slow" : "other",
    )
    return [...slow, ...other]
  }
}

export default defineConfig({
  ssr: { resolve: { conditions: ["weft-source", "node"] } },
  test: {
    include: ["packages/*/test/**/*.test.{ts,tsx}", "test/**/*.test.ts", "examples/**/*.test.ts"],
    testTimeout: 120_000,
    hookTimeout: 180_000,
    // Many tests wait for timers, leases or animation frames, so two workers would leave two cores partly idle.
    maxWorkers: 3,
    // A worker's files share their modules, so the engine is loaded and optimized once.
    isolate: false,
    restoreMocks: true,
    sequence: { sequencer: SlowFirstSequencer },
    env: {
      // Nor may one report to a vendor.
      WRANGLER_SEND_METRICS: "false",
      WRANGLER_SEND_ERROR_REPORTS: "false",
      WRANGLER_HIDE_BANNER: "true",
      CLOUDFLARE_CF_FETCH_ENABLED: "false",
      NEXT_TELEMETRY_DISABLED: "1",
      DO_NOT_TRACK: "1",
      // Child processes then strip the types of each source file only once.
      NODE_COMPILE_CACHE: `${import.meta.dirname}/node_modules/.cache/node`,
      // Wrangler would trace and store every binding call for its dashboard, which doubles workerd's CPU time.
      X_LOCAL_OBSERVABILITY: "false",
      X_LOCAL_EXPLORER: "false",
      // esbuild and tsc are Go programs, and need less CPU time if they collect garbage less often.
      GOGC: "400",
      WRANGLER_BUILD_CONDITIONS: "weft-source,workerd,worker,browser",
    },
  },
})
