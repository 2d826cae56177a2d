import { Check, Copy } from "lucide-react"
import { useEffect, useState } from "react"
import { IconButton } from "./primitives.tsx"

const FEEDBACK_MS = 2000

/** `navigator.clipboard` exists only in a secure context. Elsewhere, the `copy` event carries the text. */
async function writeClipboard(text: string): Promise<boolean> {
  try {
    await navigator.clipboard.writeText(text)
    return true
  } catch {
    function handleCopy(event: ClipboardEvent) {
      event.clipboardData?.setData("text/plain", text)
      event.preventDefault()
    }
    document.addEventListener("copy", handleCopy)
    const isCopied = document.execCommand("copy")
    document.removeEventListener("copy", handleCopy)
    return isCopied
  }
}

/** Copies `text`. Its accessible name is "Copy" and `name`, as in "Copy run id". */
export function CopyButton({ text, name }: { text: string; name: string }) {
  const [outcome, setOutcome] = useState<{ isCopied: boolean }>()
  useEffect(() => {
    const timer = outcome && setTimeout(() => setOutcome(undefined), FEEDBACK_MS)
    return () => clearTimeout(timer)
  }, [outcome])
  return (
    <span className="wf-copy">
      <IconButton
        label={`Copy ${name}`}
        icon={outcome?.isCopied ? Check : Copy}
        onClick={() => void writeClipboard(text).then((isCopied) => setOutcome({ isCopied }))}
      />
      <small aria-live="polite">{outcome && (outcome.isCopied ? "Copied" : "Could not copy")}</small>
    </span>
  )
}

/** An id on one line, with its `CopyButton`. */
export const CopyableId = ({ id, name }: { id: string; name: string }) => (
  <span className="wf-copyable">
    <code title={id}>
      <bdi>{id}</bdi>
    </code>
    <CopyButton text={id} name={name} />
  </span>
)
