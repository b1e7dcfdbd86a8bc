import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { drawnPixels } from "./drawn.ts";
import { becomes, button, column, drag, filter, link, Project } from "./fixture.ts";

const project = new Project();

// Trials 0 to 5 end with these accuracies. Trial 2 peaks at 0.99 on the way, and trial 5 fails.
const grid = await project.sweep(
  ["+opt=sgd,adam", "+lr=0.001,0.01,0.1", "+seed=7"],
  `case $1$2 in sgd0.001) end=0.5;; sgd0.01) end=0.7;; sgd0.1) end=0.6 peak=0.99;;
     adam0.001) end=0.9;; adam0.01) end=NaN;; *) end=0.95;; esac
   echo '{"step": 0, "accuracy": 0.1, "loss": 100}' >>$XRUN_METRICS
   echo '{"step": 1, "accuracy": '\${peak:-0.2}', "loss": 1}' >>$XRUN_METRICS
   echo '{"step": 2, "accuracy": '$end', "loss": 0.01}' >>$XRUN_METRICS
   [ $end != 0.95 ]`,
  ["${opt}", "${lr}"],
  1,
);

test("the table filters, sorts and takes columns, and its URL brings all of that back", async (t) => {
  const page = await project.open(t);
  await page.getByRole("navigation", { name: "Sweeps" }).getByText(grid).click();
  const shown = async () => [await column(page, "sweep"), await column(page, "accuracy")];
  await becomes(shown, [null, ["0.5", "0.7", "0.6", "0.9", "NaN", "0.95"]]);
  assert.deepEqual(await column(page, "opt"), ["sgd", "sgd", "sgd", "adam", "adam", "adam"]);
  assert.equal(await column(page, "seed"), null);

  await button(page, "accuracy").click();
  await becomes(() => column(page, "index"), ["5", "3", "1", "2", "0", "4"]);
  await filter(page, "status=succeeded and lr>0.005");
  await becomes(() => column(page, "index"), ["1", "2", "4"]);
  await button(page, "Columns").click();
  await page.getByLabel("max(accuracy)").check();
  await becomes(() => column(page, "max(accuracy)"), ["0.7", "0.99", "0.2"]);

  await page.reload();
  await becomes(() => column(page, "max(accuracy)"), ["0.7", "0.99", "0.2"]);
  await page.goBack();
  await becomes(() => column(page, "index"), ["5", "3", "1", "2", "0", "4"]);
  await becomes(() => page.getByLabel("Filter").inputValue(), "");
});

test("a bad filter is explained, and one that matches nothing can be undone", async (t) => {
  const page = await project.open(t, `sweep=${grid}`);
  await filter(page, "acuracy>0.5");
  assert.match(await page.getByRole("alert").innerText(), /Did you mean 'accuracy'/);
  await filter(page, "accuracy>5");
  await button(page, "Show all").click();
  await becomes(async () => (await column(page, "index"))?.length, 6);
  assert.equal(await page.getByRole("alert").count(), 0);
});

test("picked runs are overlaid, and can be put on a log scale", async (t) => {
  const page = await project.open(t, `sweep=${grid}&view=curves`);
  const legend = () => page.locator(".legend a").allTextContents();
  await becomes(async () => (await legend()).length, 6);
  await page.getByLabel(`Pick ${grid}/1`).check();
  await page.getByLabel(`Pick ${grid}/2`).check();
  await becomes(legend, ["lr=0.01", "lr=0.1"]);
  const readings = async () => {
    await page.getByRole("figure", { name: "accuracy" }).hover({ position: { x: 200, y: 99 } });
    await page.getByRole("figure", { name: "accuracy" }).hover();
    return page.locator(".tooltip th").allTextContents();
  };
  await becomes(readings, ["0.99", "0.2"]);

  // The loss falls a hundredfold at each step, so on a log scale its middle is half way up.
  await page.getByLabel(`Pick ${grid}/2`).uncheck();
  const middle = async () => {
    const pixels = await drawnPixels(page.getByRole("figure", { name: "loss" }));
    return pixels.find(({ x }) => Math.abs(x - 0.5) < 0.005)?.y.toFixed(1);
  };
  await becomes(middle, "1.0");
  await page.getByLabel("Log scale").check();
  await becomes(middle, "0.5");
});

