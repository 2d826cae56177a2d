// What a block is tested for: its runs' attributes, and the n-grams of their text, so that any substring is found.
import { sql } from "../../db/sql.ts"
import { hashText } from "./hash.ts"

/** What a search reads of a run: the end of its id, as lists show it, its other ids, its error, and the start of its input. */
export const SEARCHED_TEXT = sql`(substr(run.id, 25) || ' ' || coalesce(subject_id, '') || ' ' || coalesce(correlation_id, '') || ' ' ||
  coalesce(actor_id, '') || ' ' || coalesce(label, '') || ' ' || coalesce(substr(error, 1, 2000), '') || ' ' ||
  CASE WHEN substr(input, 1, 1) <> '@' THEN substr(input, 1, 2000) ELSE '' END)`

const GRAM_LENGTHS = [5, 3]
const MAX_QUERY_GRAMS = 6

export type Attribute = "workflow" | "version" | "trigger" | "status" | "cause" | "model" | "trial" | "failed-items"

/** An attribute as `wf_run_block.attributes` contains it. */
export const encodeAttribute = (name: Attribute, value = "") => ` ${hashText(`${name}=${value}`).toString(36)} `

/** A final sigma is the only letter whose lower case depends on its neighbours, which a substring lacks. */
export const foldCase = (text: string) => text.toLowerCase().replaceAll("ς", "σ")

/** A word includes its punctuation, since `t-344` is far rarer than `34441`. JSON would escape what separates words. */
export const listWords = (text: string) => foldCase(text).match(/[^\s"\\]{3,}/g) ?? []

export function addGrams(tokens: Set<number>, word: string): void {
  for (const length of GRAM_LENGTHS)
    for (let start = 0; start + length <= word.length; start++) tokens.add(hashText(word, start, start + length))
}

const countDigits = (text: string) => text.replaceAll(/\D/g, "").length

/** Some tokens of every text that contains the words of `query`. Those with digits, which are likely to be rare, come first. */
export function listQueryTokens(query: string): number[] {
  const gramsByWord = listWords(query)
    .toSorted((a, b) => b.length - a.length)
    .map((word) => {
      const length = GRAM_LENGTHS.find((length) => length <= word.length)!
      const grams = Array.from({ length: word.length - length + 1 }, (_, start) => word.slice(start, start + length))
      return [grams.at(-1)!, grams[0]!, grams[grams.length >> 1]!, ...grams]
    })
  const grams = new Set([...gramsByWord.flatMap((grams) => grams.slice(0, 3)), ...gramsByWord.flat()])
  return [...grams]
    .toSorted((a, b) => Math.min(countDigits(b), 3) - Math.min(countDigits(a), 3))
    .slice(0, MAX_QUERY_GRAMS)
    .map((gram) => hashText(gram))
}
