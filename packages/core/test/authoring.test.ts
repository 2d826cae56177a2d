import { expect, it } from "vitest"
import { canNodeFail, findExclusiveMerges } from "weft-sdk/graph"
import { graph, node, tool, withAnyJoin } from "../../../test/support/graphs.ts"

const NODES = {
  ...Object.fromEntries(["a", "b", "c", "d", "m", "n"].map((id) => [id, tool("echo")])),
  if: node("branch"),
  if2: node("branch"),
  pick: node("switch"),
  ask: node("approval"),
  list: node("aggregate"),
  first: withAnyJoin(tool("echo")),
  unknown: node("kind-of-a-later-release"),
}

it.each([
  ["the two arms of a branch", "t>if if?yes>a>m if?no>b>m", ["m"]],
  ["two cases of one switch", "t>pick pick?A>m pick?B>m", ["m"]],
  ["a node's normal and error edges", "t>a>m a!>b>m", ["m"]],
  ["two error routes", "t>a>o a!>b>m a?Declined!>c>m", ["m"]],
  ["an approval's plain edge and its denial", "t>ask>a>m ask?no>m", ["m"]],
  ["nested decisions", "t>if if?yes>if2 if2?yes>m if2?no>m m>n if?no>n", ["m", "n"]],
  ["two merges of different cases", "t>pick pick?A>a pick?B>a pick?C>b pick?D>b a>m b>m", ["a", "b", "m"]],
  ["parallel nodes", "t>a>m t>b>m", []],
  ["parallel nodes in one arm", "t>if if?yes>a>m if?yes>b>m if?no>c", []],
  ["the arms of unrelated branches", "t>if t>if2 if?yes>m if?no>a if2?no>m if2?yes>b", []],
  ["exclusive arms beside a parallel node", "t>if t>c>m if?yes>m if?no>m", []],
  ["a node that either arm can reach", "t>if t>first if?yes>first first>m if?no>m", []],
  ["an aggregate and an Output, which have their own rules", "t>if if?yes>list if?no>list if?yes>o if?no>o", []],
  ["a draft with a cycle and an unknown kind", "t>unknown>a>b>a", []],
])("finds the exclusive merges of %s", (_name, edges, expected) => {
  expect([...findExclusiveMerges(graph(NODES, edges))].toSorted()).toEqual(expected)
})

it("knows which draft nodes can fail", () => {
  const kinds = ["tool", "loop", "race", "passthrough", "kind-of-a-later-release"]
  expect(kinds.filter((kind) => canNodeFail({ id: "a", kind, config: {} }))).toEqual(["tool", "loop"])
})
