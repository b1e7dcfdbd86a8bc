import type { Cell, Findings, Keys, Status, Values } from "../api.ts";
import type { Place } from "../place.ts";

/** What makes one run better than another. */
export interface Objective {
  metric: string;
  maximize: boolean;
  /** Neither the user nor a search has stated the direction. */
  isGuessed: boolean;
  /** A run's score is its best value, and not its last. */
  byBest: boolean;
  /** The column that holds the score. */
  column: string;
}

/** The column of a metric's last value. Its bare name may be taken, as `lr` often is. */
export function lastOf(metric: string, { fields, config }: Keys): string {
  return fields.includes(metric) || config.includes(metric) ? `last(${metric})` : metric;
}

/** The user's choice, else the search's own, else a guess from the main metric's name. */
export function objectiveOf(place: Place, keys: Keys): Objective {
  const { search, metrics } = keys;
  const metric = metrics.includes(place.metric)
    ? place.metric
    : search?.metric || (metrics[0] ?? "");
  const searched = search?.metric === metric ? search : undefined;
  const looksLikeCost = keys.costs.includes(metric);
  const maximize = place.goal ? place.goal === "max" : (searched?.maximize ?? !looksLikeCost);
  const byBest = place.score ? place.score === "best" : (searched?.reduce_best ?? false);
  const column = byBest ? `${maximize ? "max" : "min"}(${metric})` : lastOf(metric, keys);
  return { metric, maximize, isGuessed: !place.goal && !searched, byBest, column };
}

export interface Trial {
  run: { name: string; id: string; status: Status };
  /** Its position along the trials: in a sweep, the job's index. */
  number: number;
  cells: Map<string, Cell>;
  /** Undefined unless it is finite. */
  score?: number;
  /** Its rank by score, from 0 for the worst to 1 for the best. */
  merit?: number;
  /** How many runs its score is the mean of, if several. */
  repeats?: number;
}

/** The columns that `trialsOf` needs before all others. */
export const identity = ["sweep", "index", "id", "status"];

/** In the order in which they were submitted. */
export function trialsOf({ columns, rows }: Values, objective: Objective): Trial[] {
  const oneSweep = rows.every(([sweep]) => sweep === rows[0]?.[0]);
  const trials = rows
    .map((row) => row as [string, number, string, Status, ...Cell[]])
    .sort((a, b) => (a[0] === b[0] ? a[1] - b[1] : a[0] < b[0] ? -1 : 1))
    .map((row, position): Trial => {
      const [sweep, index, id, status] = row;
      const cells = new Map(columns.map((name, i) => [name, row[i] ?? null]));
      const score = cells.get(objective.column);
      return {
        run: { name: `${sweep}/${index}`, id, status },
        number: oneSweep ? index : position,
        cells,
        score: typeof score === "number" ? score : undefined,
      };
    });
  return ranked(trials, objective);
}

/** One trial for each of the means that some of these runs count in. */
export function averaged(runs: Trial[], means: Findings["means"], objective: Objective): Trial[] {
  const byName = new Map(runs.map((trial) => [trial.run.name, trial]));
  const trials = means.flatMap(({ runs: names, score, succeeded }, number): Trial[] => {
    const first = names.map((name) => byName.get(name)).find(Boolean);
    if (!first) return [];
    const run = { ...first.run, status: succeeded ? "succeeded" : "unknown" } as const;
    const cells = new Map([[objective.column, score]]);
    return [{ run, number, cells, score: score ?? undefined, repeats: names.length }];
  });
  return ranked(trials, objective);
}

function ranked(trials: Trial[], objective: Objective): Trial[] {
  const scores = [...new Set(trials.flatMap(({ score }) => score ?? []))];
  scores.sort((a, b) => (objective.maximize ? a - b : b - a));
  const merits = new Map<number | undefined, number>(
    scores.map((score, i) => [score, scores.length > 1 ? i / (scores.length - 1) : 1]),
  );
  return trials.map((trial) => ({ ...trial, merit: merits.get(trial.score) }));
}

/** The trials that beat all before them. Only a run that succeeded can hold the record. */
export function records(trials: Trial[]): Trial[] {
  let best = -1;
  return trials.filter(({ run, merit = -1 }) => {
    if (run.status !== "succeeded" || merit <= best) return false;
    best = merit;
    return true;
  });
}
