import type { RunContext } from "../services/config.ts"
import { isReadOnly, type ToolSettings } from "../services/tool-entry.ts"

type SimulationSettings = Pick<RunContext, "simulate" | "liveReads" | "liveToolIds">

/** Whether a call of `tool` returns a stand-in result instead of running. */
export const isSimulated = ({ simulate, liveReads, liveToolIds }: SimulationSettings, tool: ToolSettings) =>
  simulate === true && !(liveReads && isReadOnly(tool)) && !liveToolIds?.includes(tool.id)

/** Whether a call of `toolId` really runs and may write. A tool that is not registered counts as a write. */
export const isLiveWrite = (settings: SimulationSettings, toolId: string, tool: ToolSettings | undefined) =>
  !(tool && isReadOnly(tool)) && !isSimulated(settings, tool ?? { id: toolId, description: "" })
