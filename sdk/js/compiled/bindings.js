// What the users of generated bindings share.

/** @param {string} kind @param {string} message */
export const failure = (kind, message) => Object.assign(new Error(message), { kind });

/** A call may hold only so many handles, and the collector would free them too late. @param {any[]} resources */
export function release(...resources) {
  for (const resource of resources) resource[Symbol.dispose ?? Symbol.for("dispose")]();
}

/** The bindings throw a WIT `err` as the `payload` of an error. @param {unknown} error @returns {any} */
export const payloadOf = (error) => /** @type {any} */ (error)?.payload;
