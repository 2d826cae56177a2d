import { expect, it } from "vitest"
import { exec, root } from "./support/cli.ts"

const TIMEOUT_MS = 400_000

// In a process of its own, since it replaces the event loop's timers.
const simulate = (...args) =>
  exec(process.execPath, ["--conditions=weft-source", "test/simulation/main.ts", ...args], { cwd: root })

it(
  "violates no guarantee over 500 seeds, which cover every fault and every feature of code steps and compensation",
  async () => {
    const { code, stderr, json } = await simulate("--seeds=500")
    expect(code, stderr).toBe(0)
    const { faults, covered, seeds } = json()
    expect([seeds, Object.keys(faults).length, Object.keys(covered).length]).toEqual([500, 9, 22])
    expect(Math.min(...Object.values({ ...faults, ...covered }))).toBeGreaterThan(4)
  },
  TIMEOUT_MS,
)

const [REPAIRS, THREADS, COMPENSATION] = [3, 4, 5].map((first) => [`--first=${first}`, "--step=6"])

it.each([
  [
    "fencing",
    /neither ended nor waited|still waiting|ran again|ended twice|emitted an event after its end|stored calls are not/,
  ],
  ["channels", /lost a message/],
  ["state", /is not what the stored steps wrote|two sets of arguments/],
  ["permits", /started twice|same refund twice|paid again without confirmation/],
  ["race replay", /two sets of arguments|not what happened|result changed|step \S+ never ended/],
  ["restarts", /paid with another amount/, REPAIRS],
  ["forks", /paid again without confirmation/, REPAIRS],
  ["threads", /repeated while its outcome was unknown/, THREADS],
  ["write intents", /was undone/, COMPENSATION],
  ["child writes", /was undone/, COMPENSATION],
  ["undone writes", /which was undone|that was undone/, COMPENSATION],
  ["call ids", /stored calls are not the model's|same refund twice|share an id/, THREADS],
])(
  "detects a mutation in %s",
  async (bug, violation, seedFlags = []) => {
    expect(await simulate("--seeds=330", ...seedFlags, "--jobs=1", `--bug=${bug}`)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(violation),
    })
  },
  TIMEOUT_MS,
)
