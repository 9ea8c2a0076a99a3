// The modules that the engine has in Rust.

declare module "neo:platform" {
  const platform: import("neo:host").Platform;
  export = platform;
}

declare module "neo:capabilities" {
  type OnFiles = "readFile" | "writeFile" | "listFolder" | "stat" | "makeFolder" | "removeFile" | "removeFolder" | "rename";
  const capabilities: Omit<import("neo:host").Host, OnFiles>;
  export = capabilities;
}

/** Each throws an `Error` with Node's `code` and Neo's `kind`. */
declare module "neo:files" {
  export type FileType = "file" | "folder" | "link";
  export type Found = { type: FileType; size: number; modifiedMs: number };

  export function readFile(path: string): Uint8Array;
  export function open(path: string, flags: string): number;
  export function close(descriptor: number): void;
  export function size(descriptor: number): number;
  export function truncate(descriptor: number, length: number): void;
  export function readAt(descriptor: number, length: number, position: number): Uint8Array;
  export function writeAt(descriptor: number, content: string | Uint8Array, position: number): number;

  export function readStdin(length: number): Uint8Array;
  export function writeStdout(content: string | Uint8Array): void;
  export function writeStderr(content: string | Uint8Array): void;
  export function stdinIsATerminal(): boolean;

  export function stat(path: string): Found;
  export function lstat(path: string): Found;
  export function permissions(path: string): number;
  export function setPermissions(path: string, permissions: number): void;
  export function list(path: string): { name: string; type: FileType }[];
  export function makeFolder(path: string): void;
  export function removeFile(path: string): void;
  export function removeFolder(path: string): void;
  export function rename(from: string, to: string): void;
  export function realPath(path: string): string;
  export function readLink(path: string): string;
  export function currentFolder(): string;
  export function changeFolder(path: string): void;
}

declare module "neo:loader" {
  export function createRequire(importer: string): NodeJS.Require;
  /** Gives a promise for an ES module. */
  export function runFile(path: string): Promise<unknown> | undefined;
  export function runModule(path: string, source: string): Promise<unknown>;
}
