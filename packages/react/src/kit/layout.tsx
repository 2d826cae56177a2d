import { type ReactNode, useId } from "react"
import { Link } from "./navigation.tsx"
import { toSentenceCase } from "./format.ts"
import { Badge } from "./primitives.tsx"

interface HeaderProps {
  title: ReactNode
  /** The page above this one. */
  parent?: { label: string; to: string }
  /** Rendered next to the title. */
  status?: ReactNode
  actions?: ReactNode
}

export function Header({ title, parent, status, actions }: HeaderProps) {
  return (
    <div className="wf-header">
      {parent && (
        <span className="wf-crumb">
          <Link to={parent.to}>{parent.label}</Link>
        </span>
      )}
      <h1>{title}</h1>
      {status}
      <div className="wf-row wf-push">{actions}</div>
    </div>
  )
}

export function Page({ children, ...header }: HeaderProps & { children: ReactNode }) {
  return (
    <div className="wf-fill">
      <Header {...header} />
      <div className="wf-scroll" tabIndex={0}>
        <div className="wf-page">{children}</div>
      </div>
    </div>
  )
}

export function Section({ title, actions, children }: { title: string; actions?: ReactNode; children: ReactNode }) {
  return (
    <section className="wf-section">
      <div className="wf-row">
        <h2>{title}</h2>
        <div className="wf-row wf-push">{actions}</div>
      </div>
      {children}
    </section>
  )
}

/** A description list. Entries without a value are omitted. */
export function Facts({ facts, className = "wf-facts" }: { facts: Record<string, ReactNode>; className?: string }) {
  return (
    <dl className={className}>
      {Object.entries(facts).map(
        ([name, value]) =>
          value != null &&
          value !== false && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  )
}

/** A radio group that is styled as tabs. */
export function Tabs<Tab extends string>({
  label,
  tabs,
  value,
  onChange,
}: {
  label: string
  tabs: readonly Tab[]
  value: Tab
  onChange: (tab: Tab) => void
}) {
  const name = useId()
  return (
    <div className="wf-tabs" role="radiogroup" aria-label={label}>
      {tabs.map((tab) => (
        <label key={tab}>
          <input type="radio" name={name} checked={tab === value} onChange={() => onChange(tab)} />
          {toSentenceCase(tab)}
        </label>
      ))}
    </div>
  )
}

export type Tone = "neutral" | "info" | "success" | "warning" | "danger"

const TONES: Record<string, Tone> = {
  running: "info",
  done: "info",
  waiting: "warning",
  compensating: "warning",
  completed: "success",
  pass: "success",
  failed: "danger",
  fail: "danger",
  error: "danger",
}
export const getTone = (status: string) => TONES[status] ?? "neutral"

export function Status({ status, tone = getTone(status) }: { status: string; tone?: Tone }) {
  return (
    <Badge>
      <i className="wf-dot" data-tone={tone} />
      {toSentenceCase(status)}
    </Badge>
  )
}
