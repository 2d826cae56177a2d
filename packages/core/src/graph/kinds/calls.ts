import * as Schema from "effect/Schema"
import { withDefault } from "../../values/schema-fields.ts"
import { checkToolArguments } from "./data-checks.ts"
import { defineKind } from "./descriptor.ts"
import { Bindings, flattenBindings } from "./fields.ts"
import { compensationField } from "./policy-fields.ts"

const { optional } = Schema

export const tool = defineKind(Schema.Struct({ toolId: Schema.NonEmptyString, args: Bindings, ...compensationField }), {
  createsOutput: true,
  isSingleCall: true,
  getBindings: ({ args }) => flattenBindings("args", args),
  hasDependencies: () => true,
  getRegistryEntry: ({ toolId }) => ["toolId", toolId],
  getCalledToolId: ({ toolId }) => toolId,
  advise: ({ toolId }, { checkTool }) => checkTool(toolId, "config.toolId"),
  inferOutput: ({ toolId }, { host }) => host.findTool(toolId)?.output,
  checkData({ toolId, args }, checker) {
    checkToolArguments(checker, toolId, args, { field: "config.args", keyNoun: "argument" })
    const entry = checker.host.findTool(toolId)
    if (entry?.needsApproval) checker.checkRepeatedApproval(entry.name)
  },
})

/** Registered code, called with the node's whole input. */
export const step = defineKind(
  Schema.Struct({
    toolId: Schema.NonEmptyString,
    state: optional(Schema.Literals(["read", "write"])),
    channels: optional(Schema.Array(Schema.NonEmptyString)),
    ...compensationField,
  }),
  {
    createsOutput: true,
    isSingleCall: true,
    hasDependencies: () => true,
    getRegistryEntry: ({ toolId }) => ["toolId", toolId],
    getCalledToolId: ({ toolId }, key) => (key.includes("/read:") ? undefined : toolId),
  },
)

export const workflow = defineKind(
  Schema.Struct({
    workflowId: withDefault(Schema.String, ""),
    inputs: Bindings,
    relayEvents: withDefault(Schema.Boolean, true),
    calleeExecution: optional(Schema.Unknown),
    ...compensationField,
  }),
  {
    createsOutput: true,
    startsChildRun: true,
    getBindings: ({ inputs }) => flattenBindings("inputs", inputs),
    hasDependencies: () => true,
    listReferences: ({ workflowId }) => [{ kind: "workflow", id: workflowId, version: null }],
    advise: ({ workflowId }, { error }) =>
      workflowId ? undefined : error("config.workflowId is missing.", "config.workflowId"),
    inferOutput: ({ workflowId }, { host }) => host.findWorkflow(workflowId)?.output,
    checkData({ workflowId, inputs }, { host, expectShape, getShape, getObjectShape }) {
      const callee = host.findWorkflow(workflowId)
      if (!callee) return
      const hasKeyFields = Object.keys(inputs).length > 0
      const subject = { field: "config.inputs", name: `the input of "${callee.name}"`, keyNoun: "input", hasKeyFields }
      expectShape(hasKeyFields ? getObjectShape(inputs) : getShape(), callee.input, subject)
    },
  },
)
