import * as Effect from "effect/Effect"
import * as Random from "effect/Random"

/** Seeded choices. */
export function createRandom(seed) {
  const source = Effect.runSync(Random.withSeed(Effect.service(Random.Random), seed))
  const next = () => source.nextDoubleUnsafe()
  const below = (n) => Math.floor(next() * n)
  return { below, chance: (p) => next() < p, pick: (choices) => choices[below(choices.length)] }
}
