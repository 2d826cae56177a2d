import { describe, expect, it } from "vitest"
import { buildPdf, expectRejection, extractContent, formatTable, readFixture } from "./support.ts"

describe("HTML tables", () => {
  const HEADER = "<tr><th>A<th>B<th>C"
  // The converter writes an empty last cell with one space fewer.
  const extractHtml = async (html) => (await extractContent("a.html", html)).text.replaceAll(/\| \|$/gm, "|  |")

  it.each([
    [
      "a rowspan",
      "<tr><td rowspan=2>x<td>1<td>2<tr><td>3<td>4",
      [
        ["x", 1, 2],
        ["x", 3, 4],
      ],
    ],
    [
      "a rowspan in the last column",
      "<tr><td>1<td>2<td rowspan='2'>x<tr><td>3",
      [
        [1, 2, "x"],
        [3, "", "x"],
      ],
    ],
    [
      "both spans",
      '<TR><TD ROWSPAN="2" COLSPAN="2">x</TD><td>1<tr><td>2',
      [
        ["x", "x", 1],
        ["x", "x", 2],
      ],
    ],
    [
      "a span of the whole row",
      "<tr><td colspan=3>x<tr><td>1<td>2<td>3",
      [
        ["x", "", ""],
        [1, 2, 3],
      ],
    ],
    [
      "rowspan=0",
      "<tbody><tr><td rowspan=0>x<td>1<td>2<tr><td>3<td>4<tbody><tr><td>5<td>6<td>7",
      [
        ["x", 1, 2],
        ["x", 3, 4],
        [5, 6, 7],
      ],
    ],
    [
      "a footer before the body",
      "<tfoot><tr><td>4<td>5<td>6<tbody><tr><td rowspan=9>1<td>2<td>3",
      [
        [1, 2, 3],
        [4, 5, 6],
      ],
    ],
    ["an invalid span, an empty cell and a stray end tag", "<tr><td colspan=-2></td><td>1</div><td>2", [["", 1, 2]]],
    ["hidden rows and cells", '<tr hidden><td>x<tr><td style="display: none">x<td>1<td>2<td>3', [[1, 2, 3]]],
    ["tags in a comment and a script", "<tr><td>1<!-- <td> --><td>2<script>'<td>'</script><td>3", [[1, 2, 3]]],
    [
      "spans in a nested table",
      "<tr><td rowspan=2>x<td><table><tr><td rowspan=2>y<td>1<tr><td>2</table><td>3<tr><td>4<td>5",
      [
        ["x", "<table><tr><td>y</td><td>1</td></tr><tr><td>y</td><td>2</td></tr></table>", 3],
        ["x", 4, 5],
      ],
    ],
  ])("keeps each value under its header with %s", async (_, rows, expectedRows) => {
    const text = await extractHtml(`<table>${HEADER}${rows}</table>`)
    expect(text).toBe(formatTable(["A", "B", "C"], ...expectedRows))
  })

  it("puts a caption and a title row above the header, and widens a short header", async () => {
    const html = "<table><caption>Orders</caption><tr><td colspan=3>2025<tr><th>A<th>B<tr><td>1<td>2<td>3</table>End"
    expect(await extractHtml(html)).toBe(`Orders\n\n2025\n\n${formatTable(["A", "B", ""], [1, 2, 3])}\n\nEnd`)
  })

  it("rejects spans that expand beyond the limit", () => {
    const html = `<table><tr><td>a<td colspan=1000 rowspan=0>${"x".repeat(1000)}${"<tr>".repeat(100)}`
    return expectRejection(extractContent("a.html", html), "too-large", /extracted text exceeds/)
  })
})

describe("PDF tables", () => {
  const drawText = (cells) => cells.map(([x, y, text]) => `BT /F1 12 Tf ${x} ${y} Td (${text}) Tj ET`).join("\n")
  const extractPage = async (content) => (await extractContent("a.pdf", buildPdf(1, content))).text
  const LEDGER = [
    [50, 700, "Item"],
    [200, 700, "Debit"],
    [350, 700, "Credit"],
    [50, 680, "Rent"],
    [200, 680, "450"],
    [350, 660, "20"],
    [50, 640, "Sale"],
    [350, 640, "450"],
  ]

  it.each([
    ["row by row", drawText(LEDGER)],
    ["column by column", drawText(LEDGER.toSorted(([a], [b]) => a - b))],
    ["rotated", `0 1 -1 0 800 0 cm ${drawText(LEDGER)}`],
  ])("keeps the empty cells of a table that is drawn %s", async (_, content) => {
    expect(await extractPage(content)).toBe(
      formatTable(["Item", "Debit", "Credit"], ["Rent", 450, ""], ["", "", 20], ["Sale", "", 450]),
    )
  })

  it("keeps the last row of a table whose first header is empty", async () => {
    const cells = [
      [200, 700, "Debit"],
      [350, 700, "Credit"],
      [50, 680, "Rent"],
      [200, 680, "450"],
    ]
    expect(await extractPage(drawText(cells))).toBe(formatTable(["", "Debit", "Credit"], ["Rent", 450, ""]))
  })

  it("joins right-aligned values to a header that is not the first line", async () => {
    const shifted = LEDGER.map(([x, y, text]) => [/\d/.test(text) ? x + 80 : x, y, text])
    const text = await extractPage(drawText([[50, 720, "Ledger"], [350, 720, "March"], ...shifted]))
    expect(text).toContain("| Item | Debit | Credit |\n| Rent | 450 |  |\n|  |  | 20 |")
  })

  it("pads the text of columns that are too close to separate", async () => {
    const header = [
      [50, 700, "A"],
      [104, 700, "B"],
      [158, 700, "C"],
      [212, 700, "D"],
    ]
    const rows = [
      [50, 680, "1111111 2222"],
      [212, 680, "4"],
      [50, 660, "1111111 2222"],
      [158, 660, "3"],
    ]
    const lines = (await extractPage(drawText([...header, ...rows]))).split("\n")
    expect([lines[2].indexOf("4"), lines[3].indexOf("3")]).toEqual([lines[1].indexOf("D"), lines[1].indexOf("C")])
  })

  it("reads a list as text", async () => {
    const list = [
      [50, 700, "1."],
      [80, 700, "Order"],
      [50, 680, "2."],
      [80, 680, "Deliver"],
    ]
    expect(await extractPage(drawText(list))).toBe("1. Order\n2. Deliver")
  })

  it("reads two columns of prose in order", async () => {
    const { text } = await extractContent("a.pdf", await readFixture("two-columns.pdf"))
    expect(text.split(/\s+/)).toEqual(Array.from({ length: 160 }, (_, index) => `word${index}`))
  })
})
