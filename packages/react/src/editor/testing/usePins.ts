import { useDeferredValue, useMemo, useSyncExternalStore } from "react"
import { type GraphCatalog, inferGraphSchemas } from "weft-sdk/graph"
import { useWfQuery } from "../../data/hooks.ts"
import type { Graph } from "../../graph/model.ts"
import { isRecord } from "../../kit/format.ts"
import { canPin, findPinProblem, fitsSizeLimit, indexNodes, type Pin, type Pins, SIZE_LIMIT_TEXT } from "./pins.ts"

/** A `storage` event reaches only the other tabs. */
const CHANGE_EVENT = "wf-pins-change"

function subscribeToStorage(onChange: () => void) {
  const controller = new AbortController()
  for (const type of ["storage", CHANGE_EVENT]) addEventListener(type, onChange, { signal: controller.signal })
  return () => controller.abort()
}

function readStorage(key: string): string | null {
  try {
    return localStorage.getItem(key)
  } catch {
    return null
  }
}

function parsePins(text: string | null): Pins {
  try {
    const entries = Object.entries(JSON.parse(text ?? "{}") as Record<string, Pin>)
    return new Map(entries.filter(([, pin]) => isRecord(pin) && typeof pin.fingerprint === "string"))
  } catch {
    return new Map()
  }
}

/** One user's pins for one workflow, and the problem of each that has one. */
export function usePins(workflowId: string, root: Graph, catalog: GraphCatalog) {
  const key = `wf-pins:${workflowId}:${useWfQuery("getCaller", []).data?.userId ?? ""}`
  const text = useSyncExternalStore(subscribeToStorage, () => readStorage(key))
  const stored = useMemo(() => parsePins(text), [text])
  const nodesByPath = useMemo(() => indexNodes(root), [root])
  // The pin of a deleted node stays in storage until the next write, so that Undo brings it back.
  const activePaths = JSON.stringify(
    [...stored.keys()].filter((path) => nodesByPath.has(path) && canPin(nodesByPath.get(path)!)),
  )
  const pins: Pins = useMemo(
    () => new Map((JSON.parse(activePaths) as string[]).map((path) => [path, stored.get(path)!])),
    [stored, activePaths],
  )

  const checkedRoot = useDeferredValue(root)
  const problemsByPath = useMemo(() => {
    const problems = new Map<string, string>()
    if (pins.size === 0) return problems
    const schemas = inferGraphSchemas(checkedRoot, catalog)
    for (const [path, located] of indexNodes(checkedRoot)) {
      const problem = pins.has(path) && findPinProblem(pins.get(path)!, located, schemas)
      if (problem) problems.set(path, problem)
    }
    return problems
  }, [pins, checkedRoot, catalog])

  /** Throws an error for the author if `next` cannot be stored. */
  function savePins(next: Pins) {
    if (!fitsSizeLimit(next))
      throw new Error(`A workflow's pins can have ${SIZE_LIMIT_TEXT} in all. Shorten this one, or unpin another.`)
    try {
      if (next.size === 0) localStorage.removeItem(key)
      else localStorage.setItem(key, JSON.stringify(Object.fromEntries(next)))
    } catch (cause) {
      throw new Error("The pin could not be saved, because this browser's storage is full or turned off.", { cause })
    }
    dispatchEvent(new Event(CHANGE_EVENT))
  }
  return { pins, problemsByPath, nodesByPath, savePins }
}
