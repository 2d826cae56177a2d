import { type Matcher, RE2JS } from "re2js"
import { PER_STEP } from "./costs.ts"
import { listConditions, simplifyPattern, compileRegExp } from "./patterns.ts"

/** Takes the steps that a search has used, and throws to stop it. */
export type ChargeSteps = (steps: number) => void

/** Instructions of a pattern that count as one step. At worst, each is tried on each character. */
const INSTRUCTIONS_PER_STEP = 32
const CHARACTERS_PER_CHARGE = 256

/** The part of a string through which RE2JS reads its input. */
type CharSequence = Pick<string, "charCodeAt" | "indexOf">

/** A search costs the length of the text times the size of the pattern, so each character read is counted. */
class CountedText implements CharSequence {
  readonly #text: string
  readonly #stepsPerCharge: number
  readonly #chargeSteps: ChargeSteps
  #readCount = 0

  constructor(text: string, pattern: RE2JS, chargeSteps: ChargeSteps) {
    this.#text = text
    this.#stepsPerCharge = (CHARACTERS_PER_CHARGE * pattern.programSize()) / INSTRUCTIONS_PER_STEP
    this.#chargeSteps = chargeSteps
  }

  charCodeAt(index: number): number {
    if (this.#readCount++ % CHARACTERS_PER_CHARGE === CHARACTERS_PER_CHARGE - 1) this.#chargeSteps(this.#stepsPerCharge)
    return this.#text.charCodeAt(index)
  }

  indexOf(substring: string, from = 0): number {
    const index = this.#text.indexOf(substring, from)
    this.#chargeSteps(((index < 0 ? this.#text.length : index) - from) / PER_STEP.characters)
    return index
  }
}

interface SearchEngine {
  executeEngine(input: { charSequence: CharSequence }, ...rest: unknown[]): unknown
}

/** A compiled pattern whose searches are charged to a step budget. */
class CountedPattern {
  readonly #pattern: RE2JS
  #countedText: CountedText | undefined

  constructor(source: RegExp) {
    this.#pattern = RE2JS.compile(RE2JS.translateRegExp(source), RE2JS.LOOKBEHINDS)
    // RE2JS has no step limit and accepts only primitive strings, so the counter is inserted where each search starts.
    const engine = this.#pattern.re2() as unknown as SearchEngine
    const executeEngine = engine.executeEngine.bind(engine)
    engine.executeEngine = (input, ...rest) => {
      if (this.#countedText) input.charSequence = this.#countedText
      return executeEngine(input, ...rest)
    }
  }

  /** Calls `read` with a matcher for `text`. The matcher must not be used after `read` returns. */
  search<A>(text: string, chargeSteps: ChargeSteps, read: (matcher: Matcher) => A): A {
    chargeSteps(1 + this.#pattern.programSize() / PER_STEP.elements)
    // Counting would take longer than the search of a short text.
    if (text.length >= CHARACTERS_PER_CHARGE) this.#countedText = new CountedText(text, this.#pattern, chargeSteps)
    try {
      return read(this.#pattern.matcher(text))
    } finally {
      this.#countedText = undefined
    }
  }
}

const compiledPatterns = new WeakMap<RegExp, CountedPattern>()

/** Compiles a JSON Schema's `pattern` into a test that never backtracks. Throws for one that would have to. */
export function compileLinearTest(pattern: string, chargeSteps: ChargeSteps): (text: string) => boolean {
  const conditions = listConditions(pattern).map(({ source, mustMatch }) => ({
    linear: new CountedPattern(simplifyPattern(compileRegExp(source))),
    mustMatch,
  }))
  return (text) =>
    conditions.every(
      ({ linear, mustMatch }) => linear.search(text, chargeSteps, (matcher) => matcher.find()) === mustMatch,
    )
}

/**
 * The part of `RegExp` that JSONata uses, on an engine that never backtracks, so that no pattern can stall the
 * process. As a result, lookahead and backreferences are rejected.
 */
export class LinearRegExp {
  lastIndex = 0
  readonly #pattern: CountedPattern
  readonly #chargeSteps: ChargeSteps

  constructor(chargeSteps: ChargeSteps, pattern: RegExp) {
    this.#chargeSteps = chargeSteps
    this.#pattern = compiledPatterns.getOrInsertComputed(pattern, () => new CountedPattern(pattern))
  }

  exec(text: string): ((string | undefined)[] & { index: number }) | null {
    return this.#pattern.search(text, this.#chargeSteps, (matcher) => {
      if (this.lastIndex > text.length || !matcher.find(this.lastIndex)) return null
      this.lastIndex = matcher.end()
      const groups = Array.from({ length: matcher.groupCount() + 1 }, (_, i) => matcher.group(i) ?? undefined)
      return Object.assign(groups, { index: matcher.start() })
    })
  }
}
