import type { Folder } from "../api.ts";
import { address, useAnswer } from "../fetching.ts";
import { formatBytes } from "../format.ts";
import { link, usePlace } from "../place.ts";
import { Problem } from "../widgets.tsx";
import { DownloadLink, Tail } from "./tail.tsx";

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
            <img src={address("file", { run, path: file })} alt={file} />
          ) : (
            <Tail key={file} run={run} path={file} />
          )}
        </div>
      </div>
    </>
  );
}

function Entries({ run }: { run: string }) {
  const { folder, file } = usePlace();
  const { data, error } = useAnswer<Folder>("folder", { run, path: folder });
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
  const hidden = data ? data.total - data.entries.length : 0;
  return (
    <nav class="card entries" aria-label="Files">
      <Problem text={error} />
      {data?.entries.map(entry)}
      {data?.total === 0 && <p class="faint">This folder is empty.</p>}
      {hidden > 0 && <p class="faint">and {hidden.toLocaleString("en")} more</p>}
    </nav>
  );
}
