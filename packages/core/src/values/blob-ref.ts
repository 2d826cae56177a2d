import { hasProperty } from "effect/Predicate"
import { assertOptions, option, type OptionFields, required } from "./check-options.ts"
import { mapChildren } from "./json.ts"
import { getProcessGlobal } from "./process-global.ts"

/** A pointer to content that a tool or the host keeps elsewhere. */
export interface WfBlobRef {
  readonly __wfBlobRef: true
  readonly key: string
  readonly bytes?: number
  readonly chars?: number
  readonly contentType?: string
  readonly filename?: string | undefined
  readonly preview?: string
  readonly storage?: string
}

const REF_OPTIONS: OptionFields<WfBlobRef> = {
  __wfBlobRef: option.boolean,
  key: required.string,
  bytes: option.nonNegative,
  chars: option.nonNegative,
  contentType: option.string,
  filename: option.string,
  preview: option.string,
  storage: option.string,
}

/** Refs that code made, as opposed to look-alikes that arrived as JSON. */
const getAuthorizedRefs = () => getProcessGlobal("blob-refs", () => new WeakSet<WfBlobRef>())

/** Makes a blob ref. In trigger input, only refs made by this function are ever read. */
export function makeBlobRef(fields: Omit<WfBlobRef, "__wfBlobRef">): WfBlobRef {
  assertOptions("makeBlobRef", REF_OPTIONS, fields)
  const ref: WfBlobRef = { ...fields, __wfBlobRef: true }
  getAuthorizedRefs().add(ref)
  return ref
}

/** Whether a value has the shape of a blob ref. */
export const isBlobRef = (value: unknown): value is WfBlobRef =>
  hasProperty(value, "__wfBlobRef") &&
  value.__wfBlobRef === true &&
  hasProperty(value, "key") &&
  typeof value.key === "string"

/** Every ref at any depth of an acyclic value. */
export function listBlobRefs(value: unknown, found: WfBlobRef[] = []): WfBlobRef[] {
  if (typeof value !== "object" || value === null) return found
  // These loops allocate nothing, since they read every input and every output.
  if (Array.isArray(value)) for (let index = 0; index < value.length; index++) listBlobRefs(value[index], found)
  else if ((value as Partial<WfBlobRef>).__wfBlobRef && isBlobRef(value)) found.push(value)
  else for (const key in value) listBlobRefs((value as Record<string, unknown>)[key], found)
  return found
}

/** The keys in a host's value that the host authorized by making their refs with `makeBlobRef`. */
export const listAuthorizedBlobKeys = (value: unknown): string[] =>
  listBlobRefs(value)
    .filter((ref) => getAuthorizedRefs().has(ref))
    .map((ref) => ref.key)

/** A copy of `value` in which each ref that has an entry in `texts` is replaced by it. */
export function replaceBlobRefs(value: unknown, texts: ReadonlyMap<string, string>): unknown {
  if (isBlobRef(value)) return texts.get(value.key) ?? value
  return mapChildren(value, (child) => replaceBlobRefs(child, texts))
}
