import * as Schema from "effect/Schema"
import { describe, expect, it } from "vitest"
import { collectGraphIssues, inferGraphSchemas } from "weft-sdk/graph"
import { z } from "zod"
import { findJsonSchema, getEnforcedToolSchemas, getEnforcedTriggerSchemas } from "#internal/core"
import {
  agent,
  each,
  graph,
  http,
  literal,
  loop,
  node,
  output,
  ref,
  template,
  tool,
  withAnyJoin,
  withCompensation,
} from "../../../test/support/graphs.ts"
import { fromJsonSchema } from "../src/values/host-schema.ts"

const describeTool = async (id, schemas) => ({
  id,
  needsApproval: schemas.needsApproval,
  inputSchema: await findJsonSchema(schemas.inputSchema),
  outputSchema: await findJsonSchema(schemas.outputSchema),
  enforced: getEnforcedToolSchemas(schemas),
})
const closed = (properties) => ({
  type: "object",
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
})

const Order = z.object({
  id: z.string(),
  total: z.number(),
  status: z.enum(["open", "paid"]),
  note: z.string().optional(),
  lines: z.array(z.object({ sku: z.string() })),
})
const ANSWER = closed({ category: { type: "string", enum: ["refund", "other"] } })
const chat = { inputSchema: z.object({ text: z.string() }), outputContractSchema: z.string() }
const withTrigger = (config) => ({ t: node("trigger", config) })
const CATALOG = {
  tools: [
    await describeTool("order", { outputSchema: Order }),
    await describeTool("send", { inputSchema: z.object({ text: z.string(), retries: z.number().default(1) }) }),
    await describeTool("pay", { needsApproval: true }),
  ],
  triggers: [{ kind: "chat", enforced: getEnforcedTriggerSchemas(chat) }],
  agents: [
    {
      id: "a1",
      slug: "writer",
      name: "Writer",
      latestVersionNumber: 2,
      config: { prompt: "-", userPrompt: "${input}" },
    },
    { id: "a2", name: "Old", archived: true, config: { prompt: "-" } },
  ],
  workflows: [
    {
      id: "child",
      name: "Child",
      graph: graph({
        ...withTrigger({ triggerKind: "manual", inputSchema: closed({ n: { type: "number" } }) }),
        a: tool("order"),
      }),
    },
    { id: "retired", name: "Retired", archived: true },
  ],
}

const listIssues = (json, catalog = CATALOG) =>
  collectGraphIssues(json, catalog).map(({ severity, message }) => `${severity}: ${message.replace(/^Node .*?: /, "")}`)
const order = tool("order")
const send = (text) => tool("send", { text })
const fields = (bindings) => node("passthrough", { fields: bindings })
const classify = agent({ output: { kind: "object", schema: ANSWER } }, { label: "Classify" })
const route = (source, ...values) =>
  node("switch", { source, cases: values.map((value, index) => ({ key: `c${index}`, value: literal(value) })) })
const branch = (source, operator, value?) => node("branch", { source, operator, value })
const NOT_RUN = expect.stringMatching(/^warning: it reads "a", which may not have run on this path/)

