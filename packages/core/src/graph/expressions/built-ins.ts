import { isPromiseLike } from "effect/Predicate"
import type { Random } from "effect/Random"
import { canonicalJson } from "../../values/json.ts"
import type { ResourceBudget } from "./ResourceBudget.ts"
import { getBreadth, BYTES, estimateBytes, PER_STEP } from "./costs.ts"

const MAX_PADDING = 1_000_000
/** A search of a shorter text is over before it is worth a pause. */
const MIN_CHARGED_SEARCH_LENGTH = 2000

/** A built-in's `this`. */
interface Focus {
  readonly environment: { readonly base: { readonly monitor: { readonly budget: ResourceBudget; random(): Random } } }
  createSequence(): unknown[]
}
// oxlint-disable-next-line typescript/no-explicit-any -- JSONata has checked them against each built-in's signature.
type Arguments = any[]
type Implementation = (this: Focus, ...args: Arguments) => unknown
export interface BuiltIn {
  readonly implementation: Implementation
}

const getMonitor = (focus: Focus) => focus.environment.base.monitor

function random(this: Focus): number {
  return getMonitor(this).random().nextDoubleUnsafe()
}

/** Those that JSONata's own would get wrong on replay, or be too slow for. */
const REPLACED: Record<string, Implementation> = {
  random,
  shuffle(list?: unknown[]) {
    return list
      ?.map((item) => ({ item, order: random.call(this) }))
      .toSorted((a, b) => a.order - b.order)
      .map(({ item }) => item)
  },
  distinct(list: unknown) {
    if (!Array.isArray(list) || list.length <= 1) return list
    const seen = new Set<string>()
    const kept = "sequence" in list ? this.createSequence() : []
    for (const item of list) if (seen.size < seen.add(canonicalJson(item)).size) kept.push(item)
    return kept
  },
}

/** Charges for a call before it is made, so that one which is too large never starts. It may change the arguments. */
type Charge = (budget: ResourceBudget, args: Arguments) => void

const chargeNothing: Charge = () => {}

const chargeLength: Charge = (budget, args) => {
  for (const arg of args) {
    if (typeof arg === "string") budget.chargeSteps(arg.length / PER_STEP.characters)
    else if (Array.isArray(arg)) budget.chargeSteps(arg.length / PER_STEP.elements)
  }
}

const chargeBreadth: Charge = (budget, [value]) => budget.chargeSteps(getBreadth(value) / PER_STEP.keys)

const chargeSize =
  (bytesPerCharacter: number): Charge =>
  (budget, [value]) => {
    if (typeof value !== "object") return
    const size = budget.measureSize(value)
    budget.checkMemory(size * bytesPerCharacter)
    budget.chargeSteps(size / PER_STEP.jsonCharacters)
  }

const chargeSort: Charge = (budget, [list = []]) => budget.chargeSteps((list.length * Math.log2(list.length + 1)) / 4)

/** Pictures are read again for each separator in them. */
const chargePicture: Charge = (budget, args) => {
  for (const arg of args) if (typeof arg === "string") budget.chargeSteps(arg.length ** 2 / PER_STEP.elements)
}

/** For a built-in that allocates for each occurrence of a string or of a regular expression. */
const chargeSearch =
  (bytesEach: number, limitAt: number): Charge =>
  (budget, args) => {
    chargeLength(budget, args)
    const [text = "", pattern] = args
    if (text.length < MIN_CHARGED_SEARCH_LENGTH || pattern === undefined) return
    if (typeof pattern !== "string") return void (args[1] = withYields(pattern, budget, bytesEach, 0))
    const count = Math.min(countOccurrences(text, pattern), args[limitAt] ?? Infinity)
    budget.checkMemory(count * bytesEach)
    budget.chargeSteps(count / PER_STEP.keys)
  }

function countOccurrences(text: string, pattern: string): number {
  if (pattern === "") return text.length
  let count = 0
  for (let at = text.indexOf(pattern); at >= 0; at = text.indexOf(pattern, at + pattern.length)) count++
  return count
}

type Match = { next: Matcher } | undefined
type Matcher = (...args: unknown[]) => Match | PromiseLike<Match>

/** A matcher that yields to the event loop between one match and the next. */
function withYields(matcher: Matcher, budget: ResourceBudget, bytesEach: number, found: number): Matcher {
  return function (this: unknown, ...args) {
    budget.checkMemory(found * bytesEach)
    return thenEager(matcher.apply(this, args), (match) => {
      const next = match && { ...match, next: withYields(match.next, budget, bytesEach, found + 1) }
      return thenEager(budget.yieldIfDue(), () => next)
    })
  }
}

/** `then`, without its delay for a value that is there already. */
const thenEager = <A, B>(value: A | PromiseLike<A>, next: (value: A) => B | PromiseLike<B>) =>
  isPromiseLike(value) ? (value as PromiseLike<A>).then(next) : next(value)

