// The graph format and its checks. Nothing here runs a workflow, so an editor can load it in the browser.
export type { AgentConfig, AgentConfigInput } from "./graph/agent-config.ts"
export { GraphInvalidError, type Problem } from "./values/errors.ts"
export {
  type CompiledGraph,
  compileGraph,
  type GraphInput,
  workflowGraphSchema,
  workflowGraphShapeSchema,
} from "./graph/compile.ts"
export { collectGraphIssues, type GraphCatalog } from "./graph/issues.ts"
export type { GraphIssue } from "./graph/data-issues.ts"
export { type GraphSchemas, inferGraphSchemas } from "./graph/infer-schemas.ts"
export { canNodeFail, findExclusiveMerges } from "./graph/authoring.ts"
export { canPinKind, getNodeFingerprint } from "./graph/test-run.ts"
export type { Binding } from "./graph/kinds/fields.ts"
export type { Compensation } from "./graph/kinds/policy-fields.ts"
export type { ExecutionPolicy, GraphEdge, GraphNode, NodeConfig, NodeKind, WorkflowGraph } from "./graph/schema.ts"
export { defineMachine, type MachineOptions } from "./graph/define-machine.ts"
export type {
  MachineDefinition,
  MachineRegisteredTool,
  MachineState,
  MachineTransition,
} from "./graph/machine/definition.ts"
export type { ModelSettings } from "./graph/kinds/model-settings.ts"
