/** A node of JSONata's syntax tree. */
export interface SyntaxNode {
  readonly type?: string
  readonly value?: unknown
  // oxlint-disable-next-line typescript/no-explicit-any -- Each type of node has properties of its own.
  readonly [child: string]: any
  [PART]?: Part
}

/** The properties of a syntax node that determine its cost. */
export interface Part {
  /** Whether it is the body of a function. */
  isBody: boolean
  /** What its parent does with its result, if that takes longer for a larger one. */
  use: "tested" | "searched" | "printed" | "left" | "right" | "key" | undefined
  /** The node's result: always a new value, a new one if it is a sequence, one that is counted elsewhere, or a function. */
  readonly resultKind: "value" | "sequence" | "counted" | "closure" | undefined
  /** How much of its input it goes through. */
  readonly searches: "arrays" | "children" | "deep" | undefined
  /** The keys of its `{key: value}`. */
  readonly keys: readonly Part[] | undefined
  readonly groupsItsResult: boolean
}

const PART = Symbol("part")

/** Built-ins that call a function and do not keep it. */
const HIGHER_ORDER_BUILT_INS = new Set(["map", "filter", "reduce", "sort", "each", "sift", "single", "replace"])
const SEARCHES: Record<string, Part["searches"]> = { name: "arrays", wildcard: "children", descendant: "deep" }

/** A node is first seen at the root of a tree, also one that `$eval` has parsed, and the whole tree is described then. */
export const getSyntaxPart = (node: SyntaxNode): Part => node[PART] ?? annotateNode(node, false)

function annotateNode(node: SyntaxNode, isCallback: boolean): Part {
  const callsBack = node.type === "function" && HIGHER_ORDER_BUILT_INS.has(node.procedure.value)
  annotateChildren(node, callsBack)

  const { type, value, lhs, rhs } = node
  if (type === "lambda" && !node.thunk) getSyntaxPart(node.body).isBody = true
  if (type === "condition") setUse(node.condition, "tested")
  if (type === "filter") setUse(node.expr, "tested")
  if (type === "template") for (const { expression } of node.parts) if (expression) setUse(expression, "printed")
  const [left, right] = (type === "binary" && OPERANDS[value as string]) || []
  if (left) setUse(lhs, left)
  if (right) setUse(rhs, right)

  const pairs: SyntaxNode[][] | undefined = node.group?.lhs ?? (type === "unary" && value === "{" ? lhs : undefined)
  const keys = pairs?.map(([key]) => (setUse(key!, "key"), getSyntaxPart(key!)))
  return (node[PART] = {
    isBody: false,
    use: undefined,
    resultKind: type === "lambda" && isCallback ? undefined : getResultKind(node),
    searches: SEARCHES[type!],
    keys,
    groupsItsResult: node.group !== undefined,
  })
}

const OPERANDS: Record<string, Part["use"][]> = {
  and: ["tested", "tested"],
  or: ["tested", "tested"],
  in: [undefined, "searched"],
  "&": ["printed", "printed"],
  ...Object.fromEntries(["=", "!=", "<", "<=", ">", ">="].map((operator) => [operator, ["left", "right"]])),
}

function getResultKind({ type, value, thunk, group, predicate }: SyntaxNode): Part["resultKind"] {
  if (group || type === "unary" || type === "template" || (type === "binary" && value === "&")) return "value"
  if (predicate || type === "path") return "sequence"
  if (type === "lambda" || type === "partial") return thunk ? undefined : "closure"
  return type === "name" || type === "variable" || type === "parent" || type === "string" ? undefined : "counted"
}

const setUse = (child: SyntaxNode, usage: Part["use"]) => void (getSyntaxPart(child).use = usage)

/** Describes the nearest nodes within a node, or within one of its arrays. */
function annotateChildren(parent: SyntaxNode, areCallbacks: boolean): void {
  for (const child of Array.isArray(parent) ? parent : Object.values(parent)) {
    if (typeof child !== "object" || child === null) continue
    if (child.type === undefined) annotateChildren(child, areCallbacks)
    else if (!child[PART]) annotateNode(child, areCallbacks)
  }
}