test("a long curve keeps its spike, which a zoom finds and smoothing flattens", async (t) => {
  const sweep = await project.sweep(
    [],
    `seq 0 49999 | awk '{print "{\\"step\\":" $1 ",\\"loss\\":" ($1 == 12345 ? 100 : $1 % 2) "}"}' >$XRUN_METRICS`,
  );
  const page = await project.open(t, `run=${sweep}/0&tab=curves`);
  const spike = async () => {
    const pixels = await drawnPixels(page.getByRole("figure", { name: "loss" }));
    return pixels.length > 0 ? (pixels.find(({ y }) => y < 0.5)?.x.toFixed(2) ?? "none") : "empty";
  };
  await becomes(spike, "0.25");
  await drag(page, ".u-over", [0.2, 0.5], [0.3, 0.5]);
  await becomes(async () => Math.abs(Number(await spike()) - 0.47) < 0.025, true);
  await page.reload();
  await button(page, "Reset zoom").click();
  await becomes(spike, "0.25");
  await page.getByLabel("Smoothing").fill("0.5");
  await becomes(spike, "none");
});

test("a sweep's charts show the best so far, and a drag along an axis filters", async (t) => {
  const page = await project.open(t, `sweep=${grid}&view=sweep`);
  const best = () => page.locator("[aria-label='Best so far'] figcaption a").allTextContents();
  await becomes(best, ["0.9 in trial 3"]);
  assert.equal((await page.locator(".record").getAttribute("d"))?.match(/V/g)?.length, 2);
  assert.equal(await page.locator(".trials path").count(), 6);
  assert.equal(await page.locator("[aria-label='Scatter plot'] .dot").count(), 5);
  assert.equal(await page.locator("[aria-label='Scatter plot'] .hollow").count(), 1);
  assert.equal(await page.locator("[aria-label='Scatter plot'] .cross").count(), 1);
  await page.getByRole("note", { name: "Legend" }).getByText("no score").waitFor();
  await page.getByLabel("Goal").selectOption("min");
  await becomes(best, ["0.5 in trial 0"]);
  await page.getByLabel("Goal").selectOption("max");
  await page.getByLabel("Score").selectOption("best");
  await becomes(best, ["0.99 in trial 2"]);

  await drag(page, ".axis[aria-label=lr] .brush", [0.5, 0.01], [0.5, 0.6]);
  await becomes(() => column(page, "index"), ["1", "2", "4", "5"]);
  // The drag has passed the axis' upper end, so later trials beyond that still count.
  assert.match(await page.getByLabel("Filter").inputValue(), /^lr>=[\d.]+$/);
  await becomes(() => page.locator(".trials path").count(), 4);
  await drag(page, ".axis[aria-label=opt] .brush", [0.5, 0.1], [0.5, 0.45]);
  await becomes(() => column(page, "index"), ["1", "2"]);
  await becomes(() => page.locator(".trials path").count(), 2);
  await page.locator(`[aria-label='Scatter plot'] [data-run='${grid}/1']`).click();
  await page.getByRole("region", { name: "Metrics" }).getByText("0.7").waitFor();
});

test("a search's own objective is the default", async (t) => {
  const search = [
    "sweeper=random",
    "sweeper.trials=3",
    "sweeper.metric=gain",
    "sweeper.reduce=best",
  ];
  const sweep = await project.sweep(
    [...search, "+x=interval(0,1)"],
    `printf '{"accuracy": 5, "gain": 1}\\n{"gain": 9}\\n' >$XRUN_METRICS`,
  );
  const page = await project.open(t, `sweep=${sweep}&view=sweep`);
  await link(page, "1 in trial 0").waitFor();
  assert.equal(await page.locator(".runs th").nth(3).innerText(), "gain");
  await page.getByRole("figure", { name: "Scatter plot" }).getByText("min(gain)").waitFor();
});

