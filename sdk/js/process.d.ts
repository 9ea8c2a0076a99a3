/** Each secret under `secrets` has a placeholder here, which Neo swaps for its value in request headers. */
declare const process: { env: Record<string, string | undefined> };
