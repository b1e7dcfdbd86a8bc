// What the server answers. The files web/*_api.cpp write these.

export type Status =
  "queued" | "running" | "succeeded" | "failed" | "cancelled" | "pruned" | "lost" | "unknown";

/** A number that JSON or JavaScript cannot hold, such as NaN, comes as a string. */
export type Cell = number | string | null;

export interface Sweep {
  name: string;
  /** Empty unless the user has named it. */
  given_name: string;
  created: number;
  command: string;
  runs: number;
  counts: { succeeded: number; failed: number; stopped: number; live: number };
}

export interface Overview {
  root: string;
  runs: number;
  total: number;
  /** The newest of those that match the search. */
  sweeps: Sweep[];
  more: boolean;
}

export interface Search {
  /** Empty if its trials are not scored. */
  metric: string;
  maximize: boolean;
  reduce_best: boolean;
}

/** What the runs of a sweep, or all runs, have. The main metrics come first. */
export interface Keys {
  fields: string[];
  config: string[];
  varying: string[];
  metrics: string[];
  /** The metrics whose names suggest that lower is better. */
  costs: string[];
  search: Search | null;
}

export interface Named {
  /** SWEEP/INDEX, which is unique even where a sweep was copied. */
  name: string;
  id: string;
  sweep: string;
  index: number;
  status: Status;
  swept: string[];
  sweep_name: string;
}

export interface Row extends Named {
  tags: string[];
  cells: Cell[];
  /** For each cell, how many repeats it is the mean of. */
  repeats: number[];
  /** For each cell that is a setting, its value in full. */
  literals: (string | null)[];
}

export interface Listing {
  /** The command line of the sweep, if one was asked for. */
  command: string;
  given_name: string;
  total: number;
  columns: string[];
  /** The keys that it is sorted by. `notices` tells of those that no run has. */
  sort: string[];
  notices: string[];
  rows: Row[];
}

export interface Values {
  columns: string[];
  rows: Cell[][];
}

export interface Findings {
  importance: { metric: string; trials: number; shares: [string, number][] }[];
  /** The columns that a search goes by. */
  objectives: string[];
  /** The runs of the trials that no other beats in those. */
  front: string[];
  /** The trials of a sweep that averages over repeats. Any other sweep has none. */
  means: { runs: string[]; score: number | null; succeeded: boolean }[];
}

export interface Failure {
  reason: string;
  rank: number | null;
  log: string;
}

export interface Rank {
  rank: number;
  host: string;
  exit_code: number | null;
  signal: number | null;
}

export interface Attempt {
  started: number;
  ended: number | null;
  ranks: Rank[];
  failure: Failure | null;
}

export interface Run extends Named {
  launcher: string;
  dir: string;
  overrides: string[];
  tags: string[];
  note: string;
  commit: string;
  /** The command that repeats it. */
  repeat: string;
  world_size: number;
  started: number | null;
  ended: number | null;
  failure: Failure | null;
  /** Why it is queued, if that is known. */
  waiting: string;
  parent_id: string;
  family?: { parent: Named | null; children: Named[]; total: number };
  attempts: Attempt[];
  config: [string, string][];
  /** Each with its last value, and how many repeats that is the mean of. */
  metrics: [string, Cell, number][];
  notices: string[];
  /** The metrics that have had more than one value. */
  moving: string[];
}

/** A value that is not finite is null. A long curve is thinned so that its extremes stay. */
export interface Curve {
  /** A run's, or a group's. */
  name: string;
  /** The metric, as the run names it. */
  series?: string;
  /** How many series or runs it is the mean of. */
  repeats: number;
  /** The places along the x axis. The lists below have an entry for each. */
  steps: number[];
  values: (number | null)[];
  smoothed?: (number | null)[];
  deviations?: (number | null)[];
  counts?: number[];
  /** Where later attempts begin. */
  restarts?: number[];
}

export interface Curves {
  lines: Curve[];
  remarks: string[];
}

export interface Pictures {
  /** Paths with a # for the step. */
  all: string[];
  series: string;
  /** For each run, the steps and paths of that series. */
  runs: Record<string, [number, string][]>;
  whole: boolean;
}

export interface Text {
  /** Each with its number. */
  lines: [number, string][];
  /** How many lines come before and after these. */
  earlier: number;
  later: number;
  /** The file is too long to be read from its start. */
  cut: boolean;
  binary: boolean;
}

export interface Folder {
  entries: { name: string; kind: "file" | "folder" | "other"; size: number }[];
  total: number;
}
