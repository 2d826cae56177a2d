// Office Math (OMML) as LaTeX. Symbols remain Unicode characters.
import { findChild, findElements, getValue, type XmlElement } from "./xml.ts"

export const formatEquation = (equation: XmlElement) => `$${formatMath(equation)}$`

const formatChildren = (element: XmlElement | undefined) => element?.children.map(formatMath).join("") ?? ""
const escapeBrace = (delimiter: string) => delimiter.replace(/[{}]/, "\\$&")

function formatMath(element: XmlElement): string {
  const formatOperand = (name: string) => formatChildren(findChild(element, name))
  const formatScript = (operator: string, name: string) => {
    const script = formatOperand(name)
    return script && `${operator}{${script}}`
  }
  const formatScripts = () => formatScript("_", "sub") + formatScript("^", "sup")
  const formatOperands = (parent: XmlElement) => findElements(parent, "e").map(formatChildren)
  const getProperty = (name: string) => getValue(element, `${element.name}Pr`, name)

  switch (element.name) {
    case "t":
      return element.text
    case "f":
      return `{${formatOperand("num")}}{${formatOperand("den")}}`.replace(
        /^/,
        getProperty("type") === "noBar" ? "\\genfrac{}{}{0pt}{}" : "\\frac",
      )
    case "sSub":
    case "sSup":
    case "sSubSup":
      return formatOperand("e") + formatScripts()
    case "sPre":
      return `{}${formatScripts()}${formatOperand("e")}`
    case "rad": {
      const degree = formatOperand("deg")
      return `\\sqrt${degree && `[${degree}]`}{${formatOperand("e")}}`
    }
    case "nary":
      return `${getProperty("chr") ?? "∫"}${formatScripts()} ${formatOperand("e")}`
    case "d": {
      const content = formatOperands(element).join(getProperty("sepChr") ?? "|")
      return escapeBrace(getProperty("begChr") ?? "(") + content + escapeBrace(getProperty("endChr") ?? ")")
    }
    case "func":
      return `${formatOperand("fName")} ${formatOperand("e")}`
    case "limLow":
      return formatOperand("e") + formatScript("_", "lim")
    case "limUpp":
      return formatOperand("e") + formatScript("^", "lim")
    case "acc":
      return formatOperand("e") + (getProperty("chr") ?? "\u0302")
    case "bar":
      return `\\${getProperty("pos") === "top" ? "overline" : "underline"}{${formatOperand("e")}}`
    case "eqArr":
      return `\\begin{aligned}${formatOperands(element).join(" \\\\ ")}\\end{aligned}`
    case "m": {
      const rows = findElements(element, "mr").map((row) => formatOperands(row).join(" & "))
      return `\\begin{matrix}${rows.join(" \\\\ ")}\\end{matrix}`
    }
    default:
      return formatChildren(element)
  }
}
