import assert from "node:assert/strict";
import { test } from "node:test";

import type { Page } from "playwright-core";

import { drawnPixels } from "./drawn.ts";
import { becomes, button, drag, link, Project, saved } from "./fixture.ts";

const project = new Project();
const chart = (page: Page) => page.getByRole("figure", { name: "y", exact: true });
/** A job that logs these pairs of a step and a value of y. */
const logs = (pairs: string, file = "$XRUN_METRICS") =>
  `printf '{"step": %s, "y": %s}\\n' ${pairs} >>${file}`;

/** What the tooltip says at a place of the chart, given as fractions of its width and height. */
async function reading(page: Page, x: number, y: number) {
  const box = await chart(page).locator(".u-over").boundingBox();
  if (!box) return "";
  for (const off of [1, 0])
    await page.mouse.move(box.x + x * box.width, box.y + y * box.height + off);
  return (await page.locator(".tooltip :is(td, th)").allTextContents()).slice(1).join("|");
}

test("a NaN is a gap, and a line of few points stays in view of a zoom", async (t) => {
  const sweep = await project.sweep(
    ["+n=0,1"],
    `if [ $1 = 0 ]; then ${logs("0 0 40 40 50 NaN 60 60 100 100")}
     else ${logs("1 1 21 2 23 1 45 1 55 2 99 1")}; fi`,
    ["${n}"],
  );
  const page = await project.open(t, `sweep=${sweep}&view=curves`);
  const has = async (x: number) =>
    (await drawnPixels(chart(page))).some((pixel) => Math.abs(pixel.x - x) < 0.02);
  await becomes(() => Promise.all([0.2, 0.45, 0.55, 0.8].map(has)), [true, false, false, true]);
  await page.goto(`${await project.url}#sweep=${sweep}&view=curves&from=20&to=24`);
  await becomes(() => Promise.all([0.02, 0.45, 0.98].map(has)), [true, true, true]);

  await page.locator(".legend a").first().click();
  await link(page, "Curves").click();
  await chart(page).waitFor();
  assert.equal(await button(page, "Reset zoom").count(), 0);
});

test("a spike is read at its own step, and smoothed alike in any zoom", async (t) => {
  const sweep = await project.sweep(
    [],
    `seq 0 50000 | awk '{print "{\\"step\\":" $1 ",\\"y\\":" ($1 == 12510 ? 100 : $1 % 2) "}"}' >$XRUN_METRICS`,
  );
  const place = `run=${sweep}/0&tab=curves&smooth=0.5&curve=y&curve=of/another/sweep`;
  const page = await project.open(t, place);
  await becomes(() => reading(page, 0.25, 0.1), "100|smoothed 1.873|step 12,510");
  assert.equal(await page.getByRole("figure").count(), 1);
  await page.goto(`${await project.url}#${place}&from=12500&to=12520`);
  await becomes(() => reading(page, 0.5, 0.1), "100|smoothed 1.873|step 12,510");
});

test("groups are a mean with a band, which is saved as it is drawn", async (t) => {
  const sweep = await project.sweep(["+a=1,10", "+seed=1,3"], logs("0 $1 2 $(($1 + $2))"), [
    "${a}",
    "${seed}",
  ]);
  const page = await project.open(t, `sweep=${sweep}&view=curves`);
  await button(page, "Group by").click();
  await page.getByLabel("a", { exact: true }).check();
  await page.keyboard.press("Escape");
  await becomes(
    () => page.locator(".legend > span").allTextContents(),
    ["a=1 (n=2)", "a=10 (n=2)"],
  );
  await becomes(
    () => reading(page, 0.99, 0.5),
    "12 ± 1.414|n=2|step 2|a=1 (n=2)|3 ± 1.414|n=2|step 2",
  );
  assert.match(await saved(page, chart(page), "CSV"), /\na=10 \(n=2\),2,12.0,1.414\d+,2\n$/);
  assert.match(await saved(page, chart(page), "SVG"), /<polygon[^]*a=10 \(n=2\)/);
  await chart(page).getByRole("button", { name: "Save" }).click();
  await page.getByText(`xrun plot ${sweep} --metric=y --group-by=a --csv`).waitFor();
  await page.keyboard.press("Escape");
  assert.match(await saved(page, page.locator(".above-table"), "LaTeX"), /\\toprule/);
});

