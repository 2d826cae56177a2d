import Renderer from "markdown-to-jsx/react"
import type { ComponentProps } from "react"
import { Value } from "./Value.tsx"

const MAX_LENGTH = 20_000

export function SafeLink({ href, children }: ComponentProps<"a">) {
  if (!/^(https?:\/\/|mailto:)/i.test(href ?? "")) return children
  return (
    <a href={href} target="_blank" rel="noreferrer noopener">
      {children}
    </a>
  )
}

// An image that loaded by itself would let a model send data to any server, so it becomes a link.
const ImageLink = ({ src, alt }: ComponentProps<"img">) => <SafeLink href={src}>Image: {alt || src}</SafeLink>

const options = { disableParsingRawHTML: true, forceBlock: true, overrides: { a: SafeLink, img: ImageLink } }

/** Text that is not trusted, such as a model's. HTML in it is shown as it was written. */
export function Markdown({ children }: { children: string }) {
  if (children.length > MAX_LENGTH) return <Value value={children} />
  return (
    <div className="wf-markdown">
      <Renderer options={options}>{children}</Renderer>
    </div>
  )
}
