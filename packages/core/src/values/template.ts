import { parsePath } from "./path.ts"

const TOKEN = /(\$?)\$\{([\p{L}\p{N}_\\-]+|\["[^"\\\p{Cc}]*"\])\}/gu
const JSON_TOKEN = new RegExp(String.raw`${TOKEN.source}|\\.|"`, "gsu")

const getVariableName = (token: string) => parsePath(token.replaceAll("\\", ""))[0] ?? ""

/** Replaces each `${name}` or `${["any name"]}` in one pass; `$${name}` writes the token itself. */
export const fillTemplate = (template: string, getValue: (name: string) => unknown): string =>
  template.replace(TOKEN, (match, escaped: string, token: string) =>
    escaped ? match.slice(1) : toText(getValue(getVariableName(token))),
  )

/** Fills a template of JSON text. A value is escaped inside a string, and is written as JSON outside one. */
export function fillJsonTemplate(template: string, getValue: (name: string) => unknown): string {
  let isInString = false
  return template.replace(JSON_TOKEN, (match, escaped: string | undefined, token: string | undefined) => {
    if (match === '"') isInString = !isInString
    if (token === undefined) return match
    if (escaped) return match.slice(1)
    const value = getValue(getVariableName(token))
    return isInString ? JSON.stringify(toText(value)).slice(1, -1) : JSON.stringify(value ?? null)
  })
}

/** Fills a template of XML text. Inside a CDATA section only its terminator is escaped. */
export function fillXmlTemplate(template: string, getValue: (name: string) => unknown): string {
  const escapeText = (text: string) => text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
  // Part of a terminator may come from the template or from another value, so the section is split wherever one could form.
  const escapeCdata = (text: string) => text.replace(/(?=>)|(?<=\])$/g, "]]><![CDATA[")
  return template
    .split(/(<!\[CDATA\[.*?\]\]>)/s)
    .map((part, index) => fillTemplate(part, (name) => (index % 2 ? escapeCdata : escapeText)(toText(getValue(name)))))
    .join("")
}

/** The variables that a template reads. */
export const listTemplateVariables = (template: string): string[] =>
  [...template.matchAll(TOKEN)].flatMap(([, escaped, token]) => (escaped ? [] : [getVariableName(token!)]))

/** A value as a template inserts it. */
export const toText = (value: unknown): string =>
  typeof value === "string" ? value : value === null || value === undefined ? "" : JSON.stringify(value)
