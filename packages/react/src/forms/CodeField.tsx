import { autocompletion, type CompletionContext } from "@codemirror/autocomplete"
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands"
import { EditorState, Transaction } from "@codemirror/state"
import { Decoration, EditorView, keymap, MatchDecorator, ViewPlugin, type ViewUpdate } from "@codemirror/view"
import { type Ref, useEffect, useEffectEvent, useImperativeHandle, useRef } from "react"
import { listTemplateVariables } from "#internal/core/values"
import { Field, type FieldProps } from "../kit/fields.tsx"

const VARIABLE = /(?<!\$)\$\{([\p{L}\p{N}_\\-]+|\["[^"]*"\])\}/gu

/** The names of the `${variables}` in some prompts. */
export const listPromptVariables = (...prompts: (string | undefined)[]) => [
  ...new Set(listTemplateVariables(prompts.join("\n"))),
]

// Each group of `tokens` is a class of token, and `word` is what a completion replaces.
const LANGUAGES = {
  prompt: { tokens: VARIABLE, classes: ["variable"], word: /\$\{?[\w-]*/ },
  typescript: {
    tokens:
      /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)|\b(\d+(?:\.\d+)?|async|await|const|default|else|export|false|for|function|if|let|new|null|of|return|throw|true|undefined)\b/g,
    classes: ["string", "keyword"],
    word: /\w+/,
  },
  jsonata: {
    tokens: /("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')|(\$\w*)|\b(\d+(?:\.\d+)?|true|false|null|and|or|in|function)\b/g,
    classes: ["string", "variable", "keyword"],
    word: /[$\w.]+/,
  },
}

function createHighlighter({ tokens, classes }: (typeof LANGUAGES)["prompt"]) {
  const matcher = new MatchDecorator({
    regexp: new RegExp(tokens),
    decoration: ([, ...groups]) => Decoration.mark({ class: `wf-token-${classes[groups.findIndex(Boolean)]}` }),
  })
  return ViewPlugin.define(
    (view) => ({
      marks: matcher.createDeco(view),
      update(update: ViewUpdate) {
        this.marks = matcher.updateDeco(update, this.marks)
      },
    }),
    { decorations: ({ marks }) => marks },
  )
}

export interface CodeFieldHandle {
  /** The index in the text at a point of the viewport, or else at the caret. An untouched caret is at 0, so 0 is `undefined`. */
  findIndex(point?: { readonly clientX: number; readonly clientY: number }): number | undefined
}

/** A prompt, an expression or code, with highlighting and completions. Inside a disabled fieldset it is read-only. */
export function CodeField({
  label,
  hint,
  value = "",
  onChange,
  language,
  completions = [],
  ref,
}: FieldProps<string> & {
  language: keyof typeof LANGUAGES
  completions?: readonly string[]
  ref?: Ref<CodeFieldHandle>
}) {
  const parent = useRef<HTMLDivElement>(null)
  const view = useRef<EditorView>(undefined)
  useImperativeHandle(ref, () => ({
    findIndex: (point) =>
      (point
        ? view.current!.posAtCoords({ x: point.clientX, y: point.clientY })
        : view.current!.state.selection.main.head) || undefined,
  }))
  const handleUpdate = useEffectEvent(({ docChanged, state, transactions }: ViewUpdate) => {
    if (docChanged && !transactions.some((change) => change.annotation(Transaction.remote)))
      onChange(state.doc.toString())
  })
  const getCompletions = useEffectEvent((context: CompletionContext) => {
    const word = context.matchBefore(LANGUAGES[language].word)
    return word && { from: word.from, options: completions.map((text) => ({ label: text })) }
  })
  useEffect(() => {
    const editor = new EditorView({
      parent: parent.current!,
      extensions: [
        history(),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        autocompletion({ override: [(context) => getCompletions(context)], icons: false }),
        createHighlighter(LANGUAGES[language]),
        EditorView.lineWrapping,
        EditorState.readOnly.of(parent.current!.closest("fieldset:disabled") !== null),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of((update) => handleUpdate(update)),
      ],
    })
    view.current = editor
    return () => editor.destroy()
  }, [label, language])
  useEffect(() => {
    const { doc } = view.current!.state
    if (doc.toString() !== value)
      view.current!.dispatch({
        changes: { from: 0, to: doc.length, insert: value },
        annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)],
      })
  }, [value, label, language])
  return (
    <Field label={label} hint={hint}>
      {() => <div ref={parent} className="wf-code" data-language={language} />}
    </Field>
  )
}
