import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { AgentConfigInput } from "weft-sdk/engine"
import { AGENT, type Kind, WORKFLOW } from "#internal/sql"
import { listPublished, namesDefinition } from "#internal/sql/features"
import { Count, Flag, Id, createObjectSchema, optional, Text } from "../table/fields.ts"
import { command, method } from "../table/method.ts"
import { createLifecycleMethods, Entity, requireDefinition, requireEditable, toEntity } from "./lifecycle.ts"

const Config = createObjectSchema<AgentConfigInput>("An agent's config, as it was written.")
const Referrers = Schema.Array(Schema.Struct({ id: Id, name: Text }))

/** The live workflows, or agents, whose latest version names an agent. */
const listReferrers = Effect.fnUntraced(function* (agentId: string, kind: Kind) {
  const agent = yield* requireDefinition("agent", agentId)
  const users = (yield* listPublished(kind)).filter(
    ({ archived, body }) => !archived && namesDefinition("agent", body)(agent),
  )
  return users.map(({ id, name }) => ({ id, name }))
})

const lifecycle = createLifecycleMethods("agent", "config", Config)

export const agentMethods = {
  listAgents: method({
    summary: "The agents, by name, each with its latest config.",
    scope: "definitions:read",
    params: { includeArchived: optional(Flag) },
    result: Schema.Array(Schema.Struct({ ...Entity.fields, latestVersionNumber: Count, config: Config })),
    handle: ({ includeArchived }) =>
      Effect.map(listPublished(AGENT), (agents) =>
        agents
          .filter(({ archived }) => includeArchived || !archived)
          .map((agent) => ({
            ...toEntity(agent),
            latestVersionNumber: agent.versionNumber,
            config: agent.body as AgentConfigInput,
          })),
      ),
  }),

  getAgent: lifecycle.get,
  createAgent: lifecycle.create,
  updateAgentMeta: lifecycle.update,

  archiveAgent: command({
    summary: "Archives an agent. Workflows that reference it still run.",
    scope: "definitions:edit",
    params: { agentId: Id },
    errors: ["ConflictError"],
    handle: ({ agentId }) =>
      Effect.flatMap(requireEditable("agent", agentId), ({ update }) => update(agentId, { archived: true })),
  }),

  updateAgentDraft: lifecycle.saveDraft,
  discardAgentDraft: lifecycle.discardDraft,
  publishAgent: lifecycle.publish,
  summarizeAgentChanges: lifecycle.summarizeChanges,
  listAgentVersions: lifecycle.listVersions,
  getAgentVersion: lifecycle.getVersion,

  countAgentReferences: method({
    summary: "How many workflows use an agent.",
    scope: "definitions:read",
    params: { agentId: Id },
    result: Schema.Struct({ workflows: Count }),
    handle: ({ agentId }) => Effect.map(listReferrers(agentId, WORKFLOW), ({ length }) => ({ workflows: length })),
  }),

  listAgentReferences: method({
    summary: "The workflows that use an agent, and the agents that delegate to it.",
    scope: "definitions:read",
    params: { agentId: Id },
    result: Schema.Struct({ workflows: Referrers, agents: Referrers }),
    handle: ({ agentId }) =>
      Effect.all({ workflows: listReferrers(agentId, WORKFLOW), agents: listReferrers(agentId, AGENT) }),
  }),
}
