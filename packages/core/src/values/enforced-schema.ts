// The JSON Schema that a model or a form is shown says too much: it hides coercions, transforms and fallbacks, and it
// omits that parsing strips unknown keys. These schemas come from a library's own tree, and never exclude a real value.
import * as Schema from "effect/Schema"
import { type AST, isOptional } from "effect/SchemaAST"
import type { HostSchema, JsonSchema } from "./host-schema.ts"

/** What a schema accepts, or the JSON of what it parses that to. */
type Side = "input" | "output"

interface Description {
  readonly schema: JsonSchema
  readonly isOptional?: boolean | undefined
}

/** Any value, or none. */
const ANY: Description = { schema: {}, isOptional: true }
const MAX_DEPTH = 12

const describeType = (type: string): Description => ({ schema: { type } })
const describeArray = (items: Description): Description => ({ schema: { type: "array", items: items.schema } })

const describeValues = (values: readonly unknown[]): Description =>
  values.every((value) => value === null || ["string", "number", "boolean"].includes(typeof value))
    ? { schema: { enum: values } }
    : ANY

const describeUnion = (options: readonly Description[], isOptional = false): Description => ({
  schema: options.length === 1 ? options[0]!.schema : { anyOf: options.map(({ schema }) => schema) },
  isOptional: isOptional || options.some((option) => option.isOptional),
})

const describeObject = (fields: readonly (readonly [string, Description])[], isClosed: boolean): Description => ({
  schema: {
    type: "object",
    properties: Object.fromEntries(fields.map(([key, { schema }]) => [key, schema])),
    required: fields.flatMap(([key, field]) => (field.isOptional ? [] : [key])),
    additionalProperties: !isClosed,
  },
})

/** Describes the children of a node. One that is its own ancestor, or too deep, is unknown. */
function createWalker<Node>(describe: (node: Node, describeChild: (child: Node) => Description) => Description) {
  const ancestors = new Set<Node>()
  let nodeCount = 0
  return function walk(node: Node): Description {
    if (ancestors.has(node) || ancestors.size > MAX_DEPTH || ++nodeCount > MAX_NODES) return ANY
    ancestors.add(node)
    const description = describe(node, walk)
    ancestors.delete(node)
    return description
  }
}
const MAX_NODES = 5000

interface ZodNode {
  readonly _zod: {
    readonly values?: ReadonlySet<unknown>
    readonly def: Readonly<Record<"innerType" | "element" | "in" | "out", ZodNode>> & {
      readonly type: string
      readonly coerce?: boolean
      readonly checks?: readonly { readonly _zod: { readonly def: { readonly check: string } } }[]
      readonly shape: Readonly<Record<string, ZodNode>>
      readonly catchall?: ZodNode
      readonly options: readonly ZodNode[]
      readonly getter: () => ZodNode
    }
  }
}

function describeZod(
  { _zod: { def, values } }: ZodNode,
  side: Side,
  describe: (child: ZodNode) => Description,
): Description {
  if (def.coerce && side === "input") return ANY
  const isOverwritten = side === "output" && def.checks?.some((check) => check._zod.def.check === "overwrite")
  if (isOverwritten && def.type !== "string") return ANY
  switch (def.type) {
    case "string":
    case "number":
    case "boolean":
    case "null":
      return describeType(def.type)
    // A date travels as an ISO 8601 string.
    case "date":
      return describeType("string")
    case "enum":
    case "literal":
      return describeValues([...values!])
    case "array":
      return describeArray(describe(def.element))
    case "record":
      return describeObject([], false)
    case "object": {
      const isClosed = def.catchall ? def.catchall._zod.def.type === "never" : side === "output"
      return describeObject(
        Object.entries(def.shape).map(([key, field]) => [key, describe(field)]),
        isClosed,
      )
    }
    case "union":
      return describeUnion(def.options.map(describe))
    case "nullable":
      return describeUnion([describe(def.innerType), describeType("null")])
    case "optional":
      return { ...describe(def.innerType), isOptional: true }
    case "default":
    case "prefault":
      return { ...describe(def.innerType), isOptional: side === "input" }
    case "nonoptional":
      return side === "output" ? { ...describe(def.innerType), isOptional: false } : describe(def.innerType)
    case "readonly":
      return describe(def.innerType)
    case "catch":
      return side === "input" ? ANY : describe(def.innerType)
    case "pipe":
      return describe(side === "input" ? def.in : def.out)
    case "lazy":
      return describe(def.getter())
    default:
      return ANY
  }
}

function describeEffect(ast: AST, side: Side, describe: (child: AST) => Description): Description {
  // A node is the type side of its `encoding`, which may accept anything.
  if (ast.encoding && side === "input") return ANY
  switch (ast._tag) {
    case "String":
    case "Number":
    case "Boolean":
    case "Null":
      return describeType(ast._tag.toLowerCase())
    case "Literal":
      return describeValues([ast.literal])
    case "Arrays":
      return describeArray(ast.elements.length === 0 && ast.rest.length === 1 ? describe(ast.rest[0]!) : ANY)
    case "Objects": {
      // An empty struct accepts any value.
      if (ast.propertySignatures.length + ast.indexSignatures.length === 0) return ANY
      const fields = ast.propertySignatures.map(({ name, type }) => {
        const field = describe(type)
        return [String(name), { ...field, isOptional: field.isOptional || isOptional(type) }] as const
      })
      return describeObject(fields, side === "output" && ast.indexSignatures.length === 0)
    }
    case "Union": {
      const options = ast.types.filter(({ _tag, encoding }) => _tag !== "Undefined" || encoding)
      return options.length === 0 ? ANY : describeUnion(options.map(describe), options.length < ast.types.length)
    }
    case "Suspend":
      return describe(ast.thunk())
    default:
      return ANY
  }
}

/** What `schema` is certain to enforce, or `undefined` unless it is a schema of zod 4 or of Effect. */
export function getEnforcedSchema(schema: HostSchema | undefined, side: Side): JsonSchema | undefined {
  if (Schema.isSchema(schema)) {
    // A class is opaque here, but its JSON Schema lists its fields.
    if (schema.ast._tag === "Declaration") return undefined
    return createWalker<AST>((ast, describe) => describeEffect(ast, side, describe))(schema.ast).schema
  }
  if (!schema || !("_zod" in schema)) return undefined
  return createWalker<ZodNode>((node, describe) => describeZod(node, side, describe))(schema as unknown as ZodNode)
    .schema
}
