// What goes into inst/pane.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const ROOT = join(import.meta.dirname, "..");
export const SHIPPED = join(ROOT, "..", "inst", "pane");

// Git may check text out with CRLF.
export const read = (...path) => readFileSync(join(...path), "utf8").replaceAll("\r\n", "\n");

/** The text of each file, by its name. Needs the output of `tsc`. */
export function buildPage() {
  const built = (name) => {
    const script = name.replace(/\.ts$/, ".js");
    return [script, read(ROOT, script === name ? "src" : "out", script)];
  };
  const sources = readdirSync(join(ROOT, "src")).filter((name) => !name.endsWith(".d.ts"));
  return Object.fromEntries(sources.map(built));
}
