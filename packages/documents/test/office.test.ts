import { unzipSync, zipSync } from "fflate"
import { describe, expect, it } from "vitest"
import { expectRejection, extractContent, formatTable, readFixture } from "./support.ts"

const encodeParts = (parts) => Object.fromEntries(Object.entries(parts).map(([path, xml]) => [path, Buffer.from(xml)]))

describe("DOCX", () => {
  const buildDocx = (body, parts = {}) =>
    zipSync(encodeParts({ "word/document.xml": `<w:document><w:body>${body}</w:body></w:document>`, ...parts }), {
      level: 1,
    })
  const extractBody = (body, parts?) => extractContent("a.docx", buildDocx(body, parts))
  const run = (text, properties = "") => `<w:r><w:rPr>${properties}</w:rPr><w:t>${text}</w:t></w:r>`
  const paragraph = (text, properties = "") => `<w:p><w:pPr>${properties}</w:pPr>${run(text)}</w:p>`
  const cell = (text, properties = "") => `<w:tc><w:tcPr>${properties}</w:tcPr>${paragraph(text)}</w:tc>`
  const row = (cells, properties = "") => `<w:tr><w:trPr>${properties}</w:trPr>${cells.join("")}</w:tr>`
  const fieldChar = (type) => `<w:r><w:fldChar w:fldCharType="${type}"/></w:r>`
  const math = (name, text) => `<m:${name}><m:r><m:t>${text}</m:t></m:r></m:${name}>`

  it.each([
    [
      "markup",
      run("a ", "<w:b/><w:i/>") +
        run("b", '<w:b w:val="0"/>') +
        run("2", '<w:vertAlign w:val="superscript"/>') +
        run("c", "<w:strike/>"),
      "***a*** b<sup>2</sup>~~c~~",
    ],
    [
      "entities and symbols",
      `${run("&lt;&#x1F600;")}<w:r><w:sym w:font="Symbol" w:char="F0B3"/><w:noBreakHyphen/></w:r>`,
      "<😀≥-",
    ],
    [
      "a link field",
      `${run("See ")}${fieldChar("begin")}<w:r><w:instrText>HYPERLINK "https://example.com"</w:instrText></w:r>${fieldChar("separate")}${run("this")}${fieldChar("end")}`,
      "See [this](https://example.com)",
    ],
    [
      "a check box",
      '<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData></w:fldChar></w:r>',
      "☒",
    ],
    ["moved text", `<w:moveFrom>${run("a")}</w:moveFrom>${run("b")}<w:moveTo>${run("a")}</w:moveTo>`, "ba"],
    [
      "a text box with a fallback",
      `<w:r><mc:AlternateContent>${["Choice", "Fallback"].map((name) => `<mc:${name}><w:txbxContent>${paragraph("Box")}</w:txbxContent></mc:${name}>`).join("")}</mc:AlternateContent></w:r>${run("Body")}`,
      "Body\n\nBox",
    ],
    [
      "a sum of roots",
      `<m:oMath><m:nary><m:naryPr><m:chr m:val="∑"/></m:naryPr>${math("sub", "i=1")}${math("sup", "n")}<m:e><m:rad>${math("deg", "3")}<m:e><m:d>${math("e", "i")}</m:d></m:e></m:rad></m:e></m:nary></m:oMath>`,
      "$∑_{i=1}^{n} \\sqrt[3]{(i)}$",
    ],
  ])("reads %s", async (_, content, expected) => {
    expect((await extractBody(`<w:p>${content}</w:p>`)).text).toBe(expected)
  })

  it("reads links, footnotes and endnotes, and notes the content that has no text", async () => {
    const references =
      '<w:r><w:footnoteReference w:id="2"/><w:endnoteReference w:id="2"/><o:OLEObject/><dgm:relIds/></w:r>'
    const { text, meta } = await extractBody(
      `<w:p><w:hyperlink r:id="r1">${run("Terms")}</w:hyperlink>${references}</w:p>`,
      {
        "word/_rels/document.xml.rels":
          '<Relationships><Relationship Id="r1" Target="https://example.com" TargetMode="External"/></Relationships>',
        "word/footnotes.xml": `<w:footnotes><w:footnote w:id="0"><w:p/></w:footnote><w:footnote w:id="2">${paragraph("Foot")}</w:footnote></w:footnotes>`,
        "word/endnotes.xml": `<w:endnotes><w:endnote w:id="2">${paragraph("End")}</w:endnote></w:endnotes>`,
      },
    )
    expect(text).toBe(
      "[Terms](https://example.com)[^footnote-2][^endnote-2]\n\n[^footnote-2]: Foot\n\n[^endnote-2]: End",
    )
    expect(meta.notes).toEqual(["Embedded objects were not read: 1.", "SmartArt diagrams were not read: 1."])
  })

  it("numbers clauses as Word does", async () => {
    const level = (index, format, label) =>
      `<w:lvl w:ilvl="${index}"><w:start w:val="1"/><w:numFmt w:val="${format}"/><w:lvlText w:val="${label}"/></w:lvl>`
    const numbering = `<w:numbering><w:abstractNum w:abstractNumId="0">${level(0, "upperRoman", "%1.")}${level(1, "lowerLetter", "%1(%2)")}</w:abstractNum>
      <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>
      <w:num w:numId="2"><w:abstractNumId w:val="0"/><w:lvlOverride w:ilvl="0"><w:startOverride w:val="9"/></w:lvlOverride></w:num></w:numbering>`
    const items = [
      [1, 0],
      [1, 1],
      [1, 1],
      [1, 0],
      [1, 1],
      [2, 0],
      [2, 0],
    ].map(([id, index]) => paragraph("x", `<w:numPr><w:ilvl w:val="${index}"/><w:numId w:val="${id}"/></w:numPr>`))
    const { text } = await extractBody(items.join(""), { "word/numbering.xml": numbering })
    expect(text).toBe("I. x\n    I(a) x\n    I(b) x\nII. x\n    II(a) x\nIX. x\nX. x")
  })

  it("keeps each value under its header after merges, skipped columns and deleted rows", async () => {
    const span = '<w:gridSpan w:val="2"/>'
    const rows = [
      row(["A", "B", "C"].map((text) => cell(text))),
      row([cell("x", `${span}<w:vMerge w:val="restart"/>`), cell(1)]),
      row([cell("", `${span}<w:vMerge/>`), cell(2)]),
      row([cell(3), cell(4)], '<w:gridBefore w:val="1"/>'),
      row([cell("deleted")], "<w:del/>"),
      row([
        cell("y", '<w:hMerge w:val="restart"/>'),
        cell("", "<w:hMerge/>"),
        `<w:sdt><w:sdtContent>${cell(5)}</w:sdtContent></w:sdt>`,
      ]),
    ]
    const { text } = await extractBody(`<w:tbl>${rows.join("")}</w:tbl>`)
    expect(text).toBe(formatTable(["A", "B", "C"], ["x", "x", 1], ["x", "x", 2], ["", 3, 4], ["y", "y", 5]))
  })

  it("reads a document with more elements than the parser may retain", async () => {
    const paragraphs = Array.from({ length: 70_000 }, (_, index) => `Clause ${index}`)
    expect((await extractBody(paragraphs.map((text) => paragraph(text)).join(""))).text).toBe(paragraphs.join("\n\n"))
  })

  it.each([
    ["many elements", "<a/>".repeat(300_000)],
    ["deep nesting", "<a>".repeat(1000)],
  ])("rejects %s", (_, body) => expectRejection(extractBody(body), "too-large", /structure of word\/document.xml/))

  it("rejects an entry that is larger than it declares", () => {
    const docx = Buffer.from(buildDocx(paragraph("x").repeat(10_000)))
    const centralDirectoryOffset = docx.readUInt32LE(docx.length - 6)
    docx.writeUInt32LE(1000, centralDirectoryOffset + 24)
    return expectRejection(extractContent("a.docx", docx), "unreadable", /document.xml is truncated/)
  })
})

