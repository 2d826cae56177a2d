import * as Schema from "effect/Schema"
import { listMachineProblems, type MachineState } from "../machine/definition.ts"
import type { MachineDefinition } from "../machine/format.ts"
import { listRegisteredToolIds } from "../machine/registered-tools.ts"
import { integer, withDefault } from "../../values/schema-fields.ts"
import { createObjectShape, UNKNOWN } from "../shapes/shape.ts"
import { defineKind } from "./descriptor.ts"
import { compensationField } from "./policy-fields.ts"
import { MODEL_SETTING_FIELDS } from "./model-settings.ts"

const { optional } = Schema

export const machine = defineKind(
  Schema.Struct({
    // Checked by `listMachineProblems`, whose messages know the format.
    definition: Schema.Unknown,
    modelId: optional(Schema.NonEmptyString),
    maxTurns: withDefault(integer(1, 100), 10),
    ...compensationField,
    ...MODEL_SETTING_FIELDS,
  }),
  {
    createsOutput: true,
    storesCheckpoints: true,
    hasDependencies: () => true,
    getCalledToolId: (_, key) => {
      const encodedId = key.split("/call:")[1]
      return encodedId && decodeURIComponent(encodedId)
    },
    inferOutput: () => createObjectShape({ value: UNKNOWN, context: UNKNOWN }, "undeclared"),
    check({ definition, modelId }, report) {
      const problems = listMachineProblems(definition)
      for (const { path, message } of problems) {
        const field = path ? `config.definition.${path}` : "config.definition"
        report(`${field}: ${message}`, field)
      }
      if (problems.length === 0 && modelId === undefined && hasAiState((definition as MachineDefinition).machine)) {
        report("config.modelId is missing. A machine with a meta.ai state needs one.", "config.modelId")
      }
    },
    advise({ definition, modelId }, { checkModel, checkTool }) {
      checkModel(modelId)
      for (const [field, toolId] of listRegisteredToolIds(definition)) checkTool(toolId, `config.${field}`)
    },
  },
)

const hasAiState = ({ meta, states = {} }: MachineState): boolean =>
  meta?.ai === true || Object.values(states).some(hasAiState)