test("folds are their mean, or each a line, and the hardware has charts", async (t) => {
  const sweep = await project.sweep(
    [],
    `cd $XRUN_OUTPUT_DIR; mkdir fold0 fold1
     ${logs("0 0 1 2", "fold0/metrics.jsonl")}; ${logs("0 0 1 4", "fold1/metrics.jsonl")}`,
  );
  const page = await project.open(t, `run=${sweep}/0&tab=curves&curve=y`);
  await becomes(() => reading(page, 0.99, 0.5), "3|step 1");
  await chart(page).getByText("mean of its series").waitFor();
  await page.getByLabel("Each series").check();
  await becomes(
    async () => /^4\|step 1\|\w+ fold0\/y\|2\|step 1$/.test(await reading(page, 0.99, 0.5)),
    true,
  );
  await link(page, "System").click();
  await page.getByRole("figure", { name: "system/peak_memory_gib" }).locator("canvas").waitFor();
});

test("a search shows which keys mattered and its Pareto front, under names of any length", async (t) => {
  const long = "encoder.attention.blocks.feed_forward.dropout_probability";
  const sweep = await project.sweep(
    [
      "sweeper.metric=[u,v]",
      "sweeper.direction=[minimize,minimize]",
      `+${long}=range(5)`,
      "+b=range(4)",
    ],
    `echo '{"u": '$((10 * $1 + $2))', "v": '$((40 - 10 * $1 + $2))'}' >$XRUN_METRICS`,
    [`\${${long}}`, "${b}"],
  );
  const page = await project.open(t, `sweep=${sweep}&view=sweep`);
  const front = page.getByRole("figure", { name: "Pareto front" });
  await becomes(() => front.locator(".front").count(), 5);
  const mattered = page.getByRole("figure", { name: "What mattered to u" });
  assert.equal(await mattered.locator("title").first().textContent(), long);
  assert.match(await saved(page, mattered, "CSV"), new RegExp(`^key,share\n"${long}",0.9`));
  assert.equal((await saved(page, front, "SVG")).match(/<circle[^>]* fill="rgb/g)?.length, 20);
  assert.equal((await saved(page, front, "CSV")).split("\n").length, 22);
  const titles = await page
    .locator(".axis .title")
    .evaluateAll((all) =>
      all.map((title) => title.getBoundingClientRect()).map(({ left, right }) => [left, right]),
    );
  assert.deepEqual(
    titles.flat(),
    titles.flat().toSorted((a, b) => a - b),
  );
});

test("a group keeps series apart, tells where runs are missing, and counts ticked runs", async (t) => {
  const sweep = await project.sweep(
    ["+a=1", "+seed=1,2,3"],
    `cd $XRUN_OUTPUT_DIR; mkdir train; ${logs("0 1 1 1", "train/metrics.jsonl")}; mkdir test
     ${logs("0 5 $(($1 * 2)) 5", "test/metrics.jsonl")}
     echo '{"step": 0, "val/y": 3}' >$XRUN_METRICS; [ $1 != 3 ]`,
    ["${seed}"],
    1,
  );
  const place = `sweep=${sweep}&view=curves&curve=y&group=a`;
  const page = await project.open(t, place);
  const legend = () => page.locator(".legend > span").allTextContents();
  await becomes(legend, ["a=1 test/y (n=1–2)", "a=1 train/y (n=2)", "a=1 val/y (n=2)"]);
  assert.match(await saved(page, chart(page), "CSV"), /\na=1 val\/y \(n=2\),0,3.0,/);
  await page.goto(`${await project.url}#${place}&pick=${sweep}/2`);
  await becomes(legend, ["a=1 test/y (n=1)", "a=1 train/y (n=1)", "a=1 val/y (n=1)"]);
  await page.getByText("counted 1 run(s) that have not succeeded").waitFor();
  assert.match(await saved(page, chart(page), "CSV"), /\na=1 test\/y \(n=1\),6,5.0,/);
});

test("the best of a sweep that averages is a mean", async (t) => {
  const sweep = await project.sweep(
    [
      "+m=1,2",
      "+seed=1,2",
      "sweeper.metric=y",
      "sweeper.direction=maximize",
      "sweeper.average_over=seed",
    ],
    `case $1$2 in 11) v=9;; 12) v=1;; *) v=8;; esac; ${logs("0 $v")}`,
    ["${m}", "${seed}"],
  );
  const page = await project.open(t, `sweep=${sweep}&view=sweep`);
  const best = page.getByRole("figure", { name: "Best so far" }).locator("figcaption a");
  await becomes(() => best.allTextContents(), ["8 (mean of 2) in trial 1"]);
});

test("a drag past the only score so far leaves that end open", async (t) => {
  const sweep = await project.sweep(["+a=1,2"], logs("0 0.5"));
  const page = await project.open(t, `sweep=${sweep}&view=sweep`);
  await drag(page, '.axis[aria-label="y"] .brush', [0.5, 0.8], [0.5, 0]);
  await becomes(() => page.getByLabel("Filter").inputValue(), "y>=0.5");
});
