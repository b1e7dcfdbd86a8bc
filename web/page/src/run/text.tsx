import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Text } from "../api.ts";
import { address, useAnswer } from "../fetching.ts";
import { count } from "../format.ts";

const linesAtFirst = 1000;
const mostLines = 32_000;

interface FileProps {
  run: string;
  path: string;
}

export function DownloadLink({ run, path }: FileProps) {
  return (
    <a
      class="button download"
      href={address("file", { run, path })}
      download={path.split("/").at(-1)}
    >
      Download
    </a>
  );
}

/** A text file as it changes. With `follows` it stays at its end, until the user scrolls away. */
export function TextFile(props: FileProps & { attempt?: string; follows?: boolean }) {
  const { run, path, attempt = "", follows = false } = props;
  const start = { search: "", line: 0, count: linesAtFirst };
  const [wanted, setWanted] = useState(start);
  const { data, error, current } = useAnswer<Text>("text", { run, path, attempt, ...wanted });
  const box = useRef<HTMLPreElement>(null);
  // How far the view is from the end. It is kept when lines are added at the start.
  const fromEnd = useRef(follows ? 0 : undefined);
  const shownFor = useRef(wanted);
  useLayoutEffect(() => {
    const view = box.current;
    if (!view || !current) return;
    const [before, isNew] = [shownFor.current, shownFor.current !== wanted];
    shownFor.current = wanted;
    if (wanted.line !== before.line && wanted.line > 0) {
      view.querySelector("mark")?.scrollIntoView({ block: "center" });
    } else if (fromEnd.current === 0 || (isNew && fromEnd.current !== undefined)) {
      view.scrollTop = view.scrollHeight - view.clientHeight - fromEnd.current;
    }
  }, [data, current]);
  const showEarlier = () => {
    if (wanted.count < mostLines) setWanted({ ...wanted, count: 2 * wanted.count });
    else setWanted({ ...wanted, search: "", line: data?.lines[0]?.[0] ?? 0 });
  };
  const nothing = error ?? (data?.binary ? "This file is not text." : undefined);
  return (
    <div class="text">
      <header>
        <input
          type="search"
          placeholder="Search"
          aria-label="Search the text"
          value={wanted.search}
          onInput={({ currentTarget }) => setWanted({ ...start, search: currentTarget.value })}
        />
        {Boolean(data?.earlier) && <button onClick={showEarlier}>Show earlier</button>}
        {wanted.line > 0 && <button onClick={() => setWanted(start)}>Go to the end</button>}
        <span class="faint">
          {wanted.search &&
            current &&
            data &&
            `${count(data.lines.length, "line")} found${data.earlier ? " from the end; there may be more" : ""}. `}
          {data?.cut && "Only the last 64 MiB are read. Download the file for the rest."}
        </span>
      </header>
      {nothing !== undefined || data?.lines.length === 0 ? (
        <p class="nothing">
          {nothing ?? (wanted.search ? "No line has this." : "Nothing has been written here.")}
        </p>
      ) : (
        <pre
          ref={box}
          role="log"
          tabIndex={0}
          onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
            const distance = scrollHeight - scrollTop - clientHeight;
            fromEnd.current = distance < 8 ? 0 : distance;
          }}
        >
          {data && wanted.search && current
            ? data.lines.map(([line, text]) => (
                <button class="found" onClick={() => setWanted({ ...start, line })}>
                  <span class="faint">{line}</span> {text}
                </button>
              ))
            : data && <Lines lines={data.lines} marked={wanted.line} />}
        </pre>
      )}
    </div>
  );
}

function Lines({ lines, marked }: { lines: Text["lines"]; marked: number }) {
  const part = (keep: (line: number) => boolean) =>
    lines.map(([line, text]) => (keep(line) ? `${text}\n` : "")).join("");
  return (
    <>
      {part((line) => line < marked)}
      {marked > 0 && <mark>{part((line) => line === marked)}</mark>}
      {part((line) => line > marked)}
    </>
  );
}
