import type { Locator } from "playwright-core";

/**
 * Where a chart's canvas has pixels in the first run's colour: for each, its distance from the left
 * and from the top of the plotting area, from 0 to 1.
 */
export function drawnPixels(chart: Locator): Promise<{ x: number; y: number }[]> {
  return chart.evaluate((figure) => {
    const canvas = figure.querySelector("canvas");
    const area = figure.querySelector<HTMLElement>(".u-over");
    const context = canvas?.getContext("2d");
    if (!canvas || !area || !context) return [];
    const [width, height] = [area.offsetWidth, area.offsetHeight];
    const { data } = context.getImageData(area.offsetLeft, area.offsetTop, width, height);
    const pixels = [];
    for (let i = 0; i < width * height; i++) {
      const [red = 0, blue = 0, alpha = 0] = [data[4 * i], data[4 * i + 2], data[4 * i + 3]];
      if (alpha > 128 && blue > red + 100) {
        pixels.push({ x: (i % width) / width, y: Math.floor(i / width) / height });
      }
    }
    return pixels;
  });
}