test("configs stand side by side, with their differences marked", async (t) => {
  const page = await project.open(t, `view=configs&pick=${grid}/0&pick=${grid}/3`);
  const keys = () => page.locator(".configs tbody tr:not(.section) th").allTextContents();
  await becomes(keys, ["opt", "accuracy"]);
  assert.deepEqual(await page.locator("mark").allTextContents(), ["adam"]);
  await page.getByLabel("Show what is the same").check();
  await becomes(async () => (await keys()).slice(0, 3), ["lr", "opt", "seed"]);
});

test("a failed run shows its first cause, attempts, logs and files, all as text", async (t) => {
  const markup = "<img src=x onerror=alert(1)>";
  const sweep = await project.sweep(
    [`+label='${markup}'`, "launcher.procs_per_node=2", "launcher.max_restarts=1"],
    `if [ $RANK = 0 ]; then
       mkdir -p $XRUN_OUTPUT_DIR/out; echo "$1" >$XRUN_OUTPUT_DIR/out/report.html
       echo "{\\"$1\\": 1}" >>$XRUN_METRICS; echo calm; touch ready.$TORCHELASTIC_RESTART_COUNT
       exec sleep 600
     fi
     until [ -e ready.$TORCHELASTIC_RESTART_COUNT ]; do sleep 0.05; done
     printf '10%%\\r\\033[31m100%%\\033[0m\\n%s\\n' "$1"; exit 3`,
    ["${label}"],
    1,
  );
  const page = await project.open(t, `sweep=${sweep}`);
  await becomes(() => column(page, markup), ["1"]);
  await page.locator(".runs a.id").click();
  const cause = await page.getByRole("region", { name: "First cause" }).innerText();
  assert.match(cause, /rank 1/);
  assert(cause.includes(markup));
  await page.getByRole("region", { name: "Config" }).getByText(markup).waitFor();

  await link(page, "Open its log").click();
  await page.getByRole("log").getByText(`100%\n${markup}`).waitFor();
  assert(!(await page.getByRole("log").innerText()).includes("10%"));
  await page.getByLabel("Rank").selectOption("0");
  await page.getByRole("log").getByText("calm").waitFor();

  await link(page, "Attempts").click();
  await becomes(() => page.getByRole("cell", { name: "exit code 3" }).count(), 2);

  await link(page, "Files").click();
  await link(page, "out/").click();
  await page.getByRole("link", { name: "report.html" }).click();
  await becomes(() => page.getByRole("log").innerText(), `${markup}\n`);
  assert.equal(await page.locator("img").count(), 0);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    link(page, "Download").click(),
  ]);
  assert.equal(download.suggestedFilename(), "report.html");
  assert.equal(await text(await download.createReadStream()), `${markup}\n`);
});

test("tags and a note appear as they are given, as text, and tags filter", async (t) => {
  const sweep = await project.sweep(["+i=0,1"], "");
  const page = await project.open(t, `sweep=${sweep}`);
  const tags = () => page.locator(".tag").allTextContents();
  await becomes(() => column(page, "i"), ["0", "1"]);
  const note = "<b>keep</b> this\nfor the paper";
  await project.xrun(["tag", `${sweep}/1`, "best", "<i>", "--note", note]);
  await becomes(tags, ["<i>", "best"]);
  await filter(page, "tags=best");
  await becomes(() => column(page, "i"), ["1"]);

  await page.locator(".runs a.id").click();
  const facts = page.getByRole("region", { name: "Run", exact: true });
  assert.equal(await facts.locator("dt:text-is('note') + dd").innerText(), note);
  await project.xrun(["tag", `${sweep}/1`, "--remove", "<i>", "--note", ""]);
  await becomes(tags, ["best"]);
  assert.equal(await facts.locator("dt:text-is('note')").count(), 0);
});

