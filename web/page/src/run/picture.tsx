import { address, useAnswer } from "../fetching.ts";

/** It is loaded again when its file changes. */
export function Picture({ run, path }: { run: string; path: string }) {
  const { data: version, error, current } = useAnswer<string>("version", { run, path });
  if (error) return <p class="nothing">{error}</p>;
  return (
    <img src={address("file", { run, path, version: current ? (version ?? "") : "" })} alt={path} />
  );
}
