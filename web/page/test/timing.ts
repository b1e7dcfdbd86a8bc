// For bench/ui.py. `node timing.ts URL SELECTOR...` loads the page in a fresh tab, and prints as JSON
// the seconds until a frame has shown all the selectors, and the peaks of the chart if there is one.
import { launchChromium } from "./browser.ts";
import { drawnPixels } from "./drawn.ts";

const [url = "", ...selectors] = process.argv.slice(2);
const browser = await launchChromium();
try {
  const page = await browser.newPage({ viewport: { width: 1400, height: 900 } });
  await page.goto(url, { waitUntil: "commit" });
  const seconds = await page.evaluate(async (wanted) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!wanted.every((selector) => document.querySelector(selector))) {
      const problem = document.querySelector(".problem");
      if (problem) throw new Error(problem.textContent);
      await frame();
    }
    await frame();
    await frame();
    return performance.now() / 1000;
  }, selectors);
  const pixels = await drawnPixels(page.locator("main"));
  const peaks = [...new Set(pixels.filter(({ y }) => y < 0.3).map(({ x }) => x))];
  console.log(JSON.stringify({ seconds, peaks }));
} finally {
  await browser.close();
}
