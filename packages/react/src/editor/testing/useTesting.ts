import { Columns3, FastForward, Pin as PinIcon, PinOff, Play } from "lucide-react"
import { type ComponentType, useMemo, useState } from "react"
import type { WfDataClient } from "weft-sdk/client"
import type { GraphCatalog } from "weft-sdk/graph"
import type { Mark } from "../../canvas/NodeCard.tsx"
import { useCan, useWfMutation } from "../../data/hooks.ts"
import type { Node } from "../../graph/model.ts"
import type { Sample, Samples } from "../../kinds/form.ts"
import type { Editing } from "../state/useEditing.ts"
import { canPin, formatNodePath, type Pin, type Pins, toOutputs } from "./pins.ts"
import { findRunPin, reuseOutputs } from "./run-data.ts"
import { usePins } from "./usePins.ts"
import { useTestRun } from "./useTestRun.ts"

/** The node at which a partial run stops. With `reusesOutputs`, its ancestors repeat the outputs that are shown. */
interface Target {
  readonly nodeIds: readonly string[]
  readonly reusesOutputs: boolean
}

type OpenDialog =
  | { readonly type: "start"; readonly target?: Target }
  | { readonly type: "load"; readonly runId?: string }

interface TestState {
  readonly runId?: string
  /** Whether `runId` is a past run that was loaded. */
  readonly isLoaded?: boolean
  /** The input as it was entered, before the trigger parsed it. */
  readonly input?: unknown
  readonly view?: "settings" | "test_run" | undefined
}

interface TestingOptions {
  readonly workflowId: string
  readonly editing: Editing
  readonly graphCatalog: GraphCatalog
  readonly isReadOnly: boolean
  /** A past run that the editor offers to load when it opens. */
  readonly initialRunId: string | undefined
}

export interface TestAction {
  readonly label: string
  readonly icon: ComponentType
  readonly run: () => void
}

