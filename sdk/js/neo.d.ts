// The `neo` module. Every function returns when its work is done, so `await` is allowed but not needed.

export type FailureKind = "invalid-input" | "denied" | "quota" | "timeout" | "unsupported" | "failed";

/** Throw this to fail with a kind. The errors that Neo throws have a `kind` too. */
export class Failure extends Error {
  constructor(message: string, kind?: FailureKind);
  kind: FailureKind;
}

/** The text of the neuro's `prompt.txt`, if it has one. */
export function prompt(): string | undefined;

/** Like `JSON`, but a whole number above 2⁵³ is a `BigInt`, and keeps its digits. */
export const json: {
  parse(text: string): any;
  stringify(value: unknown): string;
};

/** The workspace, as far as `read` and `write` allow. It is `/`, and also the current folder. */
export const files: {
  /** As UTF-8, without a byte order mark. Throws if it is not UTF-8. */
  read(path: string): string;
  readBytes(path: string): Uint8Array;
  /** Also makes the folders above it. */
  write(path: string, content: string | Uint8Array): void;
  append(path: string, content: string | Uint8Array): void;
  /** The names in a folder, sorted. */
  list(folder?: string): string[];
  /** `undefined` if nothing is there. */
  stat(path: string): { isFolder: boolean; size: number } | undefined;
  exists(path: string): boolean;
  /** Also makes the folders above it. */
  makeFolder(path: string): void;
  /** A file, or an empty folder. */
  remove(path: string): void;
  rename(from: string, to: string): void;
};

export interface Message {
  role: "system" | "user" | "assistant";
  text: string;
}

export interface Question {
  messages: Message[];
  /** Each one's `parameters` is a JSON Schema. */
  tools?: { name: string; description: string; parameters: object }[];
  /** A JSON Schema that the answer's text should follow. Check the answer all the same. */
  schema?: object;
  /** Gets each piece of text as it arrives. */
  onText?: (text: string) => void;
}

export interface Answer {
  text: string;
  /** `arguments` is as the model wrote it, so perhaps not JSON. */
  toolCalls: { name: string; arguments: string }[];
}

/** The model that the person chose. Needs `model = true`. */
export const model: {
  ask(question: string, options?: { system?: string; schema?: object }): string;
  send(question: Question): Answer;
};

/** The neuro's own JSON values, kept between calls. Needs `store = true`. */
export const store: {
  get(key: string): any;
  set(key: string, value: unknown): void;
  delete(key: string): void;
  keys(prefix?: string): string[];
};

/** Needs `conversation = true`. */
export const conversation: {
  /** The last messages of earlier turns, oldest first. 50 by default. */
  history(limit?: number): Message[];
  /** The message that began this turn. */
  goal(): string;
  /** The nodes that have ended in this turn. */
  results(): { id: string; neuro: string; params: any; out?: any; error?: string; message?: string; untrusted?: true }[];
  /** The neuros that the profile offers. */
  catalogue(): { name: string; description: string; inputs: object; outputs: object | null; untrusted?: true; signed?: boolean }[];
  variable(name: string): any;
  /** `undefined` clears it. */
  setVariable(name: string, value: unknown): void;
  /** Shows the next part of the reply at once. Return the whole reply as well. */
  streamReply(text: string): void;
};

export interface CommandOutput {
  /** `null` if a signal ended it. */
  exitCode: number | null;
  stdout: string;
  stderr: string;
  truncated: boolean;
}

/** Programs on the host. Needs a matching prefix under `commands`. */
export const commands: {
  /** No shell reads `argv`. An exit code other than 0 is not an error. */
  run(argv: string[], options?: { stdin?: string | Uint8Array; timeoutMs?: number }): CommandOutput;
};
