import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildPage, SHIPPED } from "./contents.mjs";

rmSync(SHIPPED, { recursive: true, force: true });
mkdirSync(SHIPPED);
for (const [name, text] of Object.entries(buildPage())) {
  writeFileSync(join(SHIPPED, name), text);
}
