import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import { hasProperty } from "effect/Predicate"
import { decodeDeclaredError } from "../values/declared-errors.ts"
import { DefinitionError, ToolError } from "../values/errors.ts"
import { toCodeId } from "../values/code-id.ts"
import { Host } from "../services/Host.ts"
import { ModelProvider } from "../services/ModelProvider.ts"
import { assertToolEntry, type RequiredServices } from "../services/tool-entry.ts"
import { type AnyTool, isSameTool, provideToEntry, ToolRegistry, toRegistryEntry } from "../services/ToolRegistry.ts"
import { type CodeDefinition, isCodeDefinition, type Registrable } from "./definition.ts"
import type { RunServices } from "../engine/driver/Run.ts"

/** The workflows and agents among `given`, with all that they use. Throws if two share an id. */
export function collectDefinitions(given: readonly Registrable<unknown>[]): CodeDefinition[] {
  const found = new Map<string, CodeDefinition>()
  const visit = (definition: CodeDefinition) => {
    const { kind, id, parts } = definition
    const other = found.get(id)
    if (other === definition) return
    if (other) throw DefinitionError.of(kind, id, `has the same id as another ${other.kind}. Rename one of them.`)
    found.set(id, definition)
    parts.uses.forEach(visit)
  }
  for (const item of given) {
    if (isCodeDefinition(item)) visit(item)
    else if (hasProperty(item, "build") || item?.kind === "effect") assertToolEntry(toRegistryEntry(item))
    else throw createNotRegistrableError(item)
  }
  return [...found.values()]
}

function createNotRegistrableError(item: unknown): DefinitionError {
  const id = hasProperty(item, "id") ? String(item.id) : String(item)
  if (hasProperty(item, "commit")) return DefinitionError.of("workflow", id, "is not committed. End it with .commit().")
  return DefinitionError.of("definition", id, "cannot be registered. Pass committed workflows, agents and tools.")
}

/** The declared error that failed a run of `definition`, as an instance of its class. Any other `error` is unchanged. */
export function reviveDeclaredError(definition: CodeDefinition, error: unknown): unknown {
  if (!(error instanceof ToolError)) return error
  const tools = collectDefinitions([definition]).flatMap(({ parts }) => parts.tools)
  const schemas = tools.find(({ id }) => id === error.toolId)?.errors ?? []
  return Option.getOrElse(decodeDeclaredError(schemas, error.reason), () => error)
}

type Extended = ToolRegistry | Host | ModelProvider

/**
 * Adds the code, the triggers and the models of some definitions to the host's own services.
 * The layer requires the services of their steps and tools.
 */
export const layerDefinitions = <Definition extends Registrable<unknown> = never>(
  given: readonly Definition[],
): Layer.Layer<Extended, never, Extended | RequiredServices<Definition>> =>
  Layer.unwrap(Effect.map(Effect.context<never>(), (services) => layerRegistrations(given, services)))

/** Without `services`, the steps and tools have only those of the run that calls them. */
export const layerRegistrations = (
  given: readonly Registrable<unknown>[],
  services?: Context.Context<never>,
): Layer.Layer<Extended, never, Extended> =>
  Layer.effectContext(
    Effect.gen(function* () {
      const [registry, host, provider] = [yield* ToolRegistry, yield* Host, yield* ModelProvider]
      const definitions = collectDefinitions(given)
      const tools = new Map(registry)
      const standaloneTools = given.filter((item): item is AnyTool => !isCodeDefinition(item)).map(toRegistryEntry)
      for (const tool of [...standaloneTools, ...definitions.flatMap(({ parts }) => parts.tools)]) {
        const registered = tools.get(tool.id) ?? tool
        if (!isSameTool(registered, tool)) {
          const problem = "has the same id as another tool. Rename one of them, or use the same object in both places."
          return yield* Effect.die(DefinitionError.of("tool", tool.id, problem))
        }
        tools.set(tool.id, services ? provideToEntry(registered, services) : registered)
      }
      const byCodeId = new Map(definitions.map(({ id, parts }) => [toCodeId(id), parts]))
      const models = new Map(definitions.flatMap(({ parts }) => [...(parts.models ?? [])]))
      const triggers = new Map(host.triggers)
      for (const [kind, { trigger }] of byCodeId) triggers.set(kind, trigger)

      return Context.make(ToolRegistry, tools).pipe(
        Context.add(Host, { ...host, triggers }),
        Context.add(ModelProvider, {
          ...provider,
          get(modelId, context) {
            const model = models.get(modelId)
            return model ? Effect.succeed(model) : provider.get(modelId, context)
          },
        }),
      )
    }),
  )

/** `services` with `definitions` added. */
export const withDefinitions = (
  services: Layer.Layer<RunServices>,
  definitions: readonly Registrable<unknown>[],
): Layer.Layer<RunServices> =>
  definitions.length > 0 ? Layer.provideMerge(layerRegistrations(definitions), services) : services
