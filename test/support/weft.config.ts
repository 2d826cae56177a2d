import { createTestConfig } from "./host.ts"

export default createTestConfig()
