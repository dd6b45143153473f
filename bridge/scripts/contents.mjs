// What goes into hal-bridge.vsix, and where it is kept.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildVsix } from "./vsix.mjs";

export const ROOT = join(import.meta.dirname, "..");
export const VSIX = join(ROOT, "..", "inst", "bridge", "hal-bridge.vsix");

// Git may check text out with CRLF.
const read = (path) => readFileSync(join(ROOT, path), "utf8").replaceAll("\r\n", "\n");

/** Needs the output of `tsc`. */
export function buildBridge() {
  const manifest = JSON.parse(read("package.json"));
  delete manifest.scripts;
  delete manifest.devDependencies;
  // Listing src/ keeps out what an earlier build left in out/.
  const modules = readdirSync(join(ROOT, "src"))
    .filter((name) => name.endsWith(".ts"))
    .map((name) => `out/${name.replace(/\.ts$/, ".js")}`);
  const files = Object.fromEntries(modules.map((path) => [path, read(path)]));
  return buildVsix(manifest, { ...files, "LICENSE.txt": read("LICENSE") });
}
