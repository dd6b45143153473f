import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { buildPage, read, SHIPPED } from "../scripts/contents.mjs";

test("inst/pane is what the source builds (if not: npm run package)", () => {
  assert.deepEqual(Object.fromEntries(readdirSync(SHIPPED).map((name) => [name, read(SHIPPED, name)])), buildPage());
});
