// node bundle.js FOLDER: writes FOLDER/page.cpp, the source of built_page(), and page.d, the files
// that it was made from. It takes esbuild and the page's libraries from FOLDER/node_modules, so
// that a build leaves the source tree alone.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { argv } from "node:process";

const folder = resolve(argv[2]);
const source = join(dirname(argv[1]), "src");
const modules = join(folder, "node_modules");
const esbuild = createRequire(join(folder, "package.json"))("esbuild");
const libraries = ["preact", "uplot"];

const { outputFiles, metafile } = await esbuild.build({
  entryPoints: [join(source, "main.tsx")],
  absWorkingDir: folder,
  alias: Object.fromEntries(libraries.map((name) => [name, name])), // found in absWorkingDir
  outdir: folder,
  bundle: true,
  minify: true,
  loader: { ".svg": "dataurl" },
  target: ["es2022", "chrome111", "firefox115", "safari16.4"],
  write: false,
  metafile: true,
});
const output = (suffix) => outputFiles.find((file) => file.path.endsWith(suffix)).text;
const licences = libraries.map((name) => readFileSync(join(modules, name, "LICENSE"), "utf8"));
const script = `${output(".js")}/*\n${licences.join("\n")}*/`;
const style = output(".css");
const icon = readFileSync(join(source, "icon.svg"), "base64");

const html = `<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>xrun</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:image/svg+xml;base64,${icon}">
<style>${style}</style></head><body><script>${script}</script></body></html>`;

const hash = (text) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
const policy = [
  "default-src 'none'",
  `script-src ${hash(script)}`,
  `style-src ${hash(style)}`,
  "connect-src 'self'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

const bytes = Buffer.from(html);
const lines = bytes
  .toString("hex")
  .replace(/../g, "\\x$&")
  .replace(/.{1,96}/g, '"$&"\n');
writeFileSync(
  join(folder, "page.cpp"),
  `#include "web/page.hpp"

#pragma GCC diagnostic ignored "-Woverlength-strings"
xrun::web::WebPage xrun::web::built_page() {
  return {{\n${lines}, ${bytes.length}}, "${policy}"};
}
`,
);

const escaped = (path) => resolve(folder, path).replace(/[ #]/g, "\\$&").replaceAll("$", "$$$$");
const inputs = Object.keys(metafile.inputs).map(escaped);
writeFileSync(join(folder, "page.d"), `${escaped("page.cpp")}: ${inputs.join(" ")}\n`);