describe("a graph's issues", () => {
  it.each([
    [
      "a required argument that reads an undeclared input",
      graph({ b: send(ref("t", "name")) }),
      'warning: the argument "text" is required, but "t" does not declare "name". Add that field to its input.',
    ],
    [
      "a limit that is neither a number nor a date",
      graph({ a: order, b: branch(ref("a", "total"), "greater_than", "$50"), p: output() }, "t>a>b?yes>o b?no>p"),
      'error: the limit "$50" must be a number such as 49.5, or a date such as 2030-01-31.',
    ],
    [
      "a wait until text that is not a date",
      graph({ a: node("wait", { until: literal("tomorrow") }) }),
      'error: the date "tomorrow" must have the form 2030-01-31T09:00Z.',
    ],
    [
      "a URL that may be absent",
      graph({ a: order, b: node("http", { method: "GET", url: ref("a", "note") }) }),
      "warning: the URL is required, but may have no value.",
    ],
    [
      "an image that is text",
      graph({ a: order, b: agent({ imageInputs: { photo: ref("a", "id") } }) }),
      'warning: the image "photo" must be a file, but is text.',
    ],
    [
      "a mistyped field",
      graph({ a: classify, b: send(ref("a", "categry")) }),
      'error: "Classify" has no field "categry". Did you mean "category"?',
    ],
    [
      "a field of an element",
      graph({ a: order, b: send(ref("a", "lines[0].skew")) }),
      'error: "lines.0" of "a" has no field "skew". Did you mean "sku"?',
    ],
    [
      "a field of a list",
      graph({ a: order, b: send(ref("a", "lines.length")) }),
      'error: "lines" of "a" has no field "length". It is a list.',
    ],
    [
      "a field in a template",
      graph({ a: http("GET", "https://example.com"), b: send(template("${x}", { x: ref("a", "bdy") })) }),
      'error: "a" has no field "bdy". Did you mean "body"?',
    ],
    [
      "a field of an item",
      graph({ a: order, e: each(ref("a", "lines"), { b: send(ref("item", "id")) }) }),
      expect.stringContaining('error: "item" has no field "id".'),
    ],
    [
      "a field of a child's result",
      graph({ w: node("workflow", { workflowId: "child", inputs: { n: literal(1) } }), b: send(ref("w", "idd")) }),
      'error: "w" has no field "idd". Did you mean "id"?',
    ],
    [
      "a field of the trigger",
      graph({ ...withTrigger({ triggerKind: "chat" }), o: output(ref("t", "txt")) }),
      'error: "t" has no field "txt". Did you mean "text"?',
    ],
    [
      "a result after an error edge",
      graph({ a: order, b: send(ref("a", "id")) }, "t>a>o a!>b>o"),
      'error: "a" has no field "id". Choose from: error, input.',
    ],
    [
      "a field in a compensation",
      graph({ a: withCompensation(order, "send", { text: ref("a", "ids") }) }),
      'error: "a" has no field "ids". Did you mean "id"?',
    ],
    ["an unset argument", graph({ b: tool("send") }), 'error: the argument "text" is required, but is not set.'],
    [
      "an unset argument of a compensation",
      graph({ a: withCompensation(order, "send") }),
      `error: the compensation's argument "text" is required, but is not set.`,
    ],
    [
      "an argument's type",
      graph({ a: order, b: send(ref("a", "total")) }),
      'error: the argument "text" must be text, but is a number.',
    ],
    [
      "a child's input",
      graph({ w: node("workflow", { workflowId: "child", inputs: { n: literal("1") } }) }),
      'error: the input "n" must be a number, but is "1".',
    ],
    [
      "a result against the contract",
      graph({ ...withTrigger({ triggerKind: "chat" }), a: agent() }),
      'error: the result must be text, but is an object. Did you mean its field "text"?',
    ],
    [
      "items that are no list",
      graph({ a: order, e: each(ref("a", "id"), { b: order }) }),
      "error: the source of the items must be a list, but is text.",
    ],
    [
      "a misspelt case",
      graph({ a: classify, s: route(ref("a", "category"), "Refund") }, "t>a>s?c0>o s?else>o"),
      'error: "Refund" never matches: the value is "refund" or "other". Did you mean "refund"?',
    ],
    [
      "conditions on a text agent",
      graph({ a: node("agent", { agentId: "writer", inputs: { input: ref("t") } }) }, "t>a?yes>o a?no>o"),
      'error: its edges have conditions, but the agent "Writer" does not answer yes or no.',
    ],
    [
      "an obsolete case",
      graph({ a: classify, s: route(ref("a", "category"), "spam") }, "t>a>s?c0>o s?else>o"),
      'warning: "spam" never matches: the value is "refund" or "other".',
    ],
    [
      "a Branch's value",
      graph({ a: order, b: branch(ref("a", "total"), "equals", "many") }, "t>a>b?yes>o b?no>o"),
      'warning: "many" never matches: the value is a number.',
    ],
    [
      "an optional value",
      graph({ a: order, b: send(ref("a", "note")) }),
      'warning: the argument "text" is required, but may have no value.',
    ],
    [
      "a tolerated failure",
      graph({ a: tool("order", {}, { continueOnError: true }), b: send(ref("a", "id")) }),
      'warning: the argument "text" is required, but may have no value.',
    ],
    [
      "a failed item",
      graph({
        a: order,
        e: each(ref("a", "lines"), { b: order }, { allowFailedItems: true }),
        c: send(ref("e", "0.id")),
      }),
      'warning: the argument "text" is required, but may have no value.',
    ],
    [
      "a later pass",
      graph({ l: loop("true", { b: send(ref("item", "text")), c: order }, { source: literal({ text: "a" }) }) }),
      'warning: the argument "text" is required, but may have no value.',
    ],
    [
      "an undeclared field",
      graph({ a: agent({ schema: { ...ANSWER, additionalProperties: undefined } }), b: send(ref("a", "categry")) }),
      'warning: "a" has no field "categry". Did you mean "category"?',
    ],
    [
      "a node of another arm",
      graph({ x: branch(), a: order, m: withAnyJoin(send(ref("a", "id"))) }, "t>x?yes>a>m>o x?no>m"),
      NOT_RUN,
    ],
    [
      "a race's loser",
      graph({ a: order, b: order, r: node("race"), c: send(ref("a", "id")) }, "t>a>r>c>o t>b>r"),
      NOT_RUN,
    ],
    [
      "a prompt's variable",
      graph({ a: node("agent", { agentId: "writer" }) }),
      expect.stringContaining(`warning: the prompt's variable "input" is not set.`),
    ],
    [
      "two approvals",
      graph({ a: node("approval", { title: "?" }, { label: "Check" }), f: fields({}), b: tool("pay") }),
      'warning: "pay" asks for its own approval, so a person may be asked again after "Check".',
    ],
    [
      "an archived agent",
      graph({ a: node("agent", { agentId: "a2" }) }),
      expect.stringContaining('warning: the agent "Old" is archived.'),
    ],
    [
      "an archived workflow",
      graph({ a: node("workflow", { workflowId: "retired" }) }),
      expect.stringContaining('warning: the workflow "Retired" is archived.'),
    ],
  ])("include %s", (_, json, issue) => {
    expect(listIssues(json)).toEqual([issue])
  })

  it.each([
    ["an unknown value", graph({ a: node("transform", { expression: "$" }), b: send(ref("a", "a.b")) })],
    ["the body of a response", graph({ a: http("GET", "https://example.com"), b: send(ref("a", "body.name")) })],
    ["the first element", graph({ a: order, b: send(ref("a", "lines[0].sku")) })],
    [
      "an optional value after a test",
      graph(
        { a: order, x: branch(ref("a", "note"), "is_not_empty"), b: send(ref("a", "note")) },
        "t>a>x?yes>b>o x?no>o",
      ),
    ],
    [
      "a failure after an error edge",
      graph({ a: order, b: send(ref("a", "error.message")), c: send(ref("a", "id")) }, "t>a>c>o a!>b>o"),
    ],
    [
      "an input keyed by source",
      graph({ a: order, b: agent(), j: fields({}), c: send(ref("j", "b.text")) }, "t>a>j>c>o t>b>j"),
    ],
    [
      "an aggregate's element",
      graph({ a: order, b: agent(), j: node("aggregate"), c: send(ref("j", "1.text")) }, "t>a>j>c>o t>b>j"),
    ],
    [
      "a source that a partial aggregate awaits",
      graph(
        { a: order, x: branch(), j: node("aggregate", { partial: true }), c: send(ref("a", "id")) },
        "t>a>j>c>o t>x?yes>j x?no>j",
      ),
    ],
    [
      "a case of a fixed value",
      graph({ f: fields({ mode: literal("test") }), s: route(ref("f", "mode"), "live") }, "t>f>s?c0>o s?else>o"),
    ],
    ["a number as decimal text", graph({ a: order, s: route(ref("a", "total"), "1.10") }, "t>a>s?c0>o s?else>o")],
    [
      "an earlier version of an agent",
      graph({ a: node("agent", { agentId: "writer", version: 1 }), b: send(ref("a", "x")) }),
    ],
  ])("are none for %s", (_, json) => {
    expect(listIssues(json)).toEqual([])
  })

  it("has no certain error in a node that never runs, or in an Output that may come second", () => {
    const unreachable = collectGraphIssues(graph({ b: tool("send") }, "t>o b>o"), CATALOG)
    expect(unreachable.find(({ field }) => field === "config.args.text")?.severity).toBe("warning")
    const nodes = { ...withTrigger({ triggerKind: "chat" }), a: order, o: output(ref("t", "text")), o2: output() }
    expect(listIssues(graph(nodes, "t>o t>a>o2"))).toEqual([expect.stringMatching(/^warning: the result must be text/)])
  })

  it("has no certain error in a new workflow, whatever its trigger's contract", () => {
    const issues = listIssues(graph(withTrigger({ triggerKind: "chat" })))
    expect(issues).toEqual([expect.stringMatching(/^warning: the result must be text/)])
  })

  it("follow a node that is changed in place", () => {
    const json = graph({ a: order, b: send(ref("a", "id")) })
    expect(listIssues(json)).toEqual([])
    json.nodes[2].config.args.text.path = "idd"
    expect(listIssues(json)).toEqual([expect.stringContaining('has no field "idd"')])
  })

  it("compares shapes that share their parts in bounded time", () => {
    const nodes = Array.from({ length: 200 }, (_, i) => [
      `n${i}`,
      fields({ a: ref(i ? `n${i - 1}` : "t"), b: ref(i ? `n${i - 1}` : "t") }),
    ])
    const json = graph(Object.fromEntries(nodes))
    expect(listIssues(json)).toEqual([])
    expect(Object.keys(inferGraphSchemas(json).getSchema(["o"]).properties)).toEqual(["a", "b"])
  })
})

