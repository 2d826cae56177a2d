import { describe, expect, it, vi } from "vitest"
import { defineMachine, inProcessMachines } from "weft-sdk"
import { runWorkflowUnderConditions } from "weft-sdk/eval"
import { getRejection } from "../../../test/conformance/wait.ts"
import { agent, graph, node } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"
import { wrapInObjectSchema } from "../src/agent/object-root.ts"
import { createValidator, listSchemaProblems } from "../src/values/json-schema.ts"

const DRAFT_4 = "http://json-schema.org/draft-04/schema#"
const DRAFT_6 = "http://json-schema.org/draft-06/schema#"
const DRAFT_7 = "http://json-schema.org/draft-07/schema#"
const DRAFT_2019 = "https://json-schema.org/draft/2019-09/schema"
const DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema"

const withProperty = (v, rest = {}) => ({ type: "object", properties: { v }, ...rest })
const $defs = { count: { $dynamicAnchor: "count", type: "integer" } }
const refWithSibling = { $ref: "#/$defs/count", minimum: 5 }

/** Each case has a schema, a value of `v` that it accepts, and one that it rejects. */
const cases = [
  ["$dynamicRef", withProperty({ $dynamicRef: "#count" }, { $schema: DRAFT_2020, $defs }), 1, "one"],
  ["$dynamicRef without $schema", withProperty({ $dynamicRef: "#count" }, { $defs }), 1, "one"],
  ["prefixItems", withProperty({ prefixItems: [{ type: "string" }], items: false }), ["a"], ["a", "b"]],
  ["a tuple without $schema", withProperty({ items: [{ type: "string" }], additionalItems: false }), ["a"], ["a", 1]],
  ["$recursiveRef", withProperty({ $recursiveRef: "#" }, { $schema: DRAFT_2019 }), { v: {} }, { v: 1 }],
  ["a sibling of $ref in 2019-09", withProperty(refWithSibling, { $schema: DRAFT_2019, $defs }), 5, 1],
  ["a sibling of $ref in draft 7", withProperty(refWithSibling, { $schema: DRAFT_7, $defs }), 1, "one"],
  ["if in draft 7", withProperty({ if: { type: "string" }, else: false }, { $schema: DRAFT_7 }), "one", 1],
  ["if in draft 6", withProperty({ if: { type: "string" }, else: false, maximum: 1 }, { $schema: DRAFT_6 }), 1, 2],
  [
    "a root $ref in draft 6",
    { $schema: DRAFT_6, type: "object", $ref: "#/definitions/a", definitions: { a: withProperty({ const: 1 }) } },
    1,
    2,
  ],
  ["exclusiveMinimum in draft 4", withProperty({ minimum: 5, exclusiveMinimum: true }, { $schema: DRAFT_4 }), 6, 5],
  ["patternProperties", { type: "object", patternProperties: { "^v$": { type: "number" } } }, 1, "one"],
]

const createMachine = (schema, context?) =>
  defineMachine({
    context,
    events: { set: JSON.stringify(schema) },
    machine: { initial: "a", states: { a: { on: { set: "b" } }, b: { type: "final" } } },
  })

describe.each(cases)("%s", (_, schema, valid, invalid) => {
  it("applies to an answer", async () => {
    const answer = (v) =>
      runWorkflowUnderConditions({
        graph: graph({ a: agent({ schema }) }),
        config: createTestConfig({ model: { object: { v } } }),
      })
    expect((await answer(valid)).output).toEqual({ v: valid })
    expect(await getRejection(answer(invalid))).toMatchObject({ _tag: "AgentError", code: "invalid-output" })
  })

  it("applies to a machine's event", async () => {
    const { steps } = await runWorkflowUnderConditions({
      graph: createMachine(schema),
      config: createTestConfig(),
      machines: inProcessMachines,
      messages: { set: [{ v: invalid }, { v: valid }] },
    })
    expect(steps[1].meta).toMatchObject({ state: "b", ignored: [{ event: "set", reason: "invalid" }] })
  })
})

