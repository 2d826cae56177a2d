import * as Schema from "effect/Schema"
import { withDefault } from "../../values/schema-fields.ts"
import { BOOLEAN, createObjectShape, NUMBER, STRING, UNDEFINED, UNKNOWN, uniteShapes } from "../shapes/shape.ts"
import { defineKind } from "./descriptor.ts"
import { Bindings, flattenBindings } from "./fields.ts"
import { checkHttpRequest, getHttpBindings, getHttpToolId, HttpRequest, isHttpRead } from "./http-request.ts"
import { compensationField } from "./policy-fields.ts"

const RESPONSE = createObjectShape({
  status: NUMBER,
  body: UNKNOWN,
  headers: createObjectShape({}, "any"),
  isFile: uniteShapes([BOOLEAN, UNDEFINED]),
})

export const http = defineKind(Schema.Struct({ ...HttpRequest.fields, ...compensationField }), {
  createsOutput: true,
  isSingleCall: true,
  getBindings: getHttpBindings,
  hasDependencies: () => true,
  getCalledToolId: (config) => (isHttpRead(config) ? undefined : getHttpToolId(config)),
  inferOutput: () => RESPONSE,
  checkData(config, { checkRepeatedApproval, expectShape, getShape }) {
    if (config.url.kind === "ref") expectShape(getShape(config.url), STRING, { field: "config.url", name: "the URL" })
    if (config.needsApproval) checkRepeatedApproval(getHttpToolId(config))
  },
  check: (config, report) => checkHttpRequest(config, report, "config"),
  advise: ({ credential }, { checkCredential }) => checkCredential(credential, "config.credential"),
})

/** A TypeScript function of the resolved `inputs`, which runs in the sandbox. */
export const code = defineKind(Schema.Struct({ code: withDefault(Schema.String, ""), inputs: Bindings }), {
  createsOutput: true,
  getBindings: ({ inputs }) => flattenBindings("inputs", inputs),
  check({ code }, report) {
    if (!code.trim()) report("config.code is missing. Write a function of the inputs.", "config.code")
  },
})