describe("a host's schema", () => {
  const getSeverities = async (schemas, nodes) =>
    collectGraphIssues(graph(nodes), { tools: [await describeTool("x", schemas), ...CATALOG.tools] }).map(
      (it) => it.severity,
    )
  const accepts = async (schema, value) =>
    !(await (Schema.isSchema(schema) ? Schema.toStandardSchemaV1(schema) : schema)["~standard"].validate(value)).issues

  const FIELDS = {
    string: z.string(),
    enum: z.enum(["a", "b"]),
    coerced: z.coerce.number(),
    preprocessed: z.preprocess(String, z.string()),
    caught: z.string().catch("a"),
    default: z.string().default("a"),
    nullish: z.number().nullish(),
    union: z.union([z.string(), z.number()]),
    list: z.array(z.number()),
    strict: z.strictObject({ a: z.string() }),
    stripping: z.object({ a: z.string() }),
    any: z.any(),
  }
  const EFFECT_FIELDS = {
    string: Schema.String,
    literals: Schema.Literals(["a", "b"]),
    decoded: Schema.NumberFromString,
    optional: Schema.optional(Schema.Number),
    struct: Schema.Struct({ a: Schema.String }),
    empty: Schema.Struct({}),
  }
  const VALUES = [undefined, null, "a", "1", 1, true, [], [1], ["a"], {}, { a: "a" }, { a: "a", b: 1 }]

  it.each([
    ...Object.entries(FIELDS).map(([name, v]) => [`zod's ${name}`, z.object({ v })]),
    ...Object.entries(EFFECT_FIELDS).map(([name, v]) => [`Effect's ${name}`, Schema.Struct({ v })]),
  ])("%s gives an error only for an argument that it rejects", async (_, inputSchema) => {
    const results = await Array.fromAsync(VALUES, async (v) => {
      const args = v === undefined ? {} : { v }
      const severities = await getSeverities({ inputSchema }, { a: tool("x", args) })
      return { args, isAccepted: await accepts(inputSchema, args), hasError: severities.includes("error") }
    })
    expect(results.filter(({ isAccepted, hasError }) => isAccepted && hasError)).toEqual([])
  })

  it.each([
    [z.object({ v: z.string() }), {}, ["error"]],
    [Schema.Struct({ v: Schema.String }), { v: 1 }, ["error"]],
    [z.strictObject({}), { v: 1 }, ["error"]],
    [z.object({ v: z.coerce.number() }), {}, ["warning"]],
    [z.object({ v: FIELDS.union }), { v: true }, ["warning"]],
    [fromJsonSchema(closed({ v: { type: "string" } }), async (value) => ({ value })), {}, ["warning"]],
  ])("flags the arguments of case %#", async (inputSchema, args, expected) => {
    expect(await getSeverities({ inputSchema }, { a: tool("x", args) })).toEqual(expected)
  })

  const base = z.object({ a: z.string() })
  it.each([
    ["strips it, in zod", base, ["error"]],
    ["strips it, in Effect", Schema.Struct({ a: Schema.String }), ["error"]],
    ["keeps it", base.loose(), []],
    ["adds it in a transform", base.transform((value) => ({ ...value, extra: "" })), []],
    ["adds it in an overwrite", base.overwrite((value) => ({ ...value, extra: "" })), []],
    ["is a union", z.union([base, z.object({ b: z.string() })]), ["warning"]],
    ["is not enforced", fromJsonSchema(closed({ a: {} }), async (value) => ({ value })), ["warning"]],
  ])("decides about an extra key of a result if it %s", async (_, outputSchema, expected) => {
    expect(await getSeverities({ outputSchema }, { a: tool("x"), b: send(ref("a", "extra")) })).toEqual(expected)
  })

  it("gives the parsed type of a result, and accepts a blob ref as text", async () => {
    const nodes = { a: tool("x"), b: send(ref("a", "v")) }
    const check = (outputSchema) => getSeverities({ outputSchema }, nodes)
    expect(await check(Schema.Struct({ v: Schema.NumberFromString }))).toEqual(["error"])
    expect(await check(z.object({ v: z.number().transform(String) }))).toEqual([])
    expect(await check(z.object({ v: z.date() }))).toEqual([])
    expect(await check(z.object({ v: z.object({ __wfBlobRef: z.literal(true), key: z.string() }) }))).toEqual([])
    expect(await check(z.object({ v: z.looseObject({}) }))).toEqual(["warning"])
  })
})

it("fills in from samples only what is unknown, also in the nodes that pass it on", () => {
  const json = graph({ a: http("GET", "https://example.com"), e: each(ref("a", "body"), { b: order }) })
  const body = { type: "array", items: { type: "object", properties: { name: { type: "string" } } } }
  const sample = { type: "object", properties: { body, status: { type: "string" }, simulated: { type: "boolean" } } }
  const schemas = inferGraphSchemas(json, CATALOG, new Map([["a", sample]]))
  expect(schemas.getSchema(["e", "b"])).toEqual(body.items)
  expect(schemas.getSchema(["e"]).properties).toMatchObject({ status: { type: "number" } })
  expect(schemas.getSchema(["e"]).properties).not.toHaveProperty("simulated")
  expect(schemas.getSchema(["o"], { nodeId: "e", path: "0.status" })).toEqual({
    type: "string",
    enum: ["open", "paid"],
  })
})