/** The editor's test runs and pins, and the commands that act on them. */
export function useTesting({ workflowId, editing, graphCatalog, isReadOnly, initialRunId }: TestingOptions) {
  const { root, graph, iterationIds } = editing
  const can = useCan()
  const canTest = can("definitions:edit")
  const [test, setTest] = useState<TestState>({})
  const [dialog, setDialog] = useState<OpenDialog | undefined>(
    initialRunId ? { type: "load", runId: initialRunId } : undefined,
  )
  const [openNodeId, setOpenNodeId] = useState<string>()
  // A control in the node's form may select another node, or open its subgraph.
  if (openNodeId !== undefined && editing.node?.id !== openNodeId) setOpenNodeId(undefined)
  const [pinError, setPinError] = useState<Error>()
  const testRun = useTestRun(workflowId, test.runId, editing)
  const { data } = testRun
  const { pins, problemsByPath, nodesByPath, savePins } = usePins(workflowId, root, graphCatalog)

  function showSettings() {
    if (test.view === "test_run") setTest({ ...test, view: "settings" })
  }
  // A new node needs its settings and its problems, which the test run's panel and marks would hide.
  const [nodeCount, setNodeCount] = useState(nodesByPath.size)
  if (nodeCount !== nodesByPath.size) {
    setNodeCount(nodesByPath.size)
    if (nodeCount < nodesByPath.size) showSettings()
  }

  const getPath = (nodeId: string) => formatNodePath([...iterationIds, nodeId])
  const trigger = root.nodes.find((node) => node.kind === "trigger")
  const triggerPath = formatNodePath([trigger?.id ?? ""])
  const input = [pins.get(triggerPath)?.output, test.input, data && findRunPin(data, triggerPath)?.output].find(
    (value) => value !== undefined,
  )

  const samples: Samples = useMemo(() => {
    const byPath = new Map<string, Sample>(data?.steps)
    for (const [path, { output }] of pins)
      if (nodesByPath.get(path)?.node.kind !== "approval")
        byPath.set(path, { input: null, meta: null, ...byPath.get(path), status: "completed", output })
    const scope = formatNodePath(iterationIds)
    const entries = [...byPath].flatMap(([path, sample]) => {
      const nodeIds = nodesByPath.get(path)?.nodeIds
      const isVisible =
        nodeIds && (nodeIds.length === 1 || `${scope}/`.startsWith(`${formatNodePath(nodeIds.slice(0, -1))}/`))
      return isVisible ? [{ nodeIds, sample }] : []
    })
    // An id in a subgraph hides the same id outside it.
    return new Map(
      entries
        .toSorted((a, b) => a.nodeIds.length - b.nodeIds.length)
        .map(({ nodeIds, sample }) => [nodeIds.at(-1)!, sample]),
    )
  }, [data, pins, nodesByPath, iterationIds])

  function listPinsFor(target: Target | undefined): Pins {
    if (!target) return pins
    // The node runs even if it is pinned, and so do the iterations around it.
    const path = formatNodePath(target.nodeIds)
    const others = new Map([...pins].filter(([other]) => !`${path}/`.startsWith(`${other}/`)))
    return target.reusesOutputs && data ? reuseOutputs(data, root, target.nodeIds[0]!, others) : others
  }

  /** A run with real writes takes no pin. */
  function startRun(client: WfDataClient, params: { triggerInput: unknown; simulate?: boolean }, target?: Target) {
    const nodePins = params.simulate === false ? [] : [...listPinsFor(target)].filter(([path]) => path !== triggerPath)
    return client.startTestRun({
      workflowId,
      graph: isReadOnly ? undefined : root,
      label: target
        ? `Test run up to ${nodesByPath.get(formatNodePath(target.nodeIds))?.node.label.slice(0, 100)}`
        : "Test run",
      pins: toOutputs(nodePins),
      stopAfter: target && formatNodePath(target.nodeIds),
      ...params,
    })
  }

  const showRun = (state: TestState) => setTest({ view: openNodeId === undefined ? "test_run" : test.view, ...state })
  const starting = useWfMutation(
    (client, target: Target) => startRun(client, { triggerInput: input }, target),
    ({ runId }) => showRun({ runId, input }),
  )
  function runUpTo(node: Node, reusesOutputs: boolean) {
    const target = { nodeIds: [...iterationIds, node.id], reusesOutputs }
    setPinError(undefined)
    if (input === undefined || node === trigger) setDialog({ type: "start", target })
    else if (!starting.isPending) starting.mutate(target)
  }

  /** Throws if the pins cannot be stored. */
  function savePin(path: string, pin: Pin | undefined) {
    const next = new Map(pins)
    if (pin) next.set(path, pin)
    else next.delete(path)
    savePins(next)
  }
  function setPin(path: string, pin: Pin | undefined) {
    try {
      savePin(path, pin)
      setPinError(undefined)
    } catch (error) {
      setPinError(error as Error)
    }
  }

  function openNode(nodeId: string) {
    editing.select(new Set([nodeId]))
    starting.reset()
    setPinError(undefined)
    setOpenNodeId(nodeId)
  }

  function listRunActions(node: Node): TestAction[] {
    if (!canTest || node.kind === "note") return []
    if (node.kind === "trigger") return [{ label: "Run this node", icon: Play, run: () => runUpTo(node, true) }]
    return [
      { label: "Run this node", icon: Play, run: () => runUpTo(node, true) },
      { label: "Run up to here", icon: FastForward, run: () => runUpTo(node, false) },
    ]
  }

  function listPinActions(node: Node): TestAction[] {
    const path = getPath(node.id)
    if (pins.has(path)) return [{ label: "Unpin", icon: PinOff, run: () => setPin(path, undefined) }]
    const pin = canTest && data && canPin({ node, nodeIds: [...iterationIds, node.id] }) && findRunPin(data, path)
    return pin ? [{ label: "Pin output", icon: PinIcon, run: () => setPin(path, pin) }] : []
  }

  const pinMarks = useMemo(
    () =>
      new Map(
        graph.nodes.flatMap(({ id }): [string, Mark][] => {
          const path = formatNodePath([...iterationIds, id])
          const detail = problemsByPath.get(path)
          if (!pins.has(path)) return []
          return [[id, detail ? { tone: "warning", text: "Pin outdated", detail } : { tone: "info", text: "Pinned" }]]
        }),
      ),
    [graph, iterationIds, pins, problemsByPath],
  )

  return {
    ...testRun,
    workflowId,
    editing,
    canTest,
    test,
    setTest,
    showRun,
    showSettings,
    dialog,
    setDialog,
    trigger,
    triggerPath,
    input,
    samples,
    pins,
    pinMarks,
    problemsByPath,
    nodesByPath,
    getPath,
    savePins,
    savePin,
    setPin,
    startRun,
    isStarting: starting.isPending,
    error: pinError ?? starting.error,
    /** The marks of the test run, while its panel is shown. */
    runMarks: test.view === "test_run" ? testRun.stepMarks : undefined,
    /** The node whose input, settings and output are shown side by side. */
    openedNode: openNodeId === undefined ? undefined : editing.node,
    openNode,
    closeNode: () => setOpenNodeId(undefined),
    openTestDialog: canTest ? () => setDialog({ type: "start" }) : undefined,
    listRunActions,
    listPinActions,
    listNodeActions: (node: Node): TestAction[] =>
      node.kind === "note"
        ? []
        : [
            { label: "Open with its data", icon: Columns3, run: () => openNode(node.id) },
            ...listRunActions(node),
            ...listPinActions(node),
          ],
  }
}

export type Testing = ReturnType<typeof useTesting>
