import type { Pictures as Answer, Run } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { describe } from "../format.ts";
import { adjust, go, linkToRun, usePlace } from "../place.ts";
import { Picture } from "../run/picture.tsx";
import { Empty, Problem, Remarks, Select } from "../widgets.tsx";

/** One series of pictures that jobs save by step, with the runs side by side. */
export function Pictures({ runs }: { runs: string[] }) {
  const place = usePlace();
  const { data, error } = useAnswer<Answer>("pictures", { run: runs, series: place.series });
  const details = useAnswer<Run[]>("details", { run: runs }).data ?? [];
  if (!data) return <Problem text={error} />;
  if (data.all.length === 0) {
    return (
      <Empty title="No images">
        <p>
          A program saves them in <code>$XRUN_OUTPUT_DIR</code>, under names such as{" "}
          <code>samples/step100.png</code>.
        </p>
      </Empty>
    );
  }
  const all = Object.values(data.runs).flatMap((album) => album.map(([step]) => step));
  const steps = [...new Set(all)].sort((a, b) => a - b);
  const wanted = place.step ? Number(place.step) : Infinity;
  const position = Math.max(
    steps.findLastIndex((each) => each <= wanted),
    0,
  );
  const step = steps[position] ?? 0;
  return (
    <>
      <div class="toolbar">
        <Select
          label="Series"
          value={data.series}
          options={data.all}
          onChange={(series) => go({ series, step: "" })}
        />
        <label class="control">
          Step
          <input
            type="range"
            max={steps.length - 1}
            value={position}
            // At its end it follows new images.
            onInput={({ currentTarget: { value } }) =>
              adjust({ step: +value === steps.length - 1 ? "" : String(steps[+value]) })
            }
          />
          <span class="reading">{step}</span>
        </label>
      </div>
      <Problem text={error} />
      <Remarks lines={data.whole ? [] : ["Only the first 100,000 files of a run were searched."]} />
      <div class="pictures">
        {details.map((run) => {
          const [own, path] = data.runs[run.name]?.findLast(([each]) => each <= step) ?? [];
          return (
            <figure key={run.name} class="card">
              <figcaption>
                <a href={linkToRun(run.name)}>{describe(run, details)}</a>
                <small>{path && `step ${own ?? ""}`}</small>
              </figcaption>
              <div class="viewer">
                {path ? <Picture run={run.name} path={path} /> : <p class="nothing">None yet</p>}
              </div>
            </figure>
          );
        })}
      </div>
    </>
  );
}
