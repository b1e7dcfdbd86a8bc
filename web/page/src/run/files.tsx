import { useState } from "preact/hooks";

import type { Folder } from "../api.ts";
import { useAnswer } from "../fetching.ts";
import { formatBytes } from "../format.ts";
import { link, usePlace } from "../place.ts";
import { Problem } from "../widgets.tsx";
import { Picture } from "./picture.tsx";
import { DownloadLink, TextFile } from "./text.tsx";

const entriesOnPage = 500;

export function Files({ run }: { run: string }) {
  const { folder, file } = usePlace();
  const parts = folder.split("/").filter((part) => part !== "");
  return (
    <>
      <div class="toolbar">
        <nav class="crumbs" aria-label="Path">
          <a href={link({ folder: "", file: "" })}>{run}</a>
          {parts.map((part, i) => (
            <a href={link({ folder: parts.slice(0, i + 1).join("/"), file: "" })}>{part}</a>
          ))}
          {file && <b>{file.split("/").at(-1)}</b>}
        </nav>
        {file && <DownloadLink run={run} path={file} />}
      </div>
      <div class="files">
        <Entries key={folder} run={run} />
        <div class="card viewer">
          {!file ? (
            <p class="nothing">Choose a file.</p>
          ) : /\.(png|jpe?g|gif|webp)$/i.test(file) ? (
            <Picture run={run} path={file} />
          ) : (
            <TextFile key={file} run={run} path={file} />
          )}
        </div>
      </div>
    </>
  );
}

function Entries({ run }: { run: string }) {
  const { folder, file } = usePlace();
  const [{ search, offset }, setWanted] = useState({ search: "", offset: 0 });
  const fields = { run, path: folder, search, offset, limit: entriesOnPage };
  const { data, error } = useAnswer<Folder>("folder", fields);
  const turn = (pages: number) => setWanted({ search, offset: offset + pages * entriesOnPage });
  const entry = ({ name, kind, size }: Folder["entries"][number]) => {
    const path = folder ? `${folder}/${name}` : name;
    if (kind === "folder") return <a href={link({ folder: path, file: "" })}>{name}/</a>;
    if (kind === "other") {
      return (
        <p class="faint" title="Only plain files inside the run's directory are served.">
          {name} <span>not served</span>
        </p>
      );
    }
    return (
      <a href={link({ file: path })} aria-current={path === file}>
        {name} <span class="faint">{formatBytes(size)}</span>
      </a>
    );
  };
  const total = data?.total ?? 0;
  return (
    <nav class="card entries" aria-label="Files">
      <Problem text={error} />
      {(search || total > 20) && (
        <input
          type="search"
          placeholder="Search"
          aria-label="Search the folder"
          onInput={({ currentTarget }) => setWanted({ search: currentTarget.value, offset: 0 })}
        />
      )}
      {(total > entriesOnPage || offset > 0) && (
        <div class="pager">
          <button aria-label="Previous files" disabled={offset === 0} onClick={() => turn(-1)}>
            ‹
          </button>
          {offset + 1} to {Math.min(offset + entriesOnPage, total)} of {total}
          <button
            aria-label="Next files"
            disabled={offset + entriesOnPage >= total}
            onClick={() => turn(1)}
          >
            ›
          </button>
        </div>
      )}
      {data?.entries.map(entry)}
      {data?.total === 0 && (
        <p class="faint">{search ? "No name has this." : "This folder is empty."}</p>
      )}
    </nav>
  );
}
