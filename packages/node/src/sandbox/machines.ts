import * as Layer from "effect/Layer"
import type { MachineRuntime } from "#internal/core"
import { nodeEgressLayer } from "../egress/layer.ts"
import { threadSandboxLayer } from "./layer.ts"

/** Machines on Node: their code runs on threads that can be stopped, and their requests go to checked addresses. */
export const nodeMachines: MachineRuntime = (egress) => Layer.merge(threadSandboxLayer(), nodeEgressLayer(egress))
