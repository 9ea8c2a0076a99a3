// Modules that exist only during a build: bindings, the neuro's own code, and Neo's pinned toolchain.

declare module "neo:skill/*";
declare module "wasi:*";
declare module "neo:main";
declare module "@bytecodealliance/componentize-js" {
  export function componentize(options: object): Promise<{ component: Uint8Array }>;
}
