import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { createTempDirectory } from "../../../test/support/sqlite.ts"
import { formatJunit } from "../src/cli/evals/report.ts"
import { readRowFile } from "../src/cli/evals/row-file.ts"

function readRows(name, content) {
  const file = join(createTempDirectory(), name)
  writeFileSync(file, content)
  return readRowFile(file)
}

it.each([
  ["commas", `name,payload.id,payload.n:json,contains\ncafé,007,1,"a, ""b""\nc"\n`],
  [
    "a BOM, CRLF and semicolons",
    `\uFEFFName;payload.id;payload.n:json;Contains\r\ncafé;007;1;"a, ""b""\r\nc"\r\n;;;\r\n`,
  ],
  [
    "a title and spare columns",
    `sep=,\nTickets,,,,\n\nname,payload.id,payload.n:json,contains,#Remarks,\n café ,007,1,"a, ""b""\nc",ask,\n`,
  ],
  [
    "UTF-16 with tabs",
    Buffer.from(`\uFEFFname\tpayload.id\tpayload.n:json\tcontains\r\ncafé\t007\t1\t"a, ""b""\nc"\r\n`, "utf16le"),
  ],
])("reads CSV with %s", async (_, content) => {
  expect(await readRows("rows.csv", content)).toEqual([
    {
      name: "café",
      input: { kind: "trigger", payload: { id: "007", n: 1 } },
      checks: { op: "and", checks: [{ type: "output_match", match: "contains", value: `a, "b"\nc` }] },
    },
  ])
})

it("reads a quoted key in a CSV header, and a null payload", async () => {
  const header = `name,"payload[""a.b""].c",payload,"equals[""x.y""]"`
  const [quoted, withNull] = await readRows("rows.csv", `${header}\nquoted,1,,2\nwith null,,null,2\n`)
  expect(quoted).toMatchObject({ input: { payload: { "a.b": { c: "1" } } }, checks: { checks: [{ path: '["x.y"]' }] } })
  expect(withNull.input).toEqual({ kind: "trigger", payload: null })
})

it.each([
  [
    "rows.csv",
    `name,tools\r\n"a\r\nb",\r\n\r\nc,{oops}\r\n`,
    /rows.csv:5: the column tools, at character 2: not valid JSON/,
  ],
  ["rows.csv", `name,contains\na,b\nc,"d\ne,f\n`, /rows.csv:3: the row has unbalanced quotes/],
  ["rows.csv", `name,contains\na,b,c\n`, /rows.csv:2: cell 3 has no header/],
  ["rows.csv", `name,contain\na,b\n`, /rows.csv:1: "contain" is not a column.*contains/],
  ["rows.csv", `name,regex\na,(\n,b\n`, /rows.csv:2: .*is not a regex.*\n.*rows.csv:3: name is missing/],
  ["rows.csv", `name,message,payload.x\na,b,c\n`, /rows.csv:2: the row has both message and payload/],
  ["rows.csv", `name,contains\na,b\nExported on Monday\n`, /rows.csv:3: the row has only a name/],
  ["rows.csv", `a,b\n`, /needs a header row/],
  [
    "rows.jsonl",
    `{"name":"a"}\n\n{"name":"a"}\n{"name":\n`,
    /rows.jsonl:3: line 1 has the name "a" too.\n.*rows.jsonl:4: /,
  ],
  ["rows.jsonl", `{"name":"a","check":{}}`, /rows.jsonl:1: check is not a setting.*checks/],
  ["rows.json", `[\n{"name":"a"}\n]`, /found a JSON array/],
  ["rows.jsonl", `\n`, /the file has no rows/],
])("names the line of the error in %s: %j", async (name, content, message) => {
  await expect(readRows(name, content)).rejects.toThrow(message)
})

it("keeps users' text as text in JUnit", () => {
  const result = {
    setId: "s",
    rowName: `<a>&"\u001b`,
    status: "error",
    error: "]]></error>\uD800",
    checkResults: [],
    attempt: 0,
  }
  expect(formatJunit([result], new Map())).toContain(
    `name="&#60;a&#62;&#38;&#34;\\u001b" time="0"><error message="]]&#62;&#60;/error&#62;\uFFFD">`,
  )
})
