import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { strFromU8, unzipSync } from "fflate";
import { buildBridge, VSIX } from "../scripts/contents.mjs";

const contents = (zip) => Object.fromEntries(Object.entries(unzipSync(zip)).map(([path, bytes]) => [path, strFromU8(bytes)]));

test("the committed .vsix is what the source builds (if not: npm run package)", () => {
  assert.deepEqual(contents(readFileSync(VSIX)), contents(buildBridge()));
});

test("the bytes depend on neither the clock nor the time zone", (t) => {
  process.env.TZ = "UTC";
  const first = buildBridge();
  process.env.TZ = "Pacific/Auckland";
  t.mock.timers.enable({ apis: ["Date"], now: 2e12 });
  assert.ok(Buffer.from(first).equals(buildBridge()));
});
