import { execFileSync } from "node:child_process";

import { chromium } from "playwright-core";

/** The Chromium on PATH, or the one that $CHROMIUM names, kept off the network. */
export function launchChromium() {
  const program = process.env.CHROMIUM ?? "chromium";
  return chromium.launch({
    executablePath: execFileSync("sh", ["-c", 'command -v "$0"', program]).toString().trim(),
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ],
  });
}
