import type { ComponentProps, ComponentType, SyntheticEvent } from "react"
import type { ButtonProps, WfComponents } from "../data/components.ts"
import { useWfContext } from "../data/context.ts"

export const joinClassNames = (...names: (string | false | undefined)[]) => names.filter(Boolean).join(" ")

const defaults: WfComponents = {
  Button: ({ variant = "default", size = "md", className, ...props }) => (
    <button {...props} className={joinClassNames("wf-button", className)} data-variant={variant} data-size={size} />
  ),
  Badge: ({ className, children }) => <span className={joinClassNames("wf-badge", className)}>{children}</span>,
  Input: (props) => <input {...props} className={joinClassNames("wf-input", props.className)} />,
  Label: (props) => <label {...props} className={joinClassNames("wf-label", props.className)} />,
  Textarea: (props) => <textarea {...props} className={joinClassNames("wf-input", props.className)} />,
  Select: (props) => <select {...props} className={joinClassNames("wf-input", props.className)} />,
  Checkbox: (props) => <input {...props} type="checkbox" className={joinClassNames("wf-checkbox", props.className)} />,
}

/** Renders the host's primitive if there is one, and otherwise the default. */
const createSlot = <Name extends keyof WfComponents>(name: Name, preset?: object) =>
  function Slot(props: object) {
    const custom = useWfContext().components[name]
    const Component = (custom ?? defaults[name]) as ComponentType<object>
    // The attribute exempts the element from the stylesheet's reset.
    return <Component {...preset} {...props} {...(custom && { "data-wf-host": "" })} />
  } as WfComponents[Name]

export const Button = createSlot("Button", { type: "button" })
export const Badge = createSlot("Badge")
export const Input = createSlot("Input")
export const Label = createSlot("Label")
export const Textarea = createSlot("Textarea")
export const Select = createSlot("Select")
export const Checkbox = createSlot("Checkbox")

export function IconButton({ label, icon: Icon, ...props }: ButtonProps & { label: string; icon: ComponentType }) {
  return (
    <Button variant="ghost" size="sm" className="wf-icon-button" aria-label={label} title={label} {...props}>
      <Icon />
    </Button>
  )
}

/** A small outline button that keeps its own width inside a stack. */
export const StackButton = (props: ButtonProps) => (
  <div>
    <Button variant="outline" size="sm" {...props} />
  </div>
)

/** A form that submits without navigating, and without submitting an enclosing form. */
export function Form({ onSubmit, ...props }: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit?: () => void }) {
  // Chromium stops a submit event from bubbling past an enclosing form, so React sees it only while it is captured.
  function handleSubmit(event: SyntheticEvent) {
    if (event.target !== event.currentTarget) return
    event.preventDefault()
    event.stopPropagation()
    onSubmit?.()
  }
  return <form {...props} onSubmitCapture={handleSubmit} />
}
