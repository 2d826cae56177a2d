import { card } from "./browser.ts"

/** With the keyboard alone. */
export async function addNodeAfter(page, nodeId, name) {
  await card(page, nodeId).press("Enter")
  await page.keyboard.press("/")
  await page.keyboard.type(name)
  await page.keyboard.press("Enter")
}
