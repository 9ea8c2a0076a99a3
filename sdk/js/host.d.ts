// What `neo.js` stands on. The script engine and `compiled/host.js` each provide it.

import type { Answer, CommandOutput, Message } from "neo";

export interface Host {
  prompt(): string | undefined;

  readFile(path: string): Uint8Array;
  writeFile(path: string, content: string | Uint8Array, append: boolean): void;
  listFolder(path: string): string[];
  stat(path: string): { isFolder: boolean; size: number } | undefined;
  makeFolder(path: string): void;
  removeFile(path: string): void;
  removeFolder(path: string): void;
  rename(from: string, to: string): void;

  ask(
    request: {
      messages: Message[];
      tools: { name: string; description: string; parameters: string }[];
      schema?: string;
    },
    onText: (text: string) => void,
  ): Answer;

  storeGet(key: string): string | undefined;
  storeSet(key: string, json: string): void;
  storeDelete(key: string): void;
  storeKeys(prefix: string): string[];

  history(limit: number): { sender: "user" | "assistant"; text: string }[];
  goal(): string;
  results(): string;
  catalogue(): string;
  getVariable(name: string): string | undefined;
  setVariable(name: string, json: string | undefined): void;
  streamReply(text: string): void;

  runCommand(argv: string[], stdin: string | Uint8Array, timeoutMs: number | undefined): CommandOutput;
}

declare const host: Host;
export default host;

/** What `fetch.js` stands on. */
export interface Transport {
  startRequest(
    method: string,
    url: string,
    headers: string[][],
    body: Uint8Array,
    callback: (error: Error | undefined, head: { status: number; headers: any }, body: any) => void,
  ): number;
  cancel(id: number): void;
}

export interface Process {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
}

/** What the files in `engine/web` and `engine/node` stand on. */
export interface Platform extends Transport {
  startTimer(milliseconds: number, callback: () => void): number;
  /** Whether a timer keeps a process from ending. */
  setReferenced(id: number, isReferenced: boolean): void;
  dateConstructor(): DateConstructor;
  /** Throws unless the locale is US English, and each option is known. */
  checkLocale(locale: unknown, options: string[], known: string[]): void;
  randomBytes(count: number): Uint8Array;
  digest(algorithm: string, content: string | Uint8Array): Uint8Array | undefined;

  /** A neuro has no `argv`. */
  describeProcess(): Process;
  runProcess(process: Process, stdin: string | Uint8Array): { status: number; stdout: Uint8Array; stderr: Uint8Array };
  exit(status: number): never;

  encode(text: string): Uint8Array;
  encodingOf(label: string): string | undefined;
  decode(bytes: Uint8Array, encoding: string, fatal: boolean): string | undefined;
  decodeLatin1(bytes: Uint8Array): string;

  parseUrl(url: string, base: string | undefined): Record<string, string> | undefined;
  changeUrl(url: string, part: string, value: string): Record<string, string>;
  parseQuery(query: string): string[][];
  writeQuery(pairs: string[][]): string;
}
