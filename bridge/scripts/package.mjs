import { writeFileSync } from "node:fs";
import { buildBridge, VSIX } from "./contents.mjs";

writeFileSync(VSIX, buildBridge());
