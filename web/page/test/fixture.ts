// The real xrun and a real browser. tests/e2e/test_ui_browser.py runs the tests.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { after, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import type { Locator, Page } from "playwright-core";

import { launchChromium } from "./browser.ts";

const patience = Number(process.env.PATIENCE ?? 60_000);
const program = join(process.env.XRUN_BUILD ?? "../../../build", "bin", "xrun");
const browser = await launchChromium();
const cleanUps: (() => unknown)[] = [() => browser.close()];
after(() => Promise.all(cleanUps.map((cleanUp) => cleanUp())));

/** A folder with its own runs, and an `xrun ui` that serves them. */
export class Project {
  readonly folder = mkdtempSync(join(tmpdir(), "ui-"));
  private readonly server = this.spawn(["ui", "--port", "0"]);
  readonly url = once(createInterface(this.server.stdout), "line").then(String);

  constructor() {
    cleanUps.push(() => this.stop());
  }

  stop() {
    this.server.kill("SIGINT");
  }

  /** Runs xrun to its end, and gives its standard output. */
  async xrun(args: string[], status = 0): Promise<string> {
    const child = this.spawn(args);
    const [output, errors] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    assert.equal(child.exitCode, status, errors);
    return output;
  }

  /** Sweeps a shell script, which gets `args`, and gives the sweep's name. */
  async sweep(overrides: string[], script: string, args: string[] = [], status = 0) {
    const file = join(mkdtempSync(join(this.folder, "job-")), "job.sh");
    writeFileSync(file, script);
    await this.xrun(["run", "-m", ...overrides, "--", "sh", file, ...args], status);
    return (JSON.parse(await this.xrun(["show", "last/0", "--json"])) as { sweep: string }).sweep;
  }

  /** The test fails if the page throws, breaks its policy, opens a dialog or asks another site. */
  async open(test: TestContext, place = "", colorScheme: "light" | "dark" = "light") {
    const url = await this.url;
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, colorScheme });
    page.setDefaultTimeout(patience);
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
    page.on("dialog", (dialog) => faults.push(`dialog: ${dialog.message()}`));
    page.on("console", (message) => {
      const isRefusal = message.text().startsWith("Failed to load resource");
      if (message.type() === "error" && !isRefusal) faults.push(message.text());
    });
    page.on("request", (request) => {
      if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
    });
    test.after(async () => {
      await page.close();
      assert.deepEqual(faults, []);
    });
    await page.goto(`${url}#${place}`);
    return page;
  }

  private spawn(args: string[]) {
    return spawn(program, args, { cwd: this.folder, stdio: ["ignore", "pipe", "pipe"] });
  }
}

/** Waits until `read` gives the expected value. */
export async function becomes<T>(read: () => Promise<T>, expected: T) {
  const deadline = Date.now() + patience;
  for (;;) {
    const actual = await read();
    try {
      assert.deepEqual(actual, expected);
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
    await setTimeout(50);
  }
}

/** The text under one heading of the table of runs; null if there is no such heading. */
export function column(page: Page, heading: string): Promise<string[] | null> {
  return page.evaluate((name) => {
    const [head, ...rows] = document.querySelectorAll<HTMLTableRowElement>(".runs tr");
    const place = [...(head?.cells ?? [])].findIndex((cell) => cell.textContent === name);
    return place < 0 ? null : rows.map((row) => row.cells[place]?.textContent ?? "");
  }, heading);
}

export async function filter(page: Page, where: string) {
  await page.getByLabel("Filter").fill(where);
  await page.getByLabel("Filter").press("Enter");
}

/** Drags between two points of an element, given as fractions of its width and height. */
export async function drag(page: Page, selector: string, ...points: [number, number][]) {
  const box = await page.locator(selector).first().boundingBox();
  assert(box);
  for (const [i, [x, y]] of points.entries()) {
    await page.mouse.move(box.x + x * box.width, box.y + y * box.height, { steps: 2 });
    if (i === 0) await page.mouse.down();
  }
  await page.mouse.up();
}

export const link = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

/** Saves from the menu of a chart or of the table, and gives the file's text. */
export async function saved(page: Page, within: Locator, format: string) {
  await within.getByRole("button", { name: "Save" }).click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    button(page, format).click(),
  ]);
  await page.keyboard.press("Escape");
  return text(await download.createReadStream());
}
