// The request for a call of an OpenAPI operation.
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import { fillUrl, type HttpArguments } from "../graph/http-arguments.ts"
import type { OpenApiTarget, RemoteTool } from "../graph/remote-tool.ts"
import type { Network } from "../tools/ToolCaller.ts"
import { isBlobRef } from "../values/blob-ref.ts"
import { toRunError } from "../values/errors.ts"
import { isRecord } from "../values/json.ts"
import { toText } from "../values/template.ts"
import { sendHttpRequest } from "./http-request.ts"
import type { Fields } from "./openapi-schema.ts"

/** Writes nested values as `filter[status]` and `items[0][price]`. */
function listBracketFields(name: string, value: unknown): [string, unknown][] {
  if (typeof value !== "object" || value === null || isBlobRef(value)) return [[name, value]]
  return Object.entries(value).flatMap(([key, member]) => listBracketFields(`${name}[${key}]`, member))
}

function listParameterFields(parameter: OpenApiTarget["parameters"][number], value: unknown): [string, unknown][] {
  const { name, separator, isDeepObject } = parameter
  if (typeof value !== "object" || value === null) return [[name, value]]
  if (isDeepObject) return listBracketFields(name, value)
  if (separator === undefined) return isRecord(value) ? Object.entries(value) : [[name, value]]
  return [[name, (Array.isArray(value) ? value : Object.entries(value).flat()).map(toText).join(separator)]]
}

function getBody({ body, parameters }: OpenApiTarget, args: Fields): unknown {
  if (!body) return undefined
  const value = body.isInline
    ? Record.filter(args, (_, name) => !parameters.some(({ argument }) => argument === name))
    : args.body
  if (body.type !== "form" || !isRecord(value)) return value
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, member]) =>
      Array.isArray(member) && !member.some(isRecord) ? [[name, member]] : listBracketFields(name, member),
    ),
  )
}

function toHttpArguments(target: OpenApiTarget, args: Fields): HttpArguments {
  const getFields = (location: string) =>
    Object.fromEntries(
      target.parameters.flatMap((parameter) =>
        parameter.in === location ? listParameterFields(parameter, args[parameter.argument]) : [],
      ),
    )
  const body = getBody(target, args)
  const template = target.url.replaceAll(/\{([^}]+)\}/g, (_, name: string) => `\${[${JSON.stringify(name)}]}`)
  return {
    method: target.method,
    url: fillUrl(template, getFields("path")),
    query: getFields("query"),
    headers: { ...getFields("header"), ...(body !== undefined && { "content-type": target.body!.contentType }) },
    body,
  }
}

export function callOperation(
  network: Network,
  { id: toolId, credential }: RemoteTool,
  target: OpenApiTarget,
  args: Fields,
  idempotencyKey: string,
) {
  const settings = {
    toolId,
    credential,
    bodyType: target.body?.type ?? "json",
    idempotencyHeader: target.idempotencyHeader,
  }
  return Effect.flatMap(Effect.try({ try: () => toHttpArguments(target, args), catch: toRunError }), (request) =>
    sendHttpRequest(network, settings, request, idempotencyKey),
  )
}
