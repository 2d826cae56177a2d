export type { InstanceLimits } from "./instance/InstanceQuota.ts"
export { type GraphWorkflowOptions, makeGraphWorkflow } from "./runtime/GraphWorkflow.ts"
export { makeRunRoom, type RunRoomMethods } from "./runtime/RunRoom.ts"
