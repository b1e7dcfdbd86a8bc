import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import type { Locator } from "playwright-core";

import { becomes, button, link, Project } from "./fixture.ts";

const project = new Project();
const fileOf = (sweep: string, name: string, index = 0) =>
  join(project.folder, "runs", sweep, String(index), name);
const widths = (pictures: Locator) =>
  pictures.evaluateAll((all) => all.map((each) => (each as HTMLImageElement).naturalWidth));

function gif(width: number) {
  const bytes = Buffer.from("R0lGODlhAwABAIAAAP8AAAAAACwAAAAAAwABAAACAoQLADs=", "base64");
  bytes[6] = width;
  return bytes;
}

test("a file that is written anew is shown anew", async (t) => {
  const sweep = await project.sweep([], "");
  writeFileSync(fileOf(sweep, "note.txt"), "first\n");
  writeFileSync(fileOf(sweep, "a.gif"), gif(3));
  const text = await project.open(t, `run=${sweep}/0&tab=files&file=note.txt`);
  const picture = await project.open(t, `run=${sweep}/0&tab=files&file=a.gif`);
  await becomes(() => widths(picture.locator("img")), [3]);
  await text.getByRole("log").getByText("first").waitFor();
  for (const content of ["other\n", "longer than both\n"]) {
    writeFileSync(fileOf(sweep, "note.txt"), content);
    await becomes(() => text.getByRole("log").innerText(), content);
  }
  writeFileSync(fileOf(sweep, "a.gif"), gif(4));
  await becomes(() => widths(picture.locator("img")), [4]);
});

test("every file can be reached, in the order of its number and under any name", async (t) => {
  const sweep = await project.sweep(
    [],
    `mkdir $XRUN_OUTPUT_DIR/many; cd $XRUN_OUTPUT_DIR/many; seq -f %g.txt 2100 | xargs touch
     echo latin >$(printf 'caf\\351')`,
  );
  const page = await project.open(t, `run=${sweep}/0&tab=files&folder=many`);
  const files = page.getByRole("navigation", { name: "Files" });
  const names = async () =>
    (await files.locator("a").allTextContents()).map((n) => n.split(" ")[0]);
  await becomes(async () => (await names()).slice(0, 2), ["1.txt", "2.txt"]);
  for (let i = 0; i < 4; i++) await button(page, "Next files").click();
  await becomes(async () => (await names()).at(-2), "2100.txt");
  await page.getByLabel("Search the folder").fill("CAF");
  await files.getByRole("link", { name: "caf" }).click();
  await page.getByRole("log").getByText("latin").waitFor();
});

test("a log shows nested bars once, goes back to its start, and is searched", async (t) => {
  const sweep = await project.sweep(
    [],
    `echo The Start; seq 1500; printf 'outer'
     seq 50000 | awk '{printf "\\n\\rinner %d\\033[A", $1}'; printf '\\n\\nend\\n'`,
  );
  const page = await project.open(t, `run=${sweep}/0&tab=logs`);
  const log = () => page.getByRole("log").innerText();
  await becomes(async () => (await log()).slice(-27), "1500\nouter\ninner 50000\nend\n");
  await button(page, "Show earlier").click();
  await becomes(async () => (await log()).slice(0, 12), "The Start\n1\n");
  await page.getByLabel("Search the text").fill("the start");
  await button(page, "1 The Start").click();
  await becomes(() => page.locator("mark").innerText(), "The Start\n");
});

test("an attempt's link leads to that attempt's log", async (t) => {
  const script = 'echo "Traceback $TORCHELASTIC_RESTART_COUNT"; exit 1';
  const sweep = await project.sweep(["launcher.max_restarts=2"], script, [], 1);
  const page = await project.open(t, `run=${sweep}/0&tab=attempts`);
  await page.getByRole("region", { name: "Attempt 0" }).getByRole("link").click();
  await becomes(() => page.getByRole("log").innerText(), "Traceback 0\n");
  await page.getByLabel("Attempt").selectOption("1");
  await becomes(() => page.getByRole("log").innerText(), "--- xrun: restart 1 ---\nTraceback 1\n");
});

test("images stand side by side, at the step of a slider", async (t) => {
  const sweep = await project.sweep(["+n=0,1"], "");
  for (const [index, step, width] of [
    [0, 2, 4],
    [0, 10, 5],
    [1, 2, 6],
    [1, 9, 7],
  ] as const)
    writeFileSync(fileOf(sweep, `step${step}_64px.gif`, index), gif(width));
  const page = await project.open(t, `sweep=${sweep}`);
  await link(page, "Images").click();
  await becomes(() => widths(page.locator("img")), [5, 7]);
  assert.deepEqual(await page.locator(".pictures small").allTextContents(), ["step 10", "step 9"]);
  await page.getByLabel("Step").fill("0");
  await becomes(() => widths(page.locator("img")), [4, 6]);
});
