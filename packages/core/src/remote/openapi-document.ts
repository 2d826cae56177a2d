// Reads an OpenAPI 3 document into operations.
import { getHttpRecovery, isHttpRead } from "../graph/kinds/http-request.ts"
import type { Offer, OpenApiTarget, Operation } from "../graph/remote-tool.ts"
import { getErrorMessage } from "../values/errors.ts"
import type { JsonSchema } from "../values/host-schema.ts"
import { isRecord } from "../values/json.ts"
import { parseHttpUrl } from "../values/urls.ts"
import { convertSchema, type Fields, resolveRef, truncateDescription } from "./openapi-schema.ts"

export interface DocumentLocation {
  /** Replaces the document's `servers`. */
  readonly baseUrl?: string | undefined
  /** Where the document is from, for a relative server URL. */
  readonly url?: string | undefined
}

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch", "query"]
const MAX_DESCRIPTION_LENGTH = 1000
/** The request or its credential sets these. */
const RESERVED_HEADER = /^(accept|content-type|content-length|authorization|host)$/i
const IDEMPOTENCY_HEADER = /^(x-)?idempotency-key$/i
const SEPARATORS: Fields = { spaceDelimited: " ", pipeDelimited: "|" }
const BODY_TYPES = [
  ["json", /[/+]json\b|^\*\/\*$/],
  ["form", /x-www-form-urlencoded/],
  ["multipart", /^multipart\/form-data/],
  ["text", /./],
] as const

const toList = (value: unknown): unknown[] => (Array.isArray(value) ? value : [])
const toFields = (value: unknown): Fields => (isRecord(value) ? value : {})

async function parseDocument(text: string): Promise<unknown> {
  const trimmed = text.trimStart()
  if (trimmed.startsWith("<")) throw new Error("it is HTML or XML, and not JSON or YAML")
  // JSON is YAML too, but its own parser is a hundred times faster.
  return trimmed.startsWith("{")
    ? JSON.parse(trimmed)
    : (await import("yaml")).parse(text, { merge: true, uniqueKeys: false })
}

/** `given` is the document, or its text as JSON or YAML. Throws an `Error` that completes "The document cannot be read:". */
export async function readOpenApiDocument(given: unknown, location: DocumentLocation): Promise<Offer> {
  const document = toFields(typeof given === "string" ? await parseDocument(given) : given)
  if (document.swagger) throw new Error("it is Swagger 2.0. Convert it to OpenAPI 3")
  if (!/^3(\.|$)/.test(String(document.openapi))) throw new Error(`it has no "openapi" field with a version 3`)

  const operations: Operation[] = []
  const unsupported: Offer["unsupported"][number][] = []
  const names = new Set<string>()
  for (const [path, value] of Object.entries(toFields(document.paths))) {
    let item: Fields
    try {
      item = resolveRef(document, value)
    } catch (thrown) {
      unsupported.push({ name: path, reason: getErrorMessage(thrown) })
      continue
    }
    for (const method of METHODS.filter((method) => isRecord(item[method]))) {
      const operation = item[method] as Fields
      const { operationId: id } = operation
      const name = typeof id === "string" && id && !names.has(id) ? id : `${method.toUpperCase()} ${path}`
      names.add(name)
      const baseUrl = getBaseUrl(operation.servers ?? item.servers ?? document.servers, location)
      const parameters = [...toList(item.parameters), ...toList(operation.parameters)]
      try {
        operations.push({
          name,
          ...readOperation(document, { ...operation, parameters }, method.toUpperCase(), baseUrl + path),
        })
      } catch (thrown) {
        unsupported.push({ name, reason: getErrorMessage(thrown) })
      }
    }
  }
  const { title } = toFields(document.info)
  return { title: typeof title === "string" ? title : "", operations, unsupported }
}

function getBaseUrl(servers: unknown, { baseUrl, url: documentUrl }: DocumentLocation): string {
  const { url = "/", variables } = toFields(toList(servers)[0])
  const filled = String(url).replaceAll(/\{(.+?)\}/g, (_, name: string) =>
    String(toFields(toFields(variables)[name]).default),
  )
  const parsed = parseHttpUrl(baseUrl ?? filled, documentUrl === undefined ? undefined : new URL(documentUrl))
  if (parsed) return (parsed.origin + parsed.pathname).replace(/\/$/, "")
  throw new Error(baseUrl ? "baseUrl is not an http(s) URL" : "it names no absolute server URL. Set baseUrl")
}

/** The tool's arguments, as they are collected. */
interface Input {
  readonly properties: Map<string, unknown>
  readonly required: string[]
}