test("a file is previewed as a picture, as text or as its end, or not at all", async (t) => {
  const threePixels = "R0lGODlhAwABAIAAAP8AAAAAACwAAAAAAwABAAACAoQLADs=";
  const sweep = await project.sweep(
    [],
    `cd $XRUN_OUTPUT_DIR; echo $1 | base64 -d >sample.GIF; printf 'a\\0b' >weights.pt
     seq 100000 >long.txt; : >empty.txt; echo '<svg onload="alert(1)"/>' >chart.svg
     ln -s ../sweep.json outside`,
    [threePixels],
  );
  const page = await project.open(t, `run=${sweep}/0&tab=files`);
  const files = page.getByRole("navigation", { name: "Files" });
  const preview = async (name: string) => {
    await files.getByRole("link", { name }).click();
    await page.getByRole("navigation", { name: "Path" }).getByText(name).waitFor();
    return page.locator(".viewer");
  };
  const picture = (await preview("sample.GIF")).getByRole("img");
  await becomes(() => picture.evaluate((image: HTMLImageElement) => image.naturalWidth), 3);
  await (await preview("weights.pt")).getByText("This file is not text.").waitFor();
  await (await preview("empty.txt")).getByText("Nothing has been written here.").waitFor();
  await (await preview("chart.svg")).getByText('<svg onload="alert(1)"/>').waitFor();
  await (await preview("long.txt")).getByText("99999\n100000").waitFor();
  await files.getByText("outside not served").waitFor();
  assert.equal(await files.getByRole("link", { name: "outside" }).count(), 0);
});

test("the page helps while there are no runs, follows a job, and notices an outage", async (t) => {
  const fresh = new Project();
  const page = await fresh.open(t);
  await page.getByText("No runs yet").waitFor();
  const signal = (name: string) => writeFileSync(join(fresh.folder, name), "");
  t.after(() => ["second", "end"].forEach(signal));
  const finished = fresh.sweep(
    [],
    `await() { until [ -e $1 ]; do sleep 0.05; done; }
     echo '{"step": 1, "loss": 4}' >>$XRUN_METRICS; echo first; await second
     echo '{"step": 2, "loss": 3}' >>$XRUN_METRICS; echo second; await end`,
  );
  await becomes(() => column(page, "loss"), ["4"]);
  await becomes(() => column(page, "status"), ["running"]);
  const run = await page.locator(".runs a.id").innerText();
  const logs = await fresh.open(t, `run=${run}&tab=logs`);
  await logs.getByRole("log").getByText("first").waitFor();
  await link(page, "Curves").click();
  const spansChart = async () => {
    const pixels = await drawnPixels(page.getByRole("figure", { name: "loss" }));
    return pixels.length > 0 ? pixels.some(({ x }) => x > 0.9) : undefined;
  };
  await becomes(spansChart, false);

  signal("second");
  await logs.getByRole("log").getByText("first\nsecond").waitFor();
  await becomes(spansChart, true);
  signal("end");
  await finished;
  await becomes(() => column(page, "status"), ["succeeded"]);

  fresh.stop();
  await page.getByText("Cannot reach xrun ui").waitFor();
});

test("the theme follows the system until the user chooses", async (t) => {
  const page = await project.open(t, "", "dark");
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  await becomes(background, "rgb(23, 26, 33)");
  await button(page, "Switch to the light theme").click();
  await page.reload();
  await becomes(background, "rgb(255, 255, 255)");
});

test("a long table comes in pages", async (t) => {
  const sweep = await project.sweep(["+i=range(103)"], "");
  const page = await project.open(t, `sweep=${sweep}`);
  await becomes(async () => (await column(page, "i"))?.length, 100);
  await button(page, "Next page").click();
  await becomes(() => column(page, "i"), ["100", "101", "102"]);
  await link(page, "Curves").click();
  await page.getByText("No metrics to draw").waitFor();

  await page.goto(`${await project.url}#sweep=${sweep}`);
  await page.getByLabel(`Pick ${sweep}/99`).focus();
  for (let i = 0; i < 80; i++) await page.keyboard.press("Shift+Tab");
  const top = async (selector: string) => (await page.locator(selector).boundingBox())?.y ?? 0;
  assert((await top(":focus")) > (await top(".runs thead")) + 28);
  await button(page, "i").click();
  await becomes(() => page.locator(".runs").evaluate((table) => table.scrollTop), 0);
});

