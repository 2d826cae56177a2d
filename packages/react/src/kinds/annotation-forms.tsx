import { TextField } from "../kit/fields.tsx"
import type { FormProps } from "./form.ts"

export const NoteForm = ({ field }: FormProps<"note">) => <TextField label="Text" rows={8} {...field("text")} />

export const PlaceholderForm = ({ field }: FormProps<"feature-request">) => (
  <TextField label="What should happen here" rows={5} {...field("description")} />
)