const CHARGES: Record<string, Charge> = {
  count: chargeNothing,
  exists: chargeNothing,
  type: chargeNothing,
  append: chargeNothing,
  boolean: chargeBreadth,
  not: chargeBreadth,
  keys: chargeBreadth,
  merge: chargeBreadth,
  sift: chargeBreadth,
  string: chargeSize(2),
  clone: chargeSize(16),
  sort: chargeSort,
  formatNumber: chargePicture,
  formatInteger: chargePicture,
  parseInteger: chargePicture,
  fromMillis: chargePicture,
  toMillis: chargePicture,
  now: chargePicture,
  match: chargeSearch(256, 2),
  split: chargeSearch(BYTES.slice + BYTES.element, 2),
  replace: chargeSearch(3 * BYTES.slice, 3),
  lookup: (budget, args) => Array.isArray(args[0]) && chargeBreadth(budget, args),
  distinct(budget, args) {
    chargeSize(2)(budget, args)
    if (Array.isArray(args[0])) budget.checkMemory(args[0].length * BYTES.array)
  },
  shuffle(budget, args) {
    chargeSort(budget, args)
    budget.checkMemory((args[0]?.length ?? 0) * BYTES.array)
  },
  join(budget, [texts = [], separator = ""]) {
    budget.checkMemory(budget.measureSize(texts) + texts.length * separator.length)
    budget.chargeSteps(texts.length / PER_STEP.elements)
  },
  pad(budget, args) {
    if (Math.abs(args[1]) > MAX_PADDING) throw new Error(`$pad is limited to a width of ${MAX_PADDING}`)
    chargeLength(budget, args)
  },
  zip(budget, lists) {
    chargeLength(budget, lists)
    budget.allocateMemory(Math.min(...lists.map((list) => list?.length ?? 0)) * 2 * estimateBytes(lists))
  },
  spread(budget, [value]) {
    const breadth = getBreadth(value)
    budget.allocateMemory(breadth * (BYTES.object + BYTES.key))
    // `$spread` copies its partial result for each element of an array.
    if (Array.isArray(value)) budget.chargeSteps((value.length * breadth) / 4 / PER_STEP.copied)
  },
  eval(budget, [source = ""]) {
    budget.checkMemory(source.length * 2 * BYTES.object)
    budget.chargeSteps(source.length)
  },
  reduce(budget, args) {
    const [, reducer] = args
    const retainOnly = budget.beginLoop()
    const apply = (self: unknown, given: unknown[]) => (retainOnly(given[0]), reducer.apply(self, given))
    args[1] = Object.create(reducer, { apply: { value: apply } })
  },
}

/** Their result is a part of what they were given, or has been counted as it was made. */
const NON_ALLOCATING = new Set(["lookup", "single", "reduce", "eval", "substring", "substringBefore", "substringAfter"])

const WIDE_CHARACTER = /[\u0100-\uffff]/

function chargeResult(budget: ResourceBudget, result: unknown, isSplit: boolean): void {
  if (typeof result === "string") {
    // One byte is counted first, because the test makes V8 flatten a rope string.
    budget.allocateMemory(result.length)
    if (WIDE_CHARACTER.test(result)) budget.allocateMemory(result.length)
    budget.chargeSteps(result.length / PER_STEP.characters)
  } else if (Array.isArray(result)) {
    budget.allocateMemory(estimateBytes(result) + (isSplit ? result.length * BYTES.slice : 0))
    budget.chargeSteps(result.length / PER_STEP.copied)
  } else budget.allocateMemory(estimateBytes(result))
}

const wrappedBuiltIns = new WeakMap<BuiltIn, BuiltIn>()

/** A built-in that is charged however it is called: by name, as a callback, in tail position or partially. */
export const withCharges = (name: string, builtIn: BuiltIn): BuiltIn =>
  wrappedBuiltIns.getOrInsertComputed(builtIn, () => wrapBuiltIn(name, builtIn))

function wrapBuiltIn(name: string, builtIn: BuiltIn): BuiltIn {
  const original = builtIn.implementation
  const [implement, charge, isNonAllocating] = [
    REPLACED[name] ?? original,
    CHARGES[name] ?? chargeLength,
    NON_ALLOCATING.has(name),
  ]

  function implementation(this: Focus, ...args: Arguments): unknown {
    const { budget } = getMonitor(this)
    budget.chargeSteps(1 / 2)
    charge(budget, args)
    return thenEager(implement.apply(this, args), (result) => {
      if (!isNonAllocating && result !== args[0]) chargeResult(budget, result, name === "split" || name === "match")
      return thenEager(budget.yieldIfDue(), () => result)
    })
  }
  // JSONata reads a function's parameters from these.
  Object.defineProperties(implementation, {
    length: { value: original.length },
    toString: { value: () => original.toString() },
  })
  return { ...builtIn, implementation }
}
