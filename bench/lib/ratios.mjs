// Weft against the fastest peer that provides the same guarantee, in the same run.
import { median } from "./engines.mjs"
import { formatNumber, formatRange, formatTable } from "./format.mjs"
import { workloads } from "./workloads.mjs"

/** `targets` are ratios to the fastest peer. */
export const classes = [
  {
    name: "In memory",
    weft: "weft",
    peers: /^(mastra|mastra-lean|langgraph|langgraph-fn)$/,
    floors: /^plain$/,
    targets: { chain10: 5, conc200: 4, chain1000: 30, fan1000: 40, each1000: 4, agent10: 6 },
  },
  {
    name: "SQLite, synced",
    weft: "weft-full",
    peers: /^(openworkflow|langgraph-sqlite-full)$/,
    floors: /^sqlite-full/,
    targets: { chain10: 3, conc200: 25, chain1000: 3, fan1000: 40, each1000: 20, agent10: 2.5 },
  },
  {
    name: "SQLite, NORMAL",
    weft: "weft-normal",
    peers: /^(openworkflow-normal|mastra-libsql.*|langgraph(-fn)?-sqlite)$/,
    floors: /^sqlite-normal/,
    targets: { chain10: 5, conc200: 15, chain1000: 6, fan1000: 20, each1000: 12, agent10: 3 },
  },
  {
    name: "PostgreSQL",
    weft: "weft-postgres",
    peers: /^(openworkflow-postgres|dbos)$/,
    floors: /^postgres-group$/,
    targets: { chain10: 2, conc200: 15, chain1000: 2, fan1000: 20, each1000: 10, agent10: 2 },
  },
]

/** These do not commit an item before they start the next, as `probe.mjs commit` shows. */
const SKIPS_ITEM_COMMITS = /^(mastra-libsql-v2|langgraph-sqlite)/
/** A peer that takes this many times as long as the fastest is left out of the later runs. */
const MAX_CONTENDER_RATIO = 1.15

/** The results for `workload` of the engines that match `pattern`, fastest first. */
const rankResults = (results, workload, pattern) =>
  results
    .filter((result) => result.workload === workload && !result.error && pattern.test(result.engine))
    .filter(({ engine }) => !(workload.startsWith("each") && SKIPS_ITEM_COMMITS.test(engine)))
    .toSorted((a, b) => a.wallMs - b.wallMs)

/** Whether `engine` can affect a ratio, judging by the `results` of the first run. */
export function isContender(results, workload, engine) {
  if (engine.startsWith("weft")) return true
  return classes.some(({ peers }) => {
    const ranked = rankResults(results, workload, peers)
    return ranked.some((result) => result.engine === engine && result.wallMs < ranked[0].wallMs * MAX_CONTENDER_RATIO)
  })
}

/** `runs` has the results of each run. A ratio is computed within a run. */
export function formatRatioTable(runs) {
  const rows = classes.flatMap(({ name, weft, peers, floors, targets }) =>
    Object.entries(workloads).flatMap(([workload, { unit, value }]) => {
      const findFastest = (results, pattern) => rankResults(results, workload, pattern)[0]
      const pairs = runs
        .map((results) => ({ ours: findFastest(results, new RegExp(`^${weft}$`)), peer: findFastest(results, peers) }))
        .filter(({ ours, peer }) => ours && peer)
      if (pairs.length === 0) return []
      const formatMedian = (side) => formatNumber(value(median(pairs.map((pair) => pair[side].wallMs))))
      const ratios = pairs.map(({ ours, peer }) => peer.wallMs / ours.wallMs)
      const floor = findFastest(runs[0], floors)
      const target = targets[workload]
      return [
        [
          name,
          `${workload}, ${unit}`,
          formatMedian("ours"),
          `${formatMedian("peer")} ${[...new Set(pairs.map(({ peer }) => peer.engine))].join(", ")}`,
          formatRange(ratios, 2),
          target ? `${target}${median(ratios) < target ? ", missed" : ""}` : "",
          floor ? formatNumber(value(floor.wallMs)) : "",
        ],
      ]
    }),
  )
  return formatTable(["Class", "Workload", "Weft", "Fastest peer", "Ratio (range)", "Target", "Floor"], rows, 2)
}
