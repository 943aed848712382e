/** The page's side of the API: where it is, what it reads and what it does. */
import { createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { messageOf } from "../../../core/text.ts";
import type { Ending } from "../../job.ts";
import type { Pulse } from "../desk.ts";
import type { Views } from "../views.ts";

const RETRY_MS = 1000;
const BREATH_MS = 400;

type Query = Record<string, string | undefined>;
export type Place = { view?: string; project?: string; milestone?: string; unit?: string; token?: string };

const encoded = (query: Query): string =>
  new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => Boolean(entry[1]))).toString();
const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** It is kept in the address, so that reloading and going back work. */
export const here = (): Place => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
export const linkTo = (change: Place): string => `#${encoded({ ...here(), ...change })}`;
export const go = (change: Place): void => location.assign(linkTo(change));

export async function api<Reply>(path: string, query: Query = {}, body?: object, signal?: AbortSignal): Promise<Reply> {
  const { project, milestone, token = localStorage.getItem("session") } = here();
  const response = await fetch(`/api/${path}?${encoded({ project, milestone, ...query })}`, {
    ...(body && { method: "POST", body: JSON.stringify(body) }),
    headers: { authorization: `Bearer ${token}` },
    signal,
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Trades the link's token for a session. With a used one, the session that this browser has still holds. */
export async function signIn(): Promise<void> {
  if (!here().token) return;
  const reply = await api<{ session: string }>("session", {}, {}).catch(() => undefined);
  if (reply) localStorage.setItem("session", reply.session);
  history.replaceState(null, "", linkTo({ token: undefined }));
}

export function usePulse(): { pulse?: Pulse; trouble?: string } {
  const [state, setState] = useState<{ pulse?: Pulse; trouble?: string }>({});
  useEffect(() => {
    const over = new AbortController();
    const listen = async (): Promise<void> => {
      for (let known: string | undefined; !over.signal.aborted; await pause(known ? BREATH_MS : RETRY_MS)) {
        try {
          const pulse: Pulse = await api("pulse", { known }, undefined, over.signal);
          known = pulse.stamp;
          setState({ pulse });
        } catch (error) {
          known = undefined;
          const trouble = error instanceof TypeError ? "The connection is lost. Trying again…" : messageOf(error);
          setState(({ pulse }) => ({ pulse, trouble }));
        }
      }
    };
    void listen();
    return () => over.abort();
  }, []);
  return state;
}

export const Live = createContext<{
  pulse?: Pulse;
  tell(ending: Ending): void;
  /** Runs a command of the table and shows what it says. True where it went well. */
  run(command: string, ...words: string[]): Promise<boolean>;
}>(undefined as never);

/** Read again at each pulse, one request at a time. */
export function useView<Name extends keyof Views>(name: Name, query: Query = {}): Views[Name] | null | undefined {
  const { pulse, tell } = useContext(Live);
  const [data, setData] = useState<Views[Name] | null>();
  const reading = useRef({ isBusy: false, wanted: undefined as Query | undefined, failure: "" }).current;
  const read = async (): Promise<void> => {
    for (reading.isBusy = true; reading.wanted; ) {
      const { wanted } = reading;
      reading.wanted = undefined;
      await api<Views[Name]>(`view/${name}`, wanted).then(setData, (error) => {
        if (!(error instanceof TypeError) && reading.failure !== error.message)
          tell({ exitCode: 1, text: error.message });
        reading.failure = error.message;
      });
    }
    reading.isBusy = false;
  };
  useEffect(() => {
    reading.wanted = query;
    if (pulse && !reading.isBusy) void read();
  }, [pulse, encoded(query), here().milestone]);
  return data;
}
