"use client"
export { RunViewer, WorkflowEditor } from "./embeds/embeds.tsx"
export type { WfSection } from "./app/sections.ts"
export { WfApp, type WfAppProps } from "./app/WfApp.tsx"
export { useWfClient } from "./data/context.ts"
export { useCan, useWfMutation, useWfQuery, type WfQueryOptions } from "./data/hooks.ts"
export type { WorkflowEditorProps } from "./editor/Editor.tsx"
export type { ButtonProps, WfComponents } from "./data/components.ts"
export {
  RunProgress,
  type RunProgressProps,
  useRunEvents,
  useRunProgress,
  WfSdkProvider,
  type WfSdkProviderProps,
} from "./progress.ts"
export { useOpenWaits } from "./runs/useOpenWaits.ts"
export { type LiveRun, useRun } from "./runs/useRun.ts"
export type { RunViewerProps } from "./viewer/Viewer.tsx"
