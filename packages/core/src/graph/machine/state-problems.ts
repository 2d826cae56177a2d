import * as Predicate from "effect/Predicate"
import { suggestName } from "../../values/suggest.ts"
import type { Fields, Problems } from "./problems.ts"

/** The names that a definition declares, which its states may refer to. */
export type Declared = Readonly<Record<"guard" | "tool" | "event", readonly string[]>>

/** A state being checked. `lineage` runs from the machine down to the state itself. */
interface StateLocation {
  readonly problems: Problems
  readonly declared: Declared
  readonly lineage: readonly Fields[]
}

const maxDepth = 32
/** XState's own name for the top of a machine that has no id. */
const ROOT_PREFIX = "#(machine)."
const behaviourFields = ["on", "always", "after", "invoke", "initial", "states"]

const unsupportedInState = {
  entry: "entry actions",
  exit: "exit actions",
  history: "history states",
  target: "history targets",
  id: "state ids",
  tags: "tags",
  output: "outputs",
  onDone: "done transitions of parent states",
  route: "routes",
}
const unsupportedInMachine = {
  ...unsupportedInState,
  id: "machine ids",
  type: "machine types, such as parallel machines",
  context: "initial context values",
  on: "machine-wide transitions",
  always: "machine-wide transitions",
  after: "machine-wide timers",
  invoke: "machine-wide invocations",
  meta: "machine-wide metadata",
  types: "type declarations",
  version: "machine versions",
}
const unsupportedInTransition = {
  reenter: "re-entering transitions",
  internal: "version 4 internal transitions",
  cond: "version 4 conditions",
  in: "in-state guards",
  meta: "transition metadata",
}
const unsupportedInInvoke = { id: "actor ids", systemId: "actor systems", onSnapshot: "snapshot transitions" }

/** Checks the `machine` section: every state, and every name that a state refers to. */
export function checkMachine(problems: Problems, machine: unknown, declared: Declared): void {
  if (!Predicate.isObject(machine)) return problems.add("machine", `Expected an object with "initial" and "states".`)
  problems.fields("machine", machine, ["description", "initial", "states"], unsupportedInMachine)
  problems.optionalText("machine.description", machine.description)
  checkChildren({ problems, declared, lineage: [machine] }, "machine", machine)
}

function checkChildren(location: StateLocation, path: string, parent: Fields): void {
  const { problems, lineage } = location
  if (lineage.length > maxDepth) return problems.add(path, `States may be nested at most ${maxDepth} deep.`)
  const children = problems.entries(`${path}.states`, parent.states, "states by name")
  const names = children.map(([name]) => name)
  if (names.length === 0) return problems.add(`${path}.states`, "Add at least one state.")

  const { initial } = parent
  if (typeof initial !== "string") {
    problems.add(`${path}.initial`, `Name the state to start in, such as "${names[0]}".`)
  } else if (!names.includes(initial)) {
    problems.add(`${path}.initial`, `There is no state "${initial}" to start in.${suggestName(initial, names)}`)
  }

  for (const [name, state] of children) {
    const at = `${path}.states.${name}`
    if (/^$|^#|[.\\]/.test(name)) {
      problems.add(at, `A state's name cannot be empty, start with "#", or contain "." or "\\".`)
    }
    if (Predicate.isObject(state)) checkState({ ...location, lineage: [...lineage, state] }, at, state)
    else problems.add(at, `State "${name}" must be an object.`)
  }
}

function checkState(location: StateLocation, path: string, state: Fields): void {
  const { problems, declared } = location
  problems.fields(path, state, ["description", "type", "meta", ...behaviourFields], unsupportedInState)
  problems.optionalText(`${path}.description`, state.description)
  checkType(problems, path, state)

  for (const [key, value] of problems.entries(`${path}.meta`, state.meta, "metadata")) {
    if (key === "ai" && typeof value !== "boolean") problems.add(`${path}.meta.ai`, "Expected true or false.")
  }
  for (const [event, transitions] of problems.entries(`${path}.on`, state.on, "transitions by event name")) {
    const at = `${path}.on.${event}`
    if (event.includes("*")) problems.unsupported(at, `wildcard events ("${event}")`)
    else problems.declared(at, "event", event, declared.event)
    checkTransitions(location, at, transitions)
  }
  for (const [delay, transitions] of problems.entries(`${path}.after`, state.after, "transitions by milliseconds")) {
    const at = `${path}.after.${delay}`
    if (Number.isNaN(Number(delay))) problems.unsupported(at, `named delays ("${delay}")`)
    else if (!/^(0|[1-9]\d{0,14})$/.test(delay)) problems.add(at, "A delay is a whole number of milliseconds.")
    checkTransitions(location, at, transitions)
  }
  checkTransitions(location, `${path}.always`, state.always)
  if (state.invoke !== undefined) checkInvoke(location, `${path}.invoke`, state.invoke)
  if (state.type !== "parallel" && (state.states !== undefined || state.initial !== undefined)) {
    checkChildren(location, path, state)
  }
}

