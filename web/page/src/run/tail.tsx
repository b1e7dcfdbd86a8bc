import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

import { address, poll, request } from "../fetching.ts";
import { asShown } from "../format.ts";

const mostBytes = 256 * 1024;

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

/** The end of a text file, as it grows. */
function useTail({ run, path }: FileProps) {
  const [tail, setTail] = useState<{ text?: string; cut?: boolean; error?: string }>({});
  useLayoutEffect(() => {
    let known = { text: "", end: 0, cut: false };
    let decoder = new TextDecoder();
    return poll(
      async (signal) => {
        const url = address("tail", { run, path, from: known.end, limit: mostBytes });
        const response = await request(url, signal);
        const start = Number(response.headers.get("X-Offset"));
        const bytes = await response.arrayBuffer();
        if (start !== known.end) {
          known = { text: "", end: start, cut: start > 0 };
          decoder = new TextDecoder();
        }
        const text = known.text + decoder.decode(bytes, { stream: true });
        known = {
          text: text.slice(-4 * mostBytes),
          end: start + bytes.byteLength,
          cut: known.cut || text.length > 4 * mostBytes,
        };
        setTail(known);
      },
      (error) => setTail({ error }),
    );
  }, [run, path]);
  return tail;
}

/** With `follows` it stays scrolled to the end, until the user scrolls away from there. */
export function Tail(props: FileProps & { follows?: boolean }) {
  const { text, cut, error } = useTail(props);
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(props.follows ?? false);
  const isBinary = !props.follows && text?.includes("\0");
  const shown = useMemo(() => (text && !isBinary ? asShown(text) : ""), [text]);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  }, [shown]);
  if (error) return <p class="nothing">{error}</p>;
  if (isBinary) return <p class="nothing">This file is not text.</p>;
  if (text === undefined) return null;
  if (text === "") return <p class="nothing">Nothing has been written here.</p>;
  return (
    <pre
      ref={box}
      role="log"
      tabIndex={0}
      onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
        isAtEnd.current = scrollHeight - scrollTop - clientHeight < 8;
      }}
    >
      {cut && (
        <span class="faint">{"This is only the end. Download the file for the rest.\n…"}</span>
      )}
      {shown}
    </pre>
  );
}
