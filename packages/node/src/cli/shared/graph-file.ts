import { isMachineDefinition } from "#internal/core"
import { defineMachine } from "weft-sdk/engine"
import { readJsonFile } from "./json-file.ts"

/** Reads a graph, or a state machine's definition as the graph that runs it. */
export function readGraphFile(file: string): object {
  const json = readJsonFile(file)
  return isMachineDefinition(json) ? defineMachine(json as Parameters<typeof defineMachine>[0]) : (json as object)
}
