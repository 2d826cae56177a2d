import * as Arr from "effect/Array"
import * as Record from "effect/Record"
import * as Schema from "effect/Schema"
import { assertOptions } from "#internal/core"
import { streamRun } from "../methods/stream.ts"
import { type ErrorCode, createFailureSchema, STATUS_BY_CODE } from "../table/errors.ts"
import { methods } from "../methods/index.ts"
import type { Method } from "../table/method.ts"

const OPTIONS = {
  path: Schema.optional(Schema.String.check(Schema.isPattern(/^\//, { expected: "a path that starts with /" }))),
}

const toJsonSchema = (schema: Schema.Top) => Schema.toJsonSchemaDocument(schema).schema
const createSchemaRef = (name: string) => ({ $ref: `#/components/schemas/${name}` })
const toJsonContent = (schema: object) => ({ "application/json": { schema } })

/** An OpenAPI 3.1 document for the route at `path`. Each method is a pair of schemas, `<name>.request` and `<name>.result`. */
export function openApiDocument(options: { readonly path?: string } = {}) {
  assertOptions("openApiDocument", OPTIONS, options)
  const { path = "/" } = options
  const all: [string, Omit<Method, "handle">][] = Object.entries({ ...methods, streamRun })
  const schemas = all.flatMap(([name, { summary, scopes, params, result, errors }]) => [
    [
      `${name}.request`,
      {
        type: "object",
        description: summary,
        properties: { method: { const: name }, params: toJsonSchema(params) },
        required: Schema.is(params)({}) ? ["method"] : ["method", "params"],
        additionalProperties: false,
        "x-scopes": scopes,
        "x-errors": errors,
      },
    ],
    [`${name}.result`, toJsonSchema(result)],
  ])
  const codes = Arr.groupBy(Object.keys(STATUS_BY_CODE) as ErrorCode[], (code) => String(STATUS_BY_CODE[code]))
  const failures = Record.map(codes, (same) => ({
    description: same.join(", "),
    content: toJsonContent(toJsonSchema(createFailureSchema(same))),
  }))
  const events = { "text/event-stream": { schema: createSchemaRef("streamRun.result") } }
  const resumeFrom = { name: "Last-Event-ID", in: "header", schema: { type: "string" } }
  const mapping = Object.fromEntries(all.map(([name]) => [name, createSchemaRef(`${name}.request`).$ref]))
  const request = {
    oneOf: all.map(([name]) => createSchemaRef(`${name}.request`)),
    discriminator: { propertyName: "method", mapping },
  }
  const result = { anyOf: Object.keys(methods).map((name) => createSchemaRef(`${name}.result`)) }
  return {
    openapi: "3.1.0",
    info: { title: "Weft", version: "1" },
    paths: {
      [path]: {
        post: {
          operationId: "call",
          parameters: [resumeFrom],
          requestBody: { required: true, content: toJsonContent(request) },
          responses: {
            200: { description: "The method's result.", content: { ...toJsonContent(result), ...events } },
            ...failures,
          },
        },
        get: {
          operationId: "streamRun",
          summary: streamRun.summary,
          parameters: [
            { name: "stream", in: "query", required: true, description: "The run's id.", schema: { type: "string" } },
            resumeFrom,
          ],
          responses: { 200: { description: "The run's events.", content: events }, ...failures },
        },
      },
    },
    security: [{}, { apiKey: [] }],
    components: {
      schemas: Object.fromEntries(schemas),
      securitySchemes: { apiKey: { type: "http", scheme: "bearer" } },
    },
  }
}
