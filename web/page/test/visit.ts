// For the tests on clusters. `node visit.ts URL TEXT` prints what the page says once it has the text.
import { launchChromium } from "./browser.ts";

const [url = "", awaited = ""] = process.argv.slice(2);
const browser = await launchChromium();
try {
  const page = await browser.newPage();
  page.setDefaultTimeout(200_000);
  await page.goto(url);
  await page.locator("main").getByText(awaited).first().waitFor();
  console.log(await page.locator("main").innerText());
} finally {
  await browser.close();
}
