import { execFileSync } from "node:child_process"
import jsonata from "jsonata"
import { expect, it } from "vitest"
import { createEngine } from "weft-sdk/engine"
import { getRejection } from "../../../test/conformance/wait.ts"
import { graph, node } from "../../../test/support/graphs.ts"
import { createTestConfig } from "../../../test/support/host.ts"

const engine = createEngine(createTestConfig({ limits: { expressionSteps: 1_000_000 } }))
const evaluate = async (expression, triggerInput = { text: "x".repeat(1_000_000) }) =>
  (await engine.run({ graph: graph({ x: node("transform", { expression }) }), triggerInput })).output

const [STEPS, MEMORY] = ["more than 1000000 steps", "more than 64 MiB of memory"]
const doubled = `$f := function($v, $n) { $n = 0 ? $v : $f({"a": $v, "b": $v}, $n - 1) }`

it.each([
  [`(${doubled}; $string($f(1, 40)))`, "larger than 64 MiB"],
  [`(${doubled}; $f(1, 40) = $f(1, 40))`, "larger than 64 MiB"],
  ["$join([1..500].$$.text)", "larger than 64 MiB"],
  ["$join([1..500].$string(), text)", MEMORY],
  ["$count([1..5000].($$.text ~> $length))", STEPS],
  [`$eval("$count([1..1000].[1..900000])")`, MEMORY],
  ["($l := [1..900000]; [1..1000][0 in $l])", STEPS],
  ["($a := [1..500000]; $b := [1..500000]; [1..1000][$a = $b])", STEPS],
  ["($l := [1..900000]; [1..1000][$l and false])", STEPS],
  ["($l := [1..900000]; $total := $sum; $map([1..1000], function($n) { $total($l) }))", STEPS],
  ["$map([1..1000], $substring(text, ?, 1))", STEPS],
  [`[1..100000]{"all": $count($)}`, STEPS],
  ["$contains(text, /(x?){1000}[yz]/)", STEPS],
  ["$match($substring(text, 0, 100000), /x*y|x/)", STEPS],
  ["($f := function($n) { 1 + $f($n + 1) }; $f(0))", "Stack overflow"],
])("rejects %s", async (expression, reason) => {
  expect((await getRejection(evaluate(expression))).message).toContain(reason)
})

it.each([
  ["$count($keys([1..5000]{$string(): $sum($)}))", 5000],
  ["$count($distinct([1..300000]))", 300_000],
  ["$count($reduce([1..10000], function($all, $n) { $append($all, $n) }, []))", 10_000],
  [`$distinct([1, "1", {"a": 1, "b": 2}, {"b": 2, "a": 1}, 1])`, [1, "1", { a: 1, b: 2 }]],
  [`{"list": $distinct([1, 1]), "sequence": $distinct([{"a": 1}, {"a": 1}].a)}`, { list: [1], sequence: 1 }],
  [`[$join(["a", "b"], "-"), $join("a"), $join(missing)]`, ["a-b", "a"]],
])("evaluates %s", async (expression, result) => {
  expect(await evaluate(expression)).toEqual(result)
})

it("rejects what would fill a Worker's memory before it allocates", () => {
  const runaways = [
    "[1..1000].[1..900000]",
    "$map([1..5000], function($n) { $uppercase($$.text) })",
    `[1..1000000].{"a": {"b": $}}`,
    "[1..1000000]{$string(): $ + 1}",
    `($l := [1..900000]; [1..1000].{"a": $append($l, $)})`,
    "$reduce([1..1000], function($all, $n) { $append($all, {'a': [1..900000]}) }, [])",
    "($f := function($l) { 1 + $f($append($l, 1)) }; $f([]))",
    "($f := function($g) { $f(function() { $g }) }; $f(1))",
    "($l := [1..1000]; $l@$a.$l@$b.$a)",
    `$split($join([1..15].$$.text), "")`,
    `$replace($join([1..15].$$.text), "я", "y")`,
    "$match(text, /я/)",
  ]
  const program = `
    import { evaluateExpression } from ${JSON.stringify(new URL("../src/graph/expressions/evaluate.ts", import.meta.url))}
    for (const source of ${JSON.stringify(runaways)}) {
      const options = { now: 0, seed: "", maxSteps: 5_000_000 }
      await evaluateExpression(source, { text: "я".repeat(1e6) }, {}, options).catch((error) => console.log(error.message))
    }`
  const flags = ["--max-old-space-size=112", "--max-semi-space-size=4", "--input-type=module"]
  const said = execFileSync(process.execPath, flags, { input: program, encoding: "utf8" })
  expect(said.trim().split("\n")).toEqual(runaways.map(() => expect.stringContaining(MEMORY)))
}, 120_000)

it.each([
  "[1..2000]{$string(): $count([1..20].($ + 1))}.`1`",
  "$count($match($substring(text, 0, 50000), /x/))",
  "$count($map([1..50].$$.text, $length))",
])("yields to the event loop during %s", async (expression) => {
  let turns = 0
  let next = setImmediate(function count() {
    turns++
    next = setImmediate(count)
  })
  await evaluate(expression)
  clearImmediate(next)
  expect(turns).toBeGreaterThan(20)
})

const order = {
  note: "a1 b22 ".repeat(400),
  lines: [1, 2, 3, 4].map((n) => ({ n, tag: n % 2 ? "odd" : "even", parts: [{ id: n }, { id: -n }] })),
}

it.each([
  "lines{tag: {'sum': $sum(n), 'ids': parts.id}}",
  "lines#$i.parts@$p.{'i': $i, 'id': $p.id, 'n': n}",
  "lines.parts[id > 0].(%.tag & id)",
  "lines^(>tag, n)[n in [1, 2, 4]].n",
  "[**.id, lines[0].*, missing ?: 'none', lines[9] ?? 0]",
  "$ ~> |lines|{'n': n * 2}, 'parts'|",
  "$map(lines.tag, $pad(?, -6, '.') ~> $uppercase)",
  "$map(lines.n, $string)",
  "[$shuffle := |lines|{'n': 0}|, $shuffle($)][1]",
  "$reduce(lines.n, function($a, $n, $i, $all) { $a + $n * $i + $count($all) })",
  "$reduce(lines.parts, $append)",
  "($f := function($l) { $reduce($l, function($a, $n) { $a & $n }, '') }; $f(lines.n))",
  "($count := function($x) { 'mine' }; $length := $sum; [$count(1), $length([1, 2])])",
  "[$replace(note, /([a-z])(\\d+)/, '$2$1', 3), $replace(note, /\\d+/, function($m) { $string($length($m.match)) })]",
  "[$split(note, /\\s+/, 5), $split(note, ' ', 2), $match(note, /b(\\d)/, 2), $contains(note, /B2/i)]",
  "[$zip(lines.n, lines.tag), $spread(lines[0]), $merge(lines), $sort(lines.tag), $eval('n', lines[1])]",
  "[$formatNumber(1234.5, '#,##0.00'), $fromMillis(0, '[Y]'), $join(lines.tag, '/'), $lookup(lines, 'n')]",
])("returns what JSONata alone returns for %s", async (expression) => {
  const expected = JSON.stringify(await jsonata(expression).evaluate(order))
  expect(await evaluate(expression, order)).toEqual(JSON.parse(expected))
})
