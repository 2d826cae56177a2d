import type { StandardSchemaV1 } from "@standard-schema/spec"
import type * as Schema from "effect/Schema"
import type { Scope } from "effect/Scope"
import type { CurrentRun } from "../services/CurrentRun.ts"
import type { SchemaOutput } from "../values/host-schema.ts"

/** What a host's schema accepts. */
export type SchemaInput<S> = S extends Schema.Top
  ? S["Encoded"]
  : S extends StandardSchemaV1
    ? StandardSchemaV1.InferInput<S>
    : unknown

type Json = string | number | boolean | null | undefined | Json[] | { [key: string]: Json }

/** A value as the next node gets it: a fresh copy in JSON, where a Date has become a string. */
export type Stored<T> = T extends Json
  ? T
  : T extends Date
    ? string
    : T extends readonly (infer Item)[]
      ? Stored<Item>[]
      : T extends object
        ? { -readonly [Key in keyof T]: Stored<T[Key]> }
        : T

/** What a schema's value becomes once stored. An instance of a `Schema.Class` keeps only its fields. */
export type StoredOutput<S> = S extends { readonly fields: infer Fields extends Schema.Struct.Fields } & (abstract new (
  ...args: never
) => unknown)
  ? Stored<Schema.Struct.Type<Fields>>
  : Stored<SchemaOutput<S>>

/** The services among `R` that the host provides. Weft provides the others to each attempt. */
export type HostServices<R> = Exclude<R, CurrentRun | Scope>

/** The state of a node that has no use for one. It is assignable in any workflow. */
export type Stateless = (state: unknown) => never

/**
 * What a workflow is built from: a step, a tool, an agent or a committed workflow.
 * The properties that start with `~` exist only as types, and carry them from one node to the next.
 */
export interface FlowNode<Input, Output, State = Stateless, Id extends string = string, E = never, R = never> {
  readonly id: Id
  readonly "~input": (input: Input) => void
  readonly "~output": Output
  readonly "~state": State
  /** The union of its declared `errors`. */
  readonly "~error": E
  /** The Effect services that it requires. */
  readonly "~services": R
}

/** The `this` of a direct run, which has no layers and so cannot provide the services `R`. */
export type WithoutServices<R> = [R] extends [never] ? unknown : { "a direct run cannot provide the services": R }

/** Adds the properties of a `FlowNode` that exist only as types. */
export const withNodeTypes = <Node extends { readonly id: string }>(node: Omit<Node, `~${string}`>) => node as Node
