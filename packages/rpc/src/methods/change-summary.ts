import * as Effect from "effect/Effect"
import { callHost, canonicalJson, isRecord, formatPreview } from "#internal/core"
import { Storage } from "#internal/sql"
import { listCatalogue, readModelOverrides } from "#internal/sql/features"
import type { Summarizer } from "../options/types.ts"
import type { Call } from "../table/method.ts"
import { buildSingleNodeGraph, runOneNode } from "./in-memory.ts"

type NamedParts = ReadonlyMap<string, { readonly name: string; readonly value: unknown }>

const filterRecords = (list: unknown) => (Array.isArray(list) ? list.filter(isRecord) : [])

/** The parts of a graph or of an agent's config that a reader would name. Moving a node is no change. */
function listNamedParts(body: unknown): NamedParts {
  if (!isRecord(body)) return new Map()
  if (!("nodes" in body)) return new Map(Object.entries(body).map(([name, value]) => [name, { name, value }]))
  const nodes = filterRecords(body.nodes)
  const labels = new Map(nodes.map(({ id, label }) => [id, formatPreview(label ?? id)]))
  return new Map([
    ...nodes.map(
      (node) =>
        [
          `node ${String(node.id)}`,
          { name: `${String(node.kind)} ${labels.get(node.id)}`, value: { ...node, position: undefined } },
        ] as const,
    ),
    ...filterRecords(body.edges).map(({ source, target, condition }) => {
      const name = `the edge from ${labels.get(source)} to ${labels.get(target)}`
      return [canonicalJson([source, target, condition]), { name, value: condition ?? null }] as const
    }),
  ])
}

function diffParts(before: NamedParts, after: NamedParts) {
  return [...new Map([...before, ...after])].flatMap(([key, { name }]) => {
    const [from, to] = [before.get(key)?.value, after.get(key)?.value]
    const verb = !before.has(key) ? "Add" : !after.has(key) ? "Remove" : "Change"
    return canonicalJson(from) === canonicalJson(to) ? [] : [{ change: `${verb} ${name}`, from, to }]
  })
}

const PROMPT = `You write the change notes of an AI workflow. You are given a list of changes. As "short", give one imperative
line of at most 70 characters. As "long", say in a few plain sentences what will now behave differently.`
const SCHEMA = {
  type: "object",
  properties: { short: { type: "string" }, long: { type: "string" } },
  required: ["short", "long"],
  additionalProperties: false,
}
const MAX_INPUT_LENGTH = 24_000

/** Summarizes what publishing would change. Uses `hook`, else a model, else the list of changes. */
export const summarizeChange = Effect.fnUntraced(function* (
  { options, env, workspace }: Call,
  hook: Summarizer | undefined,
  change: { readonly name: string; readonly previous: unknown; readonly next: unknown },
) {
  if (hook) return yield* callHost("summarizeChanges", () => hook({ ...change, env, workspace }))
  const changes = diffParts(listNamedParts(change.previous), listNamedParts(change.next))
  if (changes.length === 0) return { short: "No changes", long: "Nothing will behave differently." }
  const fallback = {
    short: changes[0]!.change + (changes.length > 1 ? `, and ${changes.length - 1} more` : ""),
    long: changes.map(({ change }) => `- ${change}`).join("\n"),
  }
  const generated = Effect.gen(function* () {
    const modelId = options.summaryModelId ?? (yield* listCatalogue()).find(({ enabled }) => enabled)?.id
    if (!modelId || (yield* Storage.use(readModelOverrides)).disabledIds.has(modelId)) return fallback
    const { output } = yield* runOneNode({
      graph: buildSingleNodeGraph({
        kind: "agent",
        label: "Summary",
        config: { modelId, systemPrompt: PROMPT, schema: SCHEMA },
      }),
      triggerInput: formatPreview(changes, MAX_INPUT_LENGTH),
      executionOverride: { timeoutMs: 15_000, retries: { limit: 0 } },
      reasoning: false,
      env,
    })
    return output as typeof fallback
  })
  return yield* Effect.orElseSucceed(generated, () => fallback)
})
