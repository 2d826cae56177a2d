import * as Effect from "effect/Effect"
import * as Random from "effect/Random"
import { ResourceBudget } from "./ResourceBudget.ts"
import { type BuiltIn, withCharges } from "./built-ins.ts"
import { getBreadth, BYTES, estimateBytes, PER_STEP } from "./costs.ts"
import { LinearRegExp } from "./LinearRegExp.ts"
import { type Part, getSyntaxPart, type SyntaxNode } from "./syntax.ts"

export const ON_ENTRY = Symbol.for("jsonata.__evaluate_entry")
const ON_EXIT = Symbol.for("jsonata.__evaluate_exit")

export const MAX_SEQUENCE = 1_000_000
/** Calls of an expression's own functions that are running at once. */
const MAX_CALLS = 10_000

export interface EvaluationOptions {
  /** What `$now()` and `$millis()` give. With `seed`, it makes an expression give the same result on replay. */
  readonly now: number
  readonly seed: string
  readonly maxSteps: number
}

/** The outermost scope of one evaluation, as JSONata has it. */
export interface BaseFrame {
  timestamp: Date
  readonly depth: number
  RegexEngine: unknown
  monitor?: EvaluationMonitor
  bind: (name: string, value: unknown) => void
  lookup: (name: string | symbol) => unknown
  createSequence: (...items: unknown[]) => unknown[]
}

type Sequence = unknown[] & { sequence?: boolean; tupleStream?: boolean }

/** Charges the cost of each subexpression of one evaluation to its budget. */
export class EvaluationMonitor {
  readonly budget: ResourceBudget
  readonly #options: EvaluationOptions
  #random: Random.Random | undefined
  #base!: BaseFrame
  #callDepth = 0
  #leftOperand: unknown
  /** For each key of a `list{key: value}` that is being evaluated, the size of each group so far. */
  #groups: Map<Part, Map<unknown, number>> | undefined

  constructor(options: EvaluationOptions) {
    this.#options = options
    this.budget = new ResourceBudget(options.maxSteps)
  }

  random(): Random.Random {
    return (this.#random ??= Effect.runSync(Random.withSeed(Effect.service(Random.Random), this.#options.seed)))
  }

  /** Hooks into the evaluation's base frame. */
  attach(base: BaseFrame, root: SyntaxNode, input: unknown): Promise<void> | undefined {
    const { budget } = this
    const { bind, lookup } = base
    const [enter, leave] = [this.#enter.bind(this), this.#leave.bind(this)]
    this.#base = base
    base.monitor = this
    base.timestamp = new Date(this.#options.now)
    let ownNames: Set<string> | undefined
    base.bind = (name, value) => {
      ;(ownNames ??= new Set()).add(name)
      bind(name, value)
    }
    base.lookup = (name) => {
      if (typeof name === "symbol") return name === ON_ENTRY ? enter : name === ON_EXIT ? leave : undefined
      const found = lookup(name) as Partial<BuiltIn> | undefined
      const isBuiltIn = typeof found?.implementation === "function" && !ownNames?.has(name)
      return isBuiltIn ? withCharges(name, found as BuiltIn) : found
    }
    base.RegexEngine = LinearRegExp.bind(undefined, (steps) => budget.chargeSteps(steps))

    function push(this: Sequence, item: unknown): number {
      if (this.length >= MAX_SEQUENCE)
        throw new Error(`the expression made a sequence of more than ${MAX_SEQUENCE} elements`)
      // A path with `@`, `#` or `%` makes an object for each element, and has two such sequences at a time.
      if (this.tupleStream) budget.checkMemory(this.length * 2 * BYTES.object)
      budget.chargeSteps(1 / (this.tupleStream ? 1 : PER_STEP.elements))
      return Array.prototype.push.call(this, item)
    }
    base.createSequence = (...sequence) => {
      const created: Sequence = sequence
      created.push = push
      created.sequence = true
      return created
    }
    return enter(root, input)
  }

  #enter(node: SyntaxNode, input: unknown): Promise<void> | undefined {
    const { budget } = this
    const part = getSyntaxPart(node)
    if (part.isBody && ++this.#callDepth > MAX_CALLS) {
      throw new Error(`Stack overflow: more than ${MAX_CALLS} calls are under way`)
    }
    budget.chargeSteps(1)
    budget.checkMemory(this.#base.depth * BYTES.pendingExpression)
    if (part.searches === "deep") budget.chargeSteps(budget.measureSize(input) / PER_STEP.jsonCharacters)
    else if (part.searches === "children" || (part.searches === "arrays" && Array.isArray(input))) {
      budget.chargeSteps(getBreadth(input) / PER_STEP.elements)
    }
    if (part.keys && (part.groupsItsResult || (Array.isArray(input) && input.length > 1))) {
      for (const key of part.keys) (this.#groups ??= new Map()).set(key, new Map())
    }
    return budget.yieldIfDue()
  }

  #leave(node: SyntaxNode, _input: unknown, _environment: unknown, result: unknown): void {
    const part = getSyntaxPart(node)
    if (part.isBody) this.#callDepth--
    if (part.keys && this.#groups) for (const key of part.keys) this.#groups.delete(key)
    if (part.use === "left") this.#leftOperand = result
    if (typeof result !== "object" && typeof result !== "string") return
    if (part.resultKind) this.#chargeResult(part, result)
    this.#chargeOperand(part, result)
  }

  #chargeResult({ resultKind, use }: Part, result: unknown): void {
    const { budget } = this
    if (resultKind === "closure") return budget.allocateMemory(BYTES.closure)
    budget.measureSize(result)
    // Otherwise it is a value that existed already, or a sequence that stands for its one element.
    const isNew = resultKind === "value" || (resultKind === "sequence" && isLongSequence(result))
    if (!isNew) return
    if (Array.isArray(result)) budget.chargeSteps(result.length / PER_STEP.elements)
    // An operator drops its last operand at once, and a string in a chain of `&` is counted in the whole.
    const isTemporary = use === "searched" || use === "right" || (use === "printed" && typeof result === "string")
    if (isTemporary) budget.checkMemory(estimateBytes(result))
    else budget.allocateMemory(estimateBytes(result))
  }

  /** Operators have no hook of their own, so each is charged when its operand is known. */
  #chargeOperand(part: Part, operand: unknown): void {
    const { budget } = this
    switch (part.use) {
      case "tested":
        return budget.chargeSteps(getBreadth(operand) / PER_STEP.elements)
      case "searched":
        return budget.chargeSteps(Array.isArray(operand) ? operand.length / PER_STEP.compared : 0)
      case "printed":
        return budget.chargeSteps(
          typeof operand === "string" ? 0 : budget.measureSize(operand) / PER_STEP.jsonCharacters,
        )
      case "right": {
        const size = Math.min(budget.measureSize(this.#leftOperand), budget.measureSize(operand))
        return budget.chargeSteps(size / (typeof operand === "string" ? PER_STEP.characters : PER_STEP.jsonCharacters))
      }
      case "key": {
        const groups = this.#groups?.get(part)
        if (!groups) return
        // A group is copied for each element that joins it, and then all groups are evaluated side by side.
        const size = (groups.get(operand) ?? 0) + 1
        budget.checkMemory(groups.set(operand, size).size * BYTES.pendingExpression)
        return budget.chargeSteps(size / PER_STEP.copied)
      }
      case "left":
      case undefined:
    }
  }
}

const isLongSequence = (value: unknown) => Array.isArray(value) && value.length > 1 && "sequence" in value
