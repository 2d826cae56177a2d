import type { ComponentProps, ComponentType, ReactNode } from "react"

/** The props that a host's `Button` receives. */
export type ButtonProps = ComponentProps<"button"> & {
  variant?: "default" | "outline" | "ghost" | "destructive"
  size?: "sm" | "md"
}

/** The primitives that a host may replace. Each must pass its native props on. */
export interface WfComponents {
  Button: ComponentType<ButtonProps>
  Badge: ComponentType<{ children?: ReactNode; className?: string }>
  Input: ComponentType<ComponentProps<"input">>
  Label: ComponentType<ComponentProps<"label">>
  Textarea: ComponentType<ComponentProps<"textarea">>
  Select: ComponentType<ComponentProps<"select">>
  Checkbox: ComponentType<ComponentProps<"input">>
}
