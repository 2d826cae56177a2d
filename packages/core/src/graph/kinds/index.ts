import { agent } from "./agent.ts"
import { featureRequest, note } from "./annotations.ts"
import { step, tool, workflow } from "./calls.ts"
import { output, passthrough, transform } from "./data.ts"
import { code, http } from "./integrations.ts"
import { iteration } from "./iteration.ts"
import { loop } from "./loop.ts"
import { machine } from "./machine.ts"
import { branch } from "./branch.ts"
import { aggregate, race, switchKind } from "./routing.ts"
import { trigger } from "./trigger.ts"
import { approval, wait } from "./waits.ts"

/** The descriptor of each node kind. Once a kind is listed here, the compiler requires its runner and its form. */
export const KIND_DESCRIPTORS = {
  trigger,
  agent,
  tool,
  http,
  code,
  step,
  machine,
  branch,
  switch: switchKind,
  iteration,
  loop,
  workflow,
  race,
  aggregate,
  passthrough,
  transform,
  approval,
  wait,
  "feature-request": featureRequest,
  note,
  output,
}
