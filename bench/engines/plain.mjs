// Floor: async/await and nothing else.
import { codeFirst } from "../lib/code-first.mjs"
import { createMinimalLoop } from "../lib/model.mjs"

const step = (_name, fn) => fn()
export const open = () => codeFirst((fn) => (input) => fn(input, step), createMinimalLoop)
