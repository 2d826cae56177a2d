import { type ReactNode, useState } from "react"
import type { UseQueryResult } from "@tanstack/react-query"
import { Button } from "./primitives.tsx"
import { Link } from "./navigation.tsx"
import { Loaded } from "./states.tsx"

export interface Column<Row> {
  readonly header: string
  readonly cell: (row: Row) => ReactNode
  readonly numeric?: boolean
}

interface TableProps<Row> {
  rows: readonly Row[]
  columns: readonly Column<Row>[]
  empty?: ReactNode
  /** Identifies a row without an `id`, so that a dialog in its cells stays with it when other rows come or go. */
  getKey?: (row: Row) => string
}

/** A link in a row's first cell covers the row. */
export function Table<Row>({ rows, columns, empty, getKey }: TableProps<Row>) {
  if (rows.length === 0) return <div className="wf-card">{empty}</div>
  return (
    <div className="wf-table" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map(({ header, numeric }) => (
              <th key={header} data-numeric={numeric}>
                {header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={getKey?.(row) ?? (row as { id?: string }).id ?? index}>
              {columns.map(({ header, cell, numeric }) => (
                <td key={header} data-numeric={numeric}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  )
}

/** A table of the rows that a query returns. */
export function QueryTable<Row>({
  query,
  ...table
}: Omit<TableProps<Row>, "rows"> & { query: UseQueryResult<readonly Row[]> }) {
  return <Loaded query={query}>{(rows) => <Table rows={rows} {...table} />}</Loaded>
}

const PAGE_SIZE = 50

/** A table that paginates its rows in the browser. */
export function PagedTable<Row>({ rows, ...table }: TableProps<Row>) {
  const [offset, setOffset] = useState(0)
  return (
    <>
      <Table rows={rows.slice(offset, offset + PAGE_SIZE)} {...table} />
      <Pager offset={offset} limit={PAGE_SIZE} total={rows.length} onChange={setOffset} />
    </>
  )
}

/** The content of a first cell: a link, with a line of detail under it. */
export const renderLinkCell = (to: string, title: ReactNode, detail: ReactNode, badge?: ReactNode) => (
  <>
    <Link to={to}>{title}</Link> {badge}
    <small>{detail}</small>
  </>
)

export function Pager({
  offset,
  limit,
  total,
  isTotalExact = true,
  onChange,
}: {
  offset: number
  limit: number
  total: number
  /** False if `total` is a lower bound. */
  isTotalExact?: boolean
  onChange: (offset: number) => void
}) {
  if (total <= limit && offset === 0) return null
  const lastOffset = Math.floor((total - 1) / limit) * limit
  return (
    <div className="wf-row">
      <span className="wf-muted">
        {offset + 1}–{Math.min(offset + limit, total)} of {total.toLocaleString("en")}
        {!isTotalExact && " or more"}
      </span>
      <div className="wf-row wf-push">
        <Button
          variant="outline"
          size="sm"
          disabled={offset === 0}
          onClick={() => onChange(Math.max(offset - limit, 0))}
        >
          Previous
        </Button>
        <Button variant="outline" size="sm" disabled={offset + limit >= total} onClick={() => onChange(offset + limit)}>
          Next
        </Button>
        {isTotalExact && total > 3 * limit && (
          <Button variant="outline" size="sm" onClick={() => onChange(offset === lastOffset ? 0 : lastOffset)}>
            {offset === lastOffset ? "First" : "Last"}
          </Button>
        )}
      </div>
    </div>
  )
}
