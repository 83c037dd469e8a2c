// Runs the program and Chromium for the tests. PASSDAG names the program.

import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** A file of the repository. */
export const repository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const folder = mkdtempSync(join(tmpdir(), "passdag-page-"));
export const read = (name) => readFileSync(join(folder, name), "utf8");

/** Runs the program in the tests' folder, and gives what it prints. */
export function passdag(...words) {
  const ran = spawnSync(process.env.PASSDAG, words, { cwd: folder, encoding: "utf8" });
  if (ran.status !== 0) throw new Error(`passdag ${words.join(" ")}: ${ran.error ?? ran.stderr}`);
  return ran.stdout;
}

const browser = await chromium.launch({
  executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-gpu", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
});

/** The tests share one tab, since a new one takes a new process. */
export const page = await browser.newPage();
page.setDefaultTimeout(30_000);
const errors = [];
page.on("pageerror", (error) => errors.push(error.stack));

/** Throws the errors that the page's script has met. */
export function checkErrors() {
  if (errors.length) throw new Error(errors.splice(0).join("\n"));
}

/** Opens a report afresh, as a user who follows a link does. */
export async function open(name, { width = 1400, height = 900, colorScheme = "light" } = {}) {
  await page.goto("about:blank");
  await page.setViewportSize({ width, height });
  await page.emulateMedia({ colorScheme });
  await page.goto(pathToFileURL(join(folder, name)).href);
  await page.evaluate("ready");
}

export async function reload() {
  await page.reload();
  await page.evaluate("ready");
}

/** Types into whatever has the focus, one key at a time. */
export const type = (text) => page.keyboard.type(text);
export const press = (key) => page.keyboard.press(key);
export const texts = (selector) => page.locator(selector).allTextContents();
export const text = (selector) => page.locator(selector).first().innerText();
export const tab = (name) => page.locator("#tabs").getByRole("button", { name, exact: true }).click();
/** The rows of a list, or of the table, whose first cell is `name`. */
export const rowsNamed = (list, name) => page.locator(`${list} :is(.row, tbody tr)`).filter({ has: page.locator(":scope > :first-child, :scope > i + span").getByText(name, { exact: true }) });
/** The cells of the table that is shown. */
export const table = () => page.locator("#tables tbody tr").evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent)));
export const number = (text) => Number(text.replace("−", "-").replace(/[^\d-]/g, ""));

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});