describe.each([
  [withProperty({}, { $schema: "https://example.com/mine" }), 'has "https://example.com/mine" for "$schema"'],
  [withProperty({}, { $schema: 7 }), 'has 7 for "$schema"'],
  [withProperty({ $schema: DRAFT_4 }, { $schema: DRAFT_7 }), "must be the URI of draft 7, as at its root"],
  [withProperty({ $ref: "#/$defs/missing" }), 'refers to "#/$defs/missing"'],
  [withProperty({ $ref: "https://example.com/other.json" }), 'refers to "https://example.com/other.json"'],
  [withProperty({ $dynamicRef: "#missing" }), 'refers to "#missing"'],
])("an unusable schema (%#)", (schema, message) => {
  const config = { modelId: "m", prompt: "p", userPrompt: "u", output: { kind: "object", schema } }
  const manifest = [
    { kind: "agent", id: "a", name: "a", versionId: "v", versionNumber: 1, pinnedVersion: null, config },
  ]

  it.each([
    ["an inline agent", { graph: graph({ first: agent(), a: agent({ schema }) }) }],
    ["a stored agent", { graph: graph({ first: agent(), a: node("agent", { agentId: "a" }) }), manifest }],
  ])("of %s is rejected before any model call", async (_, request) => {
    const model = vi.fn(() => "Hello")
    const error = await getRejection(runWorkflowUnderConditions({ ...request, config: createTestConfig({ model }) }))
    expect(error).toMatchObject({ _tag: "GraphInvalidError", message: expect.stringContaining(message) })
    expect(model).not.toHaveBeenCalled()
  })

  it("of a machine's event is rejected", () => {
    expect(() => createMachine(schema)).toThrow(message)
  })
})

it.each([
  { type: "array", items: { $ref: "#" } },
  { $schema: DRAFT_2019, type: "array", items: { $recursiveRef: "#" } },
  { $dynamicAnchor: "list", type: "array", items: { $dynamicRef: "#list" } },
  { $id: "urn:list", type: "array", items: { $ref: "#/$defs/item" }, $defs: { item: { $ref: "urn:list" } } },
  { type: "array", items: { $id: "urn:inner", type: "array", items: { $ref: "#" } } },
])("a schema that is wrapped in an object keeps its references (%#)", (schema) => {
  const wrapped = wrapInObjectSchema("answer", schema)
  expect(listSchemaProblems(wrapped)).toEqual([])
  expect([[[[]]], [[[1]]], [{ answer: [] }]].map((answer) => createValidator(wrapped).is({ answer }))).toEqual([
    true,
    false,
    false,
  ])
})

it.each([
  [{ properties: { note: {} } }, null],
  [{ $ref: "#/$defs/a", $defs: { a: { anyOf: [{ properties: { note: { properties: { paid: {} } } } }] } } }, null],
  [{ properties: { note: {}, paid: {} } }, true],
  [{ properties: { note: {} }, additionalProperties: true }, true],
  [{ type: "object" }, true],
])("an event sets only the context keys that its schema declares (%#)", async (schema, paid) => {
  const { output } = await runWorkflowUnderConditions({
    graph: createMachine(schema, { note: "string", paid: "boolean" }),
    config: createTestConfig(),
    messages: { set: [{ note: "Hi", paid: true }] },
  })
  expect(output.context).toEqual({ note: "Hi", paid })
})

it.each([
  [{ type: ["number", "null"] }, []],
  [{ type: "object" }, []],
  [{ type: "number" }, [{ reason: "invalid" }]],
])("an event with a null payload is validated against %j", async (schema, ignored) => {
  const { steps } = await runWorkflowUnderConditions({
    graph: createMachine(schema),
    config: createTestConfig(),
    messages: { set: [null, 1] },
  })
  expect(steps[1].meta).toMatchObject({ state: "b", ignored })
})
