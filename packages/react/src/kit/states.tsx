import type { UseQueryResult } from "@tanstack/react-query"
import { CircleAlert, SearchX } from "lucide-react"
import { Component, type ComponentType, type ReactNode, use } from "react"
import { WfRpcError } from "weft-sdk/client"
import { isUnconfirmedError } from "../data/ActionTracker.ts"
import { formatMessage, MessageGraph } from "./messages.ts"
import { Button } from "./primitives.tsx"

export function Loading() {
  return (
    <div className="wf-loading" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  )
}

export function Empty({
  icon: Icon = SearchX,
  title,
  children,
  action,
}: {
  icon?: ComponentType
  title: string
  children?: ReactNode
  action?: ReactNode
}) {
  return (
    <div className="wf-empty">
      <span className="wf-empty-icon">
        <Icon />
      </span>
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  )
}

function Failed({ error, retry }: { error: Error; retry: () => unknown }) {
  return (
    <div role="alert">
      <Empty
        icon={CircleAlert}
        title="This could not be loaded"
        action={
          <Button variant="outline" onClick={() => retry()}>
            Try again
          </Button>
        }
      >
        {formatMessage(error.message)}
      </Empty>
    </div>
  )
}

export function Notice({ tone = "info", children }: { tone?: "info" | "warning" | "danger"; children: ReactNode }) {
  return (
    <div className="wf-notice" data-tone={tone} role={tone === "danger" ? "alert" : "status"}>
      {children}
    </div>
  )
}

/** Why an action failed, if it did. */
export function ErrorNotice({ error }: { error: Error | null | undefined }) {
  const graph = use(MessageGraph)
  if (!error) return null
  const problems = error instanceof WfRpcError ? error.problems : undefined
  return (
    <Notice tone="danger">
      {formatMessage(problems?.length ? problems.map(({ message }) => message).join("\n") : error.message, graph)}
      {isUnconfirmedError(error) && " The change may still have been made."}
    </Notice>
  )
}

/** A query's loading, error and not-found states, or else its data. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: UseQueryResult<Data>
  children: (data: NonNullable<Data>) => ReactNode
}) {
  if (query.data === null) return <Empty title="Not found">It may have been deleted, or you may not have access.</Empty>
  if (query.data !== undefined) return children(query.data)
  return query.error ? <Failed error={query.error} retry={query.refetch} /> : <Loading />
}

/** An error boundary, so that a failure does not unmount the host's page. */
export class Boundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {}
  static getDerivedStateFromError = (error: Error) => ({ error })
  override render() {
    if (this.state.error) return <Failed error={this.state.error} retry={() => this.setState({ error: undefined })} />
    return this.props.children
  }
}