function checkType(problems: Problems, path: string, state: Fields): void {
  const { type } = state
  if (type === "parallel" || type === "history") {
    problems.unsupported(`${path}.type`, `${type} states`)
  } else if (type === "final") {
    for (const field of behaviourFields.filter((name) => state[name] !== undefined)) {
      problems.add(`${path}.${field}`, `A final state cannot have "${field}".`)
    }
  } else if (type !== undefined) {
    problems.add(`${path}.type`, `"type" must be "final" or left out.`)
  }
}

function checkInvoke(location: StateLocation, path: string, invoke: unknown): void {
  const { problems, declared } = location
  if (Array.isArray(invoke)) return problems.unsupported(path, "arrays of invocations")
  if (!Predicate.isObject(invoke)) return problems.add(path, `Expected { src: "callTool", input: { name } }.`)
  problems.fields(path, invoke, ["src", "input", "onDone", "onError"], unsupportedInInvoke)
  if (invoke.src !== "callTool")
    problems.add(`${path}.src`, `"src" must be "callTool". Other actors are not supported.`)
  const { input } = invoke
  if (Predicate.isObject(input) && typeof input.name === "string") {
    problems.fields(`${path}.input`, input, ["name"])
    problems.declared(`${path}.input.name`, "tool", input.name, declared.tool)
  } else {
    problems.add(`${path}.input`, "Name the tool to call, as { name }.")
  }
  checkTransitions(location, `${path}.onDone`, invoke.onDone)
  checkTransitions(location, `${path}.onError`, invoke.onError)
}

function checkTransitions(location: StateLocation, path: string, field: unknown): void {
  const { problems } = location
  for (const [at, transition] of listItems(path, field)) {
    if (typeof transition === "string") {
      checkTarget(location, at, transition)
    } else if (Predicate.isObject(transition)) {
      problems.fields(at, transition, ["description", "target", "guard", "actions"], unsupportedInTransition)
      problems.optionalText(`${at}.description`, transition.description)
      if (transition.target !== undefined) checkTarget(location, `${at}.target`, transition.target)
      if (transition.guard !== undefined) checkReference(location, `${at}.guard`, "guard", transition.guard)
      for (const [actionAt, action] of listItems(`${at}.actions`, transition.actions)) {
        checkReference(location, actionAt, "tool", action)
      }
    } else {
      problems.add(at, "Expected a state's name or { target, guard, actions }.")
    }
  }
}

function checkReference(
  { problems, declared }: StateLocation,
  path: string,
  kind: "guard" | "tool",
  value: unknown,
): void {
  if (typeof value === "string") return problems.declared(path, kind, value, declared[kind])
  if (typeof value === "function") return problems.unsupported(path, "inline functions and built-in actions")
  if (!Predicate.isObject(value) || typeof value.type !== "string") {
    return problems.add(path, `Name a ${kind}, as { type }.`)
  }
  if (value.type.startsWith("xstate.")) return problems.unsupported(path, `built-in actions ("${value.type}")`)
  problems.fields(path, value, ["type"], { params: "parameters" })
  problems.declared(`${path}.type`, kind, value.type, declared[kind])
}

function checkTarget({ problems, lineage }: StateLocation, path: string, target: unknown): void {
  if (Array.isArray(target)) return problems.unsupported(path, "multiple targets")
  if (typeof target !== "string") return problems.add(path, "Expected a state's name.")
  const prefix = [ROOT_PREFIX, "."].find((start) => target.startsWith(start)) ?? ""
  if (prefix === "" && target.startsWith("#")) return problems.unsupported(path, `state ids ("${target}")`)

  const [machine, parent, state] = [lineage[0], lineage.at(-2), lineage.at(-1)]
  const base = prefix === ROOT_PREFIX ? machine : prefix === "." ? state : parent
  if (target.slice(prefix.length).split(".").reduce(findChild, base) !== undefined) return

  // The usual mistake is to name a state on another level as if it were a sibling.
  const elsewhere = [...listTargets(state, "."), ...listTargets(machine, ROOT_PREFIX)]
  const suggestions = elsewhere.filter((candidate) => candidate.endsWith(`.${target}`)).slice(0, 1)
  const hint =
    suggestions.length > 0 ? ` Did you mean "${suggestions[0]}"?` : suggestName(target, listTargets(base, prefix))
  problems.add(path, `There is no state "${target}" to go to from here.${hint}`)
}

function listChildren(state: unknown): Fields {
  return Predicate.isObject(state) && Predicate.isObject(state.states) ? state.states : {}
}

function findChild(state: unknown, name: string): unknown {
  const children = listChildren(state)
  return Object.hasOwn(children, name) ? children[name] : undefined
}

function listTargets(state: unknown, prefix: string, depth = 0): string[] {
  if (depth === maxDepth) return []
  return Object.entries(listChildren(state)).flatMap(([name, child]) => [
    prefix + name,
    ...listTargets(child, `${prefix}${name}.`, depth + 1),
  ])
}

/** The items of a field that takes one or an array, each with its path. */
function listItems(path: string, field: unknown): [string, unknown][] {
  if (field === undefined) return []
  return Array.isArray(field) ? field.map((item, index) => [`${path}[${index}]`, item]) : [[path, field]]
}
