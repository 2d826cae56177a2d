import { useMemo } from "react"
import { useCatalog } from "../data/useCatalog.ts"
import type { Names, SettingChange } from "./setting-changes.ts"

/** Returns the function from the id of a tool, a model, an agent or a workflow to its name. */
export function useGetName(): Names["getName"] {
  const { tools, models, agents, workflows } = useCatalog()
  return useMemo(() => {
    const names = new Map<string, string | undefined>()
    for (const { id, slug, name } of [...(agents ?? []), ...(workflows ?? [])]) names.set(id, name).set(slug, name)
    for (const { id, name } of tools ?? []) names.set(id, name)
    for (const { id, label } of models ?? []) names.set(id, label)
    return (id) => names.get(id)
  }, [tools, models, agents, workflows])
}

const CONTEXT_LENGTH = 160

/** `text`, with what is between the words that it shares with `other` at each end marked. Long shared ends are cut. */
function renderDifference(text: string, other: string | undefined) {
  if (other === undefined) return text || "(empty)"
  const [words, otherWords] = [text, other].map((side) => side.split(/(?<=\s)|(?=\s)/)) as [string[], string[]]
  const sharedLimit = Math.min(words.length, otherWords.length)
  let [headCount, tailCount] = [0, 0]
  while (headCount < sharedLimit && words[headCount] === otherWords[headCount]) headCount++
  while (headCount + tailCount < sharedLimit && words.at(-1 - tailCount) === otherWords.at(-1 - tailCount)) tailCount++
  if (headCount + tailCount === 0) return text || "(empty)"
  const end = words.length - tailCount
  const [head, tail] = [words.slice(0, headCount).join(""), words.slice(end).join("")]
  return (
    <>
      {head.length > CONTEXT_LENGTH ? `…${head.slice(-CONTEXT_LENGTH).toWellFormed()}` : head}
      <mark>{words.slice(headCount, end).join("")}</mark>
      {tail.length > CONTEXT_LENGTH ? `${tail.slice(0, CONTEXT_LENGTH).toWellFormed()}…` : tail}
    </>
  )
}

/** Each setting that differs, with its old and new value. */
export const Changes = ({ changes }: { changes: readonly SettingChange[] }) => (
  <ul className="wf-changes">
    {changes.map(({ label, before, after }, index) => (
      <li key={index}>
        <small>{label}</small>
        {before !== undefined && <del>{renderDifference(before, after)}</del>}
        {after !== undefined && <ins>{renderDifference(after, before)}</ins>}
      </li>
    ))}
  </ul>
)
