#!/usr/bin/env node
// The time that extract_text takes on a small and a large file of each format. It fails if a file of 4 times the size
// takes over 8 times as long. Build first: npm run build && node bench/features/documents.mjs [format...]
import { zipSync } from "fflate"
import { writeXlsx } from "hucre/xlsx"
import { createExtractTextTool } from "weft-sdk/documents"
import { expectEqual, measureMedianMs } from "../lib/feature.mjs"

const MAX_RATIO = 8
const SENTENCE = "The supplier delivers the goods to the named address within thirty days of the order."
const RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

const repeat = (count, createItem) => Array.from({ length: count }, (_, index) => createItem(index + 1)).join("")
const zipParts = (parts) => zipSync(Object.fromEntries(parts.map(([path, xml]) => [path, Buffer.from(xml)])))

function buildDocx(pageCount) {
  const buildRun = (text) =>
    `<w:r w:rsidR="00A1"><w:rPr><w:rFonts w:ascii="Arial"/><w:sz w:val="22"/></w:rPr><w:t>${text}</w:t></w:r>`
  const buildPage = (page) =>
    `<w:p><w:pPr><w:jc w:val="both"/></w:pPr>${buildRun(`Item${page} `)}${buildRun(SENTENCE).repeat(3)}</w:p>`.repeat(
      12,
    )
  return zipParts([["word/document.xml", `<w:document><w:body>${repeat(pageCount, buildPage)}</w:body></w:document>`]])
}

function buildXlsx(rowCount) {
  const buildRow = (_, index) => [
    `Item${index + 1}`,
    "North",
    new Date(index * 36e5),
    index,
    index * 1.5,
    index / 7,
    1,
    2,
    3,
    4,
  ]
  const columns = ["General", "General", "yyyy-mm-dd", "0", "$#,##0.00", "0.0%"].map((numFmt) => ({ numFmt }))
  return writeXlsx({ sheets: [{ name: "Orders", columns, rows: Array.from({ length: rowCount }, buildRow) }] })
}

function buildPptx(slideCount) {
  const buildShape = (text) =>
    `<p:sp><p:spPr/><p:txBody><a:p><a:r><a:rPr lang="en-US"/><a:t>${text}</a:t></a:r></a:p></p:txBody></p:sp>`
  const buildRelationship = (id) =>
    `<Relationship Id="r${id}" Type="${RELATIONSHIPS}/slide" Target="slides/slide${id}.xml"/>`
  return zipParts([
    [
      "ppt/presentation.xml",
      `<p:presentation><p:sldIdLst>${repeat(slideCount, (id) => `<p:sldId r:id="r${id}"/>`)}</p:sldIdLst></p:presentation>`,
    ],
    ["ppt/_rels/presentation.xml.rels", `<Relationships>${repeat(slideCount, buildRelationship)}</Relationships>`],
    ...Array.from({ length: slideCount }, (_, index) => [
      `ppt/slides/slide${index + 1}.xml`,
      `<p:sld>${buildShape(`Item${index + 1} ${SENTENCE}`).repeat(10)}</p:sld>`,
    ]),
  ])
}

function buildPdf(pageCount) {
  const drawText = (x, row, text) => `BT /F1 10 Tf ${x} ${780 - row * 16} Td (${text}) Tj ET\n`
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pageCount}/MediaBox[0 0 595 842]/Resources<</Font<</F1 3 0 R>>>>/Kids[${repeat(pageCount, (page) => `${2 * page + 2} 0 R `)}]>>`,
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
  ]
  for (let page = 1; page <= pageCount; page++) {
    const table = repeat(
      20,
      (row) => drawText(50, 20 + row, `Item${page}`) + drawText(200 + (row % 2) * 100, 20 + row, row),
    )
    const content = repeat(20, (row) => drawText(50, row, SENTENCE)) + table
    objects.push(
      `<</Type/Page/Parent 2 0 R/Contents ${2 * page + 3} 0 R>>`,
      `<</Length ${content.length}>> stream\n${content}\nendstream`,
    )
  }
  let pdf = "%PDF-1.4\n"
  let xref = `xref\n0 ${objects.length + 1}\n0000000000 65535 f \n`
  for (const [index, object] of objects.entries()) {
    xref += `${String(pdf.length).padStart(10, "0")} 00000 n \n`
    pdf += `${index + 1} 0 obj\n${object}\nendobj\n`
  }
  return `${pdf}${xref}trailer <</Size ${objects.length + 1}/Root 1 0 R>>\nstartxref\n${pdf.length}\n%%EOF`
}

const buildHtml = (rowCount) =>
  `<table>${repeat(rowCount, (row) => `<tr><td>Item${row}</td><td colspan="2">${SENTENCE}</td><td><b>${row}</b></td></tr>`)}</table>`
const buildCsv = (rowCount) => repeat(rowCount, (row) => `Item${row},${SENTENCE}\n`)

const FORMATS = {
  csv: { build: buildCsv, unit: "rows", small: 100, large: 20_000 },
  html: { build: buildHtml, unit: "rows", small: 100, large: 20_000 },
  pdf: { build: buildPdf, unit: "pages", small: 2, large: 1000 },
  docx: { build: buildDocx, unit: "pages", small: 2, large: 1000 },
  xlsx: { build: buildXlsx, unit: "rows", small: 100, large: 20_000 },
  pptx: { build: buildPptx, unit: "slides", small: 10, large: 1000 },
}

async function measureExtraction(format, count) {
  const bytes = Buffer.from(await FORMATS[format].build(count))
  const get = async () => ({ size: bytes.length, arrayBuffer: async () => new Uint8Array(bytes).buffer })
  const extractText = createExtractTextTool({ getBucket: () => ({ get }), spillThreshold: Infinity }).build({})
  const extract = async () =>
    expectEqual((await extractText({ source: `file.${format}` })).text.includes(`Item${count}`), true)
  await extract()
  return measureMedianMs(extract, 3)
}

const results = {}
for (const format of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(FORMATS)) {
  const { unit, small, large } = FORMATS[format]
  const [smallMs, quarterMs, largeMs] = [
    await measureExtraction(format, small),
    await measureExtraction(format, large / 4),
    await measureExtraction(format, large),
  ]
  results[format] = {
    small: `${small} ${unit}: ${smallMs.toFixed(2)} ms`,
    large: `${large} ${unit}: ${largeMs.toFixed(0)} ms`,
    ratio: Number((largeMs / quarterMs).toFixed(1)),
  }
}
console.table(results)
for (const [format, { ratio }] of Object.entries(results))
  if (ratio > MAX_RATIO) throw new Error(`${format}: a file of 4 times the size takes ${ratio} times as long.`)
