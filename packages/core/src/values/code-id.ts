const PREFIX = "code:"

/** The name under which a definition's trigger, its own code and an agent's model object are registered. */
export const toCodeId = (definitionId: string) => PREFIX + definitionId

/** Whether a kind of trigger belongs to a workflow or an agent that is written in code. */
export const isCodeTrigger = (triggerKind: string) => triggerKind.startsWith(PREFIX)

/** The id of the definition that a trigger or a piece of code belongs to, if it belongs to one. */
export const getDefinitionId = (codeId: string) =>
  isCodeTrigger(codeId) ? codeId.slice(PREFIX.length).split("/")[0] : undefined
