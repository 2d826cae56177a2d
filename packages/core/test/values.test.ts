import * as fc from "fast-check"
import { describe, expect, it } from "vitest"
import { describeUnsafeInteger } from "../src/values/unsafe-integer.ts"
import { compare } from "../src/values/compare.ts"
import { toStored } from "../src/values/json.ts"
import { formatPath, parsePath, readPath } from "../src/values/path.ts"
import { fillTemplate } from "../src/values/template.ts"

const seeded = { seed: 7, numRuns: 300 }

describe("a comparison", () => {
  it.each([
    [[null], "is_empty", undefined, false],
    [" ", "is_empty", undefined, false],
    [false, "is_empty", undefined, false],
    [{}, "is_empty", undefined, true],
    ["1e3", "equals", 1000, true],
    ["007", "equals", 7, true],
    ["007", "equals", "7", false],
    ["1.10", "equals", "1.1", false],
    ["1.10", "not_equals", "1.1", true],
    ["1.10", "equals", 1.1, true],
    [" 5 ", "equals", "5", false],
    ["0e123", "equals", "0e456", false],
    [`0x${"ab".repeat(8)}11`, "equals", `0x${"ab".repeat(8)}ff`, false],
    ["0x10", "equals", 16, false],
    ["0b11", "equals", 3, false],
    ["0o7", "equals", 7, false],
    ["", "equals", 0, false],
    ["-0.0", "equals", 0, true],
    ["9007199254740993", "equals", 9007199254740992, false],
    ["0.10000000000000001", "equals", 0.1, false],
    ["0.00000015", "equals", 1.5e-7, true],
    [["1.10", "0x10"], "contains", "1.1", false],
    [["0x10"], "contains", 16, false],
    ["0.10000000000000001", "greater_than", "0.1", true],
    ["-10", "less_than", "-9.5", true],
    [".5", "less_than", 1, true],
    ["-1", "less_than", "0", true],
    ["1.10", "greater_than", "1.1", false],
    [undefined, "equals", "", true],
    [undefined, "equals", null, false],
    ["12345678901234567891", "equals", "12345678901234567890", false],
    ["12345678901234567891", "greater_than", "12345678901234567890", true],
    [[{ a: 1, b: 2 }], "contains", { b: 2, a: 1 }, true],
    [["2"], "contains", 2, true],
    [{ city: "Oslo" }, "contains", "Oslo", true],
    ["10", "greater_than", "9", true],
    ["2027-01-02T00:30:00+02:00", "less_than", "2027-01-02", true],
    ["2027-01-02 10:00", "greater_than", "2027-01-02T09:59:59.5Z", true],
  ])("%j %s %j is %s", (subject, operator, value, expected) => {
    expect(compare(subject, operator, value)).toBe(expected)
  })

  it.each([
    [null, 1],
    ["", 1],
    [true, 0],
    ["0x10", 5],
    ["0x10", "0x11"],
    [".", 1],
    ["2027-02-30", "2027-01-01"],
    ["01/02/2027", "2027-01-01"],
    ["2027-01-01", 5],
  ])("rejects to order %j and %j", (a, b) => {
    expect(() => compare(a, "less_than", b)).toThrow(`Cannot compare ${JSON.stringify(a)} with ${JSON.stringify(b)}`)
  })
})