async function editFixture(name, edits) {
  const parts = unzipSync(await readFixture(name))
  const edited = Object.entries(edits).map(([path, edit]) => [path, edit(Buffer.from(parts[path]).toString())])
  return zipSync({ ...parts, ...encodeParts(Object.fromEntries(edited)) })
}

describe("XLSX", () => {
  const toCell = (value, column, rowNumber) =>
    value === "" ? "" : `<c r="${"ABCD"[column]}${rowNumber}" t="str"><v>${value}</v></c>`
  const toRows = (rows) =>
    rows
      .map(
        (row, index) =>
          `<row r="${index + 1}">${row.map((value, column) => toCell(value, column, index + 1)).join("")}</row>`,
      )
      .join("")
  async function extractSheet(rows, suffix = "", editStyles = (xml) => xml) {
    const xlsx = await editFixture("dates-1904.xlsx", {
      "xl/worksheets/sheet1.xml": () => `<worksheet><sheetData>${rows}</sheetData>${suffix}</worksheet>`,
      "xl/styles.xml": editStyles,
    })
    return (await extractContent("a.xlsx", xlsx)).text.replace("## Sheet\n\n", "")
  }

  it.each([
    ["a title", [["Title"], ["A", "B"], [1, 2]], `Title\n\n${formatTable(["A", "B"], [1, 2])}`],
    [
      "labelled values",
      [["Date:", "today"], [], ["A", "B", "C", "D"]],
      `Date: today\n\n${formatTable(["A", "B", "C", "D"])}`,
    ],
    [
      "an empty first header",
      [
        ["", "B"],
        [1, 2],
      ],
      formatTable(["", "B"], [1, 2]),
    ],
    ["one column with an empty row", [["A"], [1], [], [2]], formatTable(["A"], [1], [2])],
    ["a short row after an empty row", [["A", "B"], [], [1]], formatTable(["A", "B"], [1, ""])],
  ])("finds the header of a sheet with %s", async (_, rows, expected) => {
    expect(await extractSheet(toRows(rows))).toBe(expected)
  })

  it("fills a merge only where the sheet has values", async () => {
    const merges = '<mergeCells><mergeCell ref="B2:XFD1048576"/></mergeCells>'
    const text = await extractSheet(toRows([["A", "B", "C"], [1, "x"], [2]]), merges)
    expect(text).toBe(formatTable(["A", "B", "C"], [1, "x", "x"], [2, "x", "x"]))
  })

  it("fills a merge that starts above the header", async () => {
    const text = await extractSheet(
      toRows([["A"], ["", "B"], [1, 2]]),
      '<mergeCells><mergeCell ref="A1:A2"/></mergeCells>',
    )
    expect(text).toBe(`A\n\n${formatTable(["A", "B"], [1, 2])}`)
  })

  it("keeps each digit of an integer that does not fit a double", async () => {
    expect(await extractSheet('<row r="1"><c r="A1" t="n"><v>12345678901234567891</v></c></row>')).toBe(
      formatTable(["12345678901234567891"]),
    )
  })

  it("reads a date in a built-in East Asian format", async () => {
    const useFormat = (xml) => xml.replaceAll('<xf numFmtId="164"', '<xf numFmtId="31"')
    expect(await extractSheet('<row r="1"><c r="A1" s="1"><v>1</v></c></row>', "", useFormat)).toBe(
      formatTable(["1904-01-02"]),
    )
  })

  it("rejects a sparse sheet whose table would exceed the limit", () => {
    const toColumnName = (index) =>
      Array.from(String(index).padStart(4, "0").slice(1), (digit) => "ABCDEFGHIJ"[digit]).join("")
    const rows = Array.from(
      { length: 8000 },
      (_, index) => `<row r="${index + 1}"><c r="${toColumnName(index)}${index + 1}"><v>1</v></c></row>`,
    )
    return expectRejection(extractSheet(rows.join("")), "too-large", /extracted text exceeds/)
  })
})

it.each([
  ["sales.xlsx", "xl/workbook.xml", /<sheet [^>]*>/, "maxXlsxXmlBytes"],
  ["review.pptx", "ppt/presentation.xml", /<p:sldId [^>]*>/, "maxPptxXmlBytes"],
])("counts a part of %s toward the limit each time that it is listed", async (name, path, reference, option) => {
  const options = { [option]: 200_000 }
  await extractContent(name, await readFixture(name), options)
  const file = await editFixture(name, { [path]: (xml) => xml.replace(reference, "$&".repeat(500)) })
  await expectRejection(extractContent(name, file, options), "too-large", new RegExp(option))
})
