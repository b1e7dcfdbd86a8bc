import type { Points } from "../api.ts";

/**
 * An exponential moving average, corrected so that it does not lean on its first value.
 * `weight`, from 0 to just under 1, is how much of the past each point keeps. Gaps stay gaps.
 */
export function smoothed({ steps, values }: Points, weight: number): Points {
  let sum = 0;
  let mass = 0;
  const average = (value: number) => {
    sum = weight * sum + value;
    mass = weight * mass + 1;
    return sum / mass;
  };
  return { steps, values: values.map((value) => (value === null ? null : average(value))) };
}