describe("a path", () => {
  const value = JSON.parse(
    '{"rows": [{"id": 1}, {"id": 2}], "7": "seven", "a.b": {"c[0]": [5], "": 6}, "text": "abc", "nil": null, "__proto__": {"own": true}}',
  )
  it.each([
    ["rows[1].id", 2],
    ["rows.0.id", 1],
    ["7", "seven"],
    ["[7]", "seven"],
    ['["a.b"]["c[0]"][0]', 5],
    ["['a.b'].['c[0]'].0", 5],
    ['["a.b"][""]', 6],
    ['["rows"][1].id', 2],
    ["a.b", undefined],
    ['["a.b', undefined],
    ["__proto__.own", true],
    ["rows.length", undefined],
    ["rows.-1", undefined],
    ["text.0", undefined],
    ["nil.x", undefined],
    ["rows.0.constructor", undefined],
  ])("%s returns %s", (path, expected) => {
    expect(readPath(value, path)).toBe(expected)
  })

  it("is parsed back into the keys that it was formatted from", () => {
    const key = fc.oneof(
      fc.string({ unit: "binary" }),
      fc.string({ unit: fc.constantFrom("a", "0", ".", "[", "]", '"', "'", "\\") }),
    )
    void fc.assert(
      fc.property(fc.array(key), (keys) => {
        expect(parsePath(formatPath(keys))).toEqual(keys)
      }),
      seeded,
    )
  })

  it("quotes a key with a dot in an error message and in a template", () => {
    expect(() => toStored({ "a.b": [{ c: NaN }] }, "input")).toThrow('input["a.b"][0].c cannot be stored')
    expect(fillTemplate('${["a.b"]} ${a.b} $${["a.b"]}', (name) => `<${name}>`)).toBe('<a.b> ${a.b} ${["a.b"]}')
  })

  it("never throws, and never reaches anything but data", () => {
    const path = fc
      .array(fc.constantFrom("a", "0", "[0]", "[", ".", "__proto__", "constructor", "toString", "length"))
      .map((parts) => parts.join(""))
    void fc.assert(
      fc.property(
        fc.jsonValue(),
        path,
        (json, path) => typeof readPath(json, path) !== "function" && readPath(json, path) !== Object.prototype,
      ),
      seeded,
    )
  })
})

describe("a template", () => {
  const values = { a_b: "${c}", c: "C", list: [1], nil: null, money: "$& $1" }
  it.each([
    ["${a\\_b} ${c}", "${c} C"],
    ["$${c} ${list}${nil}", "${c} [1]"],
    ["${a.b} ${} ${money}", "${a.b} ${} $& $1"],
  ])("%s", (template, expected) => {
    expect(fillTemplate(template, (name) => values[name])).toBe(expected)
  })

  it("inserts any text as it is", () => {
    void fc.assert(
      fc.property(
        fc.string({ unit: fc.constantFrom("$", "{", "}", "x", "\\", "&") }),
        (text) => fillTemplate("<${x}>", () => text) === `<${text}>`,
      ),
      seeded,
    )
  })
})

describe("a stored value", () => {
  it("equals its JSON round trip", () => {
    const key = fc.oneof(fc.string(), fc.constantFrom("__proto__", "constructor", "toJSON"))
    void fc.assert(
      fc.property(key, fc.jsonValue(), (key, json) => {
        const value = Object.fromEntries([[key, json]])
        expect(JSON.stringify(toStored(value, "v"))).toBe(JSON.stringify(value))
      }),
      seeded,
    )
  })

  const circular = { next: {} }
  circular.next = circular
  it.each([
    [{ rows: [{ id: 1n }] }, "v.rows[0].id cannot be stored: the value is a bigint"],
    [{ total: Number.NaN }, "v.total cannot be stored: NaN"],
    [[new Map()], "v[0] cannot be stored: the value is of type Map"],
    [{ file: Buffer.from("x") }, "v.file cannot be stored: the value is binary"],
    [{ at: new Date("never") }, "invalid Date"],
    [circular, "circular"],
  ])("is rejected, by its path, where JSON would change it: %#", (value, message) => {
    expect(() => toStored(value, "v")).toThrow(message)
  })

  it("is rejected long before it is copied whole, if it is too large only because it repeats a part", () => {
    let reads = 0
    const part = {
      get n() {
        return ++reads
      },
    }
    const doubled = Array.from({ length: 40 }).reduce((inner) => [inner, inner], part)
    expect(() => toStored(doubled, "v")).toThrow("larger than 64 MiB")
    expect(reads).toBeLessThan(200_000)
    const large = Array.from({ length: 3 }).fill({ text: "x".repeat(1_000_000) })
    expect(toStored(large, "v")).toEqual(large)
  })
})

it.each([
  ["9.007199254740993e15", true],
  ["-90071992547409.93E+2", true],
  ["9007199254740993.0", true],
  ["9.007199254740992e15", false],
  ["6.0221407599999999e23", false],
  ["0.30000000000000004", false],
])("rejects the literal %s as a rounded integer: %s", (literal, isRounded) => {
  expect(describeUnsafeInteger(`{"id":${literal}}`)?.startsWith("id is the integer") ?? false).toBe(isRounded)
})