function readOperation(document: Fields, operation: Fields, method: string, url: string): Omit<Operation, "name"> {
  const input: Input = { properties: new Map(), required: [] }
  const hasBody = operation.requestBody !== undefined && !isHttpRead({ method })
  const { parameters, idempotencyHeader } = readParameters(
    document,
    operation.parameters as unknown[],
    url,
    input,
    hasBody,
  )
  const body = hasBody ? readBody(document, resolveRef(document, operation.requestBody), input) : undefined
  const texts = [operation.summary, operation.description].filter((text) => typeof text === "string" && text)
  const target: OpenApiTarget = { kind: "openapi", method, url, parameters, body, idempotencyHeader }
  const { properties, required } = input
  return {
    description: truncateDescription([...new Set(texts)].join("\n") || `${method} ${url}`, MAX_DESCRIPTION_LENGTH),
    inputSchema: { type: "object", properties: Object.fromEntries(properties), required, additionalProperties: false },
    outputSchema: {
      type: "object",
      properties: {
        status: { type: "integer" },
        headers: { type: "object" },
        body: readResponseSchema(document, operation),
      },
    },
    recovery: getHttpRecovery(target),
    target,
  }
}

function readParameters(document: Fields, given: unknown[], url: string, input: Input, hasBody: boolean) {
  // A path may have a variable that the document does not declare. An operation's parameter replaces its path's.
  const implied = [...url.matchAll(/\{([^}]+)\}/g)].map(([, name]) => ({
    name,
    in: "path",
    schema: { type: "string" },
  }))
  const resolved = [...implied, ...given].map((parameter) => resolveRef(document, parameter))
  const declared = new Map(
    resolved.map((parameter) => [`${String(parameter.in)} ${String(parameter.name)}`, parameter]),
  )
  const parameters: OpenApiTarget["parameters"][number][] = []
  let idempotencyHeader: string | undefined
  for (const {
    name: givenName,
    in: location,
    required,
    style,
    explode,
    schema,
    content,
    description,
  } of declared.values()) {
    const name = String(givenName)
    if (location !== "path" && location !== "query" && location !== "header") {
      if (required) throw new Error(`its parameter "${name}" is in the ${String(location)}, which is not supported`)
    } else if (location === "header" && IDEMPOTENCY_HEADER.test(name)) idempotencyHeader = name
    else if (location !== "header" || !RESERVED_HEADER.test(name)) {
      if (content || style === "label" || style === "matrix") {
        if (!required) continue
        throw new Error(`the encoding of its parameter "${name}" is not supported`)
      }
      const argument = input.properties.has(name) || (hasBody && name === "body") ? `${location}_${name}` : name
      input.properties.set(
        argument,
        convertSchema(document, { ...toFields(schema), ...(!!description && { description }) }, "readOnly"),
      )
      if (required || location === "path") input.required.push(argument)
      const isExploded = location === "query" && (explode ?? (style ?? "form") === "form")
      const separator = isExploded ? undefined : ((SEPARATORS[String(style)] as string | undefined) ?? ",")
      parameters.push({ name, argument, in: location, separator, isDeepObject: style === "deepObject" || undefined })
    }
  }
  return { parameters, idempotencyHeader }
}

function findMediaType(content: unknown) {
  const entries = Object.entries(toFields(content))
  for (const [type, pattern] of BODY_TYPES) {
    const [contentType, media] = entries.find(([name]) => pattern.test(name)) ?? []
    if (contentType)
      return {
        type,
        contentType: contentType.includes("*") ? "application/json" : contentType,
        schema: toFields(media).schema,
      }
  }
  return undefined
}

/** The fields of a plain object become arguments of their own, so that a form can bind each. */
function readBody(document: Fields, { content, required }: Fields, input: Input): OpenApiTarget["body"] {
  const media = findMediaType(content)
  if (!media) return undefined
  const schema = convertSchema(document, media.schema, "readOnly")
  const fields = Object.entries(toFields(schema.properties))
  const isPlain = media.type !== "text" && fields.length > 0 && !schema.anyOf && !schema.additionalProperties
  const isInline = isPlain && fields.every(([name]) => !input.properties.has(name))
  if (isInline) {
    for (const [name, field] of fields) input.properties.set(name, field)
    input.required.push(...(toList(schema.required) as string[]))
  } else {
    input.properties.set("body", media.type === "text" && schema.type !== undefined ? { type: "string" } : schema)
    if (required) input.required.push("body")
  }
  return { type: media.type, contentType: media.contentType, isInline }
}

function readResponseSchema(document: Fields, { responses }: Fields): JsonSchema {
  const [, response] = Object.entries(toFields(responses)).find(([status]) => status.startsWith("2")) ?? []
  try {
    const media = findMediaType(resolveRef(document, response).content)
    return media?.type === "json" ? convertSchema(document, media.schema, "writeOnly") : {}
  } catch {
    // The operation works without it.
    return {}
  }
}
