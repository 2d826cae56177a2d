import { mkdir, mkdtemp, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterEach, beforeEach, expect, it } from "vitest"
import { createFileBucket } from "../src/files/file-bucket.ts"

let tempDirectory, root, outside, bucket

beforeEach(async () => {
  tempDirectory = await mkdtemp(join(tmpdir(), "weft-bucket-"))
  root = join(tempDirectory, "files")
  // This path starts with `root`, so a plain prefix check would accept it.
  outside = join(tempDirectory, "files-private")
  await Promise.all([mkdir(root), mkdir(outside)])
  await writeFile(join(outside, "secret.txt"), "secret")
  bucket = createFileBucket(root)
})
afterEach(() => rm(tempDirectory, { recursive: true }))

const readText = async (key) => new TextDecoder().decode(await (await bucket.get(key)).arrayBuffer())

it("stores text and bytes under nested keys", async () => {
  await bucket.put("a/b/café ..1.txt", "héllo")
  await bucket.put("..bytes", new Uint8Array([0, 255]))
  expect((await bucket.get("a/b/café ..1.txt")).size).toBe(6)
  expect(await readText("a/b/café ..1.txt")).toBe("héllo")
  expect(new Uint8Array(await (await bucket.get("..bytes")).arrayBuffer())).toEqual(new Uint8Array([0, 255]))
})

it("creates its directory on the first put", async () => {
  bucket = createFileBucket(join(tempDirectory, "new/deep"))
  expect(await bucket.get("a")).toBeNull()
  await bucket.put("a", "1")
  expect(await readText("a")).toBe("1")
})

it("has nothing at a key that is not a file", async () => {
  await bucket.put("directory/file", "1")
  for (const key of ["absent", "directory", "directory/file/below", "x".repeat(300)])
    expect(await bucket.get(key)).toBeNull()
})

it("keeps one whole value when puts race, and no temporary file", async () => {
  const values = ["a", "b", "c", "d"].map((letter) => letter.repeat(1_000_000))
  await Promise.all(values.map((value) => bucket.put("new/key", value)))
  expect(values.includes(await readText("new/key"))).toBe(true)
  await expect(bucket.put("new", "a directory is here")).rejects.toThrow(/EISDIR/)
  expect(await readdir(root, { recursive: true })).toEqual(["new", join("new", "key")])
})

it.each(["../files-private/secret.txt", "a/../../x", "/a", "a//b", "./a", "a/", "", "..\\x", "a\0"])(
  "rejects the key %j",
  async (key) => {
    await expect(bucket.get(key)).rejects.toThrow("is not valid")
    await expect(bucket.put(key, "x")).rejects.toThrow("is not valid")
  },
)

it("neither reads nor writes through a link to a directory outside", async () => {
  await symlink(outside, join(root, "link"))
  await expect(bucket.get("link/secret.txt")).rejects.toThrow("resolves outside")
  await expect(bucket.put("link/new/file", "x")).rejects.toThrow("resolves outside")
  expect(await readdir(outside)).toEqual(["secret.txt"])
})

it("does not read a link to a file outside, and a put replaces the link", async () => {
  await symlink(join(outside, "secret.txt"), join(root, "link"))
  await expect(bucket.get("link")).rejects.toThrow("resolves outside")
  await bucket.put("link", "mine")
  expect(await readText("link")).toBe("mine")
  expect(await readFile(join(outside, "secret.txt"), "utf8")).toBe("secret")
})

it("does not read a file that became a link after get", async () => {
  await bucket.put("key", "mine")
  const object = await bucket.get("key")
  await rm(join(root, "key"))
  await symlink(join(outside, "secret.txt"), join(root, "key"))
  await expect(object.arrayBuffer()).rejects.toThrow(/ELOOP/)
})

it("follows links that stay inside, and a directory that is itself a link", async () => {
  await bucket.put("real/a", "1")
  await symlink(join(root, "real"), join(root, "alias"))
  await symlink(root, join(tempDirectory, "mounted"))
  bucket = createFileBucket(join(tempDirectory, "mounted"))
  await bucket.put("alias/b", "2")
  expect([await readText("alias/a"), await readText("real/b")]).toEqual(["1", "2"])
})
