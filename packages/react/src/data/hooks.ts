import { keepPreviousData, useMutation, useQuery, useQueryClient, type UseQueryResult } from "@tanstack/react-query"
import { type MethodName, type ResultOf, type Scope, type WfDataClient, WfRpcError } from "weft-sdk/client"
import { useWfContext } from "./context.ts"

/** The fetch and cache options of `useWfQuery`. */
export interface WfQueryOptions<Data> {
  readonly enabled?: boolean
  /** In milliseconds. A function receives the latest data. */
  readonly refetchInterval?: number | false | ((data: Data | undefined) => number | false)
  /** Shows the last result while the next arguments load. */
  readonly keepPrevious?: boolean
  /** Evicts the result once it has no observer, so that an editor never opens a stale draft. */
  readonly fresh?: boolean
}

/** A 4xx response would recur, so only network errors and 5xx responses are retried. */
export const isTransientError = (error: unknown) =>
  error instanceof WfRpcError && (error.status === 0 || error.status >= 500)
/** By default a query pauses while the browser is offline, and so shows old data as if it were current. */
export const NETWORK_OPTIONS = {
  retry: (failures: number, error: Error) => failures < 2 && isTransientError(error),
  networkMode: "always",
  refetchOnReconnect: true,
} as const
export const hasCode = (error: unknown, code: WfRpcError["code"]): error is WfRpcError =>
  error instanceof WfRpcError && error.code === code

/** Reads one method of the client, as in `useWfQuery("getWorkflow", [id])`. */
export function useWfQuery<Name extends MethodName>(
  method: Name,
  args: Parameters<WfDataClient[Name]>,
  { enabled, refetchInterval, keepPrevious, fresh }: WfQueryOptions<ResultOf<Name>> = {},
): UseQueryResult<ResultOf<Name>> {
  const { client, cacheKey } = useWfContext()
  return useQuery<unknown>({
    queryKey: [cacheKey, method, args],
    queryFn: () => (client[method] as (...args: unknown[]) => Promise<unknown>)(...args),
    enabled,
    ...NETWORK_OPTIONS,
    staleTime: 1000,
    refetchInterval: ({ state }) =>
      typeof refetchInterval === "function" ? refetchInterval(state.data as ResultOf<Name>) : refetchInterval,
    placeholderData: keepPrevious ? keepPreviousData : undefined,
    ...(fresh && { gcTime: 0 }),
  }) as UseQueryResult<ResultOf<Name>>
}

/** Returns a function that refetches what is on screen. */
export function useRefresh() {
  const { cacheKey } = useWfContext()
  const queries = useQueryClient()
  return () => void queries.invalidateQueries({ queryKey: [cacheKey] })
}

/**
 * Changes something through the client, and then refreshes what is on screen. A double-click, or a retry after a lost
 * response, has one effect. Offline, it fails at once, and nothing is sent later.
 */
export function useWfMutation<Result, Input = void>(
  change: (client: WfDataClient, input: Input) => Promise<Result>,
  onSuccess?: (result: Result) => void,
) {
  const { client, actions } = useWfContext()
  const refresh = useRefresh()
  return useMutation({
    mutationFn: (input: Input) => actions.run(client, (identified) => change(identified, input)),
    retry: false,
    networkMode: "always",
    onSuccess(result) {
      refresh()
      onSuccess?.(result)
    },
  })
}

/** Whether the caller has a scope. Until that is known, it has none. */
export function useCan(): (scope: Scope) => boolean {
  const { data } = useWfQuery("getCaller", [])
  return (scope) => data?.scopes.includes(scope) ?? false
}
