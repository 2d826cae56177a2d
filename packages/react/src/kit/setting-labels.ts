import { toSentenceCase } from "./format.ts"

/** The label of each setting in its form, by its key. `kind.key` takes precedence, for a node of that kind. */
const LABELS: Readonly<Record<string, string>> = {
  label: "Label",
  source: "Reads",
  "branch.source": "If",
  "branch.value": "Compared with",
  "iteration.source": "List",
  "loop.source": "The first pass gets",
  "loop.until": "Repeat until",
  "loop.delayMs": "Pause between passes",
  "output.source": "Result",
  "switch.source": "Look at",
  "approval.timeoutMs": "Expires after",
  "wait.timeoutMs": "Give up after",
  "agent.inputs": "Variables",
  "transform.inputs": "Variables",
  "placeholder.description": "What should happen here",
  agentId: "Agent",
  allowFailedItems: "Allow failed items",
  answerReservePercent: "Context kept for the answer (%)",
  args: "Arguments",
  background: "Let other nodes start first",
  body: "Body",
  bodyFields: "Body",
  bodyType: "Send the body as",
  cases: "Cases",
  channel: "Channel",
  code: "Function",
  combinator: "Goes to “yes” if",
  compensation: "Compensation",
  concurrency: "At a time",
  conditions: "Conditions",
  continueOnError: "Carry on if it fails",
  conversation: "Conversation",
  credential: "Credential",
  cron: "Schedule",
  deduplicateBy: "Starts no second run for",
  definition: "Machine",
  delayMs: "Wait for",
  expression: "Expression",
  fallbackModelIds: "Fallbacks",
  fields: "Fields",
  handoffs: "May hand off to",
  headers: "Headers",
  http: "HTTP request",
  id: "Name",
  imageInputs: "Images",
  informUser: "Tell the user",
  inputKind: "Works on",
  inputs: "Inputs",
  inputSchema: "Input fields",
  isHandoff: "Hand off the conversation",
  join: "Starts after",
  key: "Name",
  maxConcurrent: "Delegates at a time",
  maxItems: "Most items",
  maxIterations: "Most passes",
  maxOutputTokens: "Most output tokens",
  maxSpawns: "Delegates in all",
  maxSteps: "Most turns",
  maxTurns: "Most turns",
  method: "Method",
  modelId: "Model",
  needsApproval: "Ask a person first",
  operator: "Condition",
  output: "Answers with",
  overlap: "Start even if the last run has not ended",
  partial: "Go on without paths that were not taken",
  prompt: "Instructions",
  query: "Query",
  relayEvents: "Pass its events on",
  required: "A denial fails the run",
  requireToolFirstTurn: "Must call a tool on its first turn",
  respondWith: "Responds",
  retries: "Retries",
  schema: "Answer fields",
  signature: "Signature",
  stopOnError: "Stop when an item fails",
  stream: "Stream its text",
  subAgents: "Delegation",
  subgraph: "Steps",
  subscribe: "Start beside the event's other subscribers",
  summary: "Show the approver",
  systemPrompt: "Instructions",
  targets: "May delegate to",
  timeoutMs: "Time limit",
  timezone: "Time zone",
  title: "Question",
  toolId: "Tool",
  toolIds: "Tools",
  toolTokenBudget: "Must answer after this many tokens",
  triggerKind: "Starts",
  until: "Until",
  url: "URL",
  userPrompt: "Message",
  value: "Value",
  version: "Version",
  workflowId: "Workflow",
}

/** The settings whose keys are the author's own names. */
const NAMED_RECORDS = new Set(
  "args bodyFields context events fields guards headers imageInputs inputs providerOptions query states tools".split(
    " ",
  ),
)

const findLabel = (key: string) => (Object.hasOwn(LABELS, key) ? LABELS[key] : undefined)

/** Whether `key` is certainly a setting, and not some other word after "config.". */
export const isSettingKey = (key: string) => findLabel(key) !== undefined || /^[a-z]+[A-Z]|^description$/.test(key)

/** `["cases", "1", "value"]` becomes "Cases › 2 › Value". `kind` is the node's. */
export const getSettingLabel = (keys: readonly string[], kind?: string) =>
  keys
    .map((key, index) => {
      if (NAMED_RECORDS.has(keys[index - 1] ?? "")) return key
      if (/^\d+$/.test(key)) return String(Number(key) + 1)
      const label =
        (index === 0 || keys[0] === "conditions" ? findLabel(`${kind}.${key}`) : undefined) ?? findLabel(key)
      return (
        label ??
        toSentenceCase(key.replace(/Ms$/, "").replaceAll(/(?<=[a-z])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`))
      )
    })
    .join(" › ")