test("settings are shown as they were given, and a difference of type is one", async (t) => {
  const sweep = await project.sweep(["+beta=0.9999,0.99995,1,'1',null,'null'"], "");
  const page = await project.open(t, `sweep=${sweep}&view=configs`);
  const given = ["0.9999", "0.99995", "1", '"1"', "null", '"null"'];
  await becomes(() => column(page, "beta"), given);
  await becomes(() => page.locator(".configs tbody tr:nth-child(2) td").allTextContents(), given);
  for (const first of [2, 4]) {
    await page.goto(
      `${await project.url}#view=configs&pick=${sweep}/${first}&pick=${sweep}/${first + 1}`,
    );
    await becomes(() => page.locator("mark").allTextContents(), [given[first + 1]]);
  }
});

test("the table goes on when the open run, and with it the sort key, is deleted", async (t) => {
  const fresh = new Project();
  const first = await fresh.sweep([], `echo '{"only": 1}' >$XRUN_METRICS`);
  await fresh.sweep(["+n=1"], "");
  const page = await fresh.open(t, `run=${first}/0&sort=-only`);
  await page.getByRole("region", { name: "Metrics" }).getByText("only").waitFor();
  await fresh.xrun(["rm", "--yes", first]);
  await page.getByRole("alert").getByText("is gone").waitFor();
  await page.getByRole("status").getByText("no run has a config key or metric 'only'").waitFor();
  await fresh.sweep(["+n=2"], "");
  await becomes(() => column(page, "n"), ["2", "1"]);
});

test("default columns keep their places when later runs bring others", async (t) => {
  const fresh = new Project();
  await fresh.sweep(["+a=1,2"], `echo '{"train/loss": '$1'}' >$XRUN_METRICS`, ["${a}"]);
  const page = await fresh.open(t);
  const headings = async () => (await page.locator(".runs th").allTextContents()).slice(4);
  await becomes(headings, ["train/loss", "a", "duration"]);
  await fresh.sweep(["+a=3"], `echo '{"test/acc": 1}' >$XRUN_METRICS`);
  await becomes(headings, ["train/loss", "a", "duration", "test/acc"]);
});

test("sweeps go by their names in any case, and runs lead to parents and children", async (t) => {
  await project.xrun(["run", "--name", "Base", "--", "true"]);
  await project.xrun(["run", "--name", "tuned", "--from", "Base", "--", "true"]);
  const page = await project.open(t, "run=tuned/0");
  await link(page, "Base/0").click();
  await link(page, "tuned/0").waitFor();
  await page.getByLabel("Search sweeps").fill("TUNED");
  await becomes(() => page.locator("aside nav b").allTextContents(), ["tuned"]);
});

test("a menu gives the focus back, and nothing sticks out of a narrow window", async (t) => {
  const page = await project.open(t, `sweep=${grid}&where=lr>0`);
  await button(page, "Columns").click();
  await page.getByLabel("max(accuracy)").focus();
  await page.keyboard.press("Escape");
  assert.equal(await page.locator(":focus").innerText(), "Columns");
  await page.getByLabel("Filter").press("Escape");
  assert.equal(await page.locator(":focus").inputValue(), "lr>0");

  await page.setViewportSize({ width: 380, height: 700 });
  const views = { "view=curves": "canvas", "view=sweep": ".dot", [`run=${grid}/5`]: "dl" };
  for (const [place, drawn] of Object.entries(views)) {
    await page.goto(`${await project.url}#sweep=${grid}&${place}`);
    await page.locator(drawn).first().waitFor();
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 380);
  }
});
