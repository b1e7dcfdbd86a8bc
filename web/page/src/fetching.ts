import { useLayoutEffect, useState } from "preact/hooks";

import { encode, type Fields } from "./place.ts";
import { store } from "./store.ts";

const token = new URLSearchParams(location.search).get("token") ?? "";

/** Why the server cannot be asked anything, or "". */
export const outage = store("");

export function address(what: string, fields: Fields = {}): string {
  return `api/${what}?${encode({ ...fields, token })}`;
}

/** The server's answer to a request that it could not meet. */
class Refusal extends Error {
  readonly isGone: boolean;

  constructor(message: string, status: number) {
    super(message);
    this.isGone = status === 404;
  }
}

export async function request(url: string, signal?: AbortSignal): Promise<Response> {
  const response = await fetch(url, { signal });
  outage.set(response.status === 401 ? await response.clone().text() : "");
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

/**
 * Runs `task` now, and then again and again while the page is visible, with pauses that leave the
 * server mostly idle. Returns the function that stops it.
 */
function poll(
  task: (signal: AbortSignal) => Promise<void>,
  onRefusal: (refusal: Refusal) => void,
): () => void {
  const controller = new AbortController();
  const { signal } = controller;
  let timer = 0;
  async function turn() {
    const start = performance.now();
    try {
      await task(signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Refusal) onRefusal(error);
      else outage.set("Cannot reach xrun ui. The page goes on trying.");
    }
    pause(Math.max(1500, 4 * (performance.now() - start)));
  }
  function pause(milliseconds: number) {
    if (signal.aborted) return;
    timer = window.setTimeout(() => (document.hidden ? pause(500) : void turn()), milliseconds);
  }
  void turn();
  return () => {
    controller.abort();
    clearTimeout(timer);
  };
}

export interface Answer<T> {
  /** The last good answer, which stays while the next is awaited, and after an error. */
  data?: T;
  error?: string;
  /** What was asked about is not there, or no longer. There is no `data` then. */
  isGone?: boolean;
  /** Whether `data` or `error` answers the fields that were last given. */
  current: boolean;
}

/** Keeps the answer to a request up to date. */
export function useAnswer<T>(what: string, fields?: Fields): Answer<T> {
  const url = address(what, fields);
  const [answer, setAnswer] = useState<Omit<Answer<T>, "current"> & { url?: string }>({});
  useLayoutEffect(() => {
    let known = "";
    return poll(
      async (signal) => {
        const text = await (await request(url, signal)).text();
        if (text !== known) setAnswer({ url, data: JSON.parse(text) as T });
        known = text;
      },
      ({ message, isGone }) => {
        known = "";
        setAnswer(({ data }) => ({ url, data: isGone ? undefined : data, error: message, isGone }));
      },
    );
  }, [url]);
  return { ...answer, current: answer.url === url };
}
