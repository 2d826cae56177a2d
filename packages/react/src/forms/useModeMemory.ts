import { useState } from "react"

/**
 * For a control whose modes have different settings. Returns the function to call on a switch: it remembers `value`
 * under the current `mode`, and returns what `nextMode` last had, or else `initial`. It lasts while the form is shown.
 */
export function useModeMemory<Value>(mode: string | undefined, value: Value) {
  const [valuesByMode] = useState(() => new Map<string | undefined, Value>())
  return function switchMode(nextMode: string | undefined, initial: Value): Value {
    valuesByMode.set(mode, value)
    return valuesByMode.has(nextMode) ? valuesByMode.get(nextMode)! : initial
  }
}
