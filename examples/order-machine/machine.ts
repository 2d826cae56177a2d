import type { MachineDefinition } from "weft-sdk/engine"

/** Takes a coffee order in conversation, has it confirmed, and charges for it. `shop` is the shop's base URL. */
export const createOrderMachine = (shop: string): MachineDefinition => ({
  server: {
    domain: new URL(shop).host,
    toolWebhookUrl: `${shop}/tools`,
    headers: { Authorization: "Bearer ${secret:SHOP_TOKEN}" },
  },
  guards: { hasItems: "(context.cart ?? []).length > 0" },
  tools: {
    addToCart: `async ({ context, event }) => {
      const response = await fetch("${shop}/prices/" + event.item)
      const { price }: { price: number } = await response.json()
      return { cart: [...(context.cart ?? []), event.item], total: (context.total ?? 0) + price }
    }`,
    charge: null,
  },
  recovery: { addToCart: "read-only" },
  events: {
    addItem: JSON.stringify({
      type: "object",
      properties: { item: { enum: ["coffee", "bun"] } },
      required: ["item"],
      additionalProperties: false,
    }),
    checkout: JSON.stringify({ type: "object", additionalProperties: false }),
    confirm: JSON.stringify({ type: "object", additionalProperties: false }),
  },
  context: { cart: "array", total: "number", receipt: "string" },
  machine: {
    description: "You take orders at a café that sells coffee and buns.",
    initial: "ordering",
    states: {
      ordering: {
        description: "Find out what the customer wants.",
        meta: { ai: true },
        on: {
          addItem: { description: "Add one item to the cart.", target: "pricing" },
          checkout: { description: "The customer wants to pay.", target: "confirming", guard: { type: "hasItems" } },
        },
      },
      pricing: { invoke: { src: "callTool", input: { name: "addToCart" }, onDone: "ordering" } },
      // The model cannot act here, so only the customer can confirm.
      confirming: { on: { confirm: "charging" }, after: { 900_000: "expired" } },
      charging: { invoke: { src: "callTool", input: { name: "charge" }, onDone: "placed", onError: "confirming" } },
      placed: { type: "final" },
      expired: { type: "final" },
    },
  },
})
