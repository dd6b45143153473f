// A headless Chromium for the R tests and benchmarks. Each line of input is a JSON string: the body of
// an async function, which can use the names in `scope`. Each gets a line with its `value` or `error`.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

const browser = await chromium.launch({ executablePath: process.argv[2], args: ["--disable-gpu", "--disable-quic"] });
const context = await browser.newContext({ viewport: { width: 480, height: 720 }, permissions: ["clipboard-read", "clipboard-write"] });
context.setDefaultTimeout(30_000);
const page = await context.newPage();

const [requests, faults] = [[], []];
context.on("request", (request) => requests.push(request.url()));
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (message) => /Content Security Policy|Trusted/.test(message.text()) && faults.push(message.text()));

const button = (name) => page.getByRole("button", { name, exact: true }).last();
const scope = {
  page,
  requests,
  faults,
  button,
  see: (text) => page.getByText(text).locator("visible=true").last().waitFor(),
  async ask(text) {
    await button("Send").waitFor();
    await page.getByRole("textbox", { name: "Ask hal" }).fill(text);
    await page.keyboard.press("Enter");
  },
  /** Waits until the page has asked for what follows the latest version, which it does once it shows that. */
  async caughtUp() {
    const [base, token] = page.url().split("#");
    const latest = () => page.request.get(`${base}changes/0`, { headers: { "X-Hal-Token": token } }).then((reply) => reply.json());
    while (!requests.includes(`${base}changes/${(await latest()).version}`)) {
      await page.waitForTimeout(20);
    }
  },
  /** What axe finds wrong, in light and dark, narrow and wide; and any sideways scrolling. */
  async audit(picture) {
    await page.evaluate(AXE);
    const found = [];
    for (const [colorScheme, width] of [["dark", 320], ["light", 900]]) {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width, height: 720 });
      await page.locator(`html[data-theme=${colorScheme}]`).waitFor();
      const { violations } = await page.evaluate("axe.run()");
      found.push(...violations.map(({ id, nodes }) => `${colorScheme}: ${id}: ${nodes[0].html}`));
      if (await page.evaluate("[document.body, document.querySelector('main')].some((it) => it.scrollWidth > it.clientWidth)")) {
        found.push(`${width} px: the page scrolls sideways`);
      }
      if (picture) {
        await page.screenshot({ path: `${picture}-${colorScheme}.png`, animations: "disabled" });
      }
    }
    return found;
  },
};

const AsyncFunction = (async () => {}).constructor;
for await (const line of createInterface({ input: process.stdin })) {
  const run = async () => new AsyncFunction(...Object.keys(scope), JSON.parse(line))(...Object.values(scope));
  console.log(JSON.stringify(await run().then((value) => ({ value }), (error) => ({ error: error.message }))));
}
await browser.close();
