// An entry point of its own: a bundler includes the sandbox's WebAssembly in every Worker that can reach it.
import * as Layer from "effect/Layer"
import { Egress, type MachineRuntime } from "#internal/core"
import { workerdSandboxLayer } from "./runtime/sandbox.ts"

/** Runs the guards and local tools of state machines. Pass it to `makeGraphWorkflow` as `machines`. */
export const workerdMachines: MachineRuntime = (egress) => Layer.merge(workerdSandboxLayer(), Egress.layer(egress))
