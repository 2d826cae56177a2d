/** What OpenAI-compatible servers report for a normal end, and the AI SDK maps to `other`. */
const NORMAL_END = /^(eos|eos_token|end|end_turn|stop|stop_sequence|complete|completed|finished|tool_use)$/i

/** Whether a reply ended for a reason that the AI SDK does not know, and so may be only a part. */
export const isUnexplainedEnd = (finishReason: string, rawFinishReason = "") =>
  finishReason === "other" && !NORMAL_END.test(rawFinishReason)
