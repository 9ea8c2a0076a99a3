// The server words its advice for the terminal. Where the page can do the same, this says how.

/** @type {[RegExp, string][]} */
const ON_THE_PAGE = [
  [/run `neo skill grant ([\w-]+) --allow ([^`]+)`/g, "add `$2` under [its rights](#/neuros/$1)"],
  [/(?:run )?`neo skill grant ([\w-]+)`/g, "grant it [on its page](#/neuros/$1)"],
  [/run `neo skill (update|remove) ([\w-]+)`/g, "$1 it [on its page](#/neuros/$2)"],
  [/`neo skill show ([\w-]+)`/g, "[its page](#/neuros/$1)"],
  [/`neo ((?:undo|redo|log|answers|conversations)[^`]*)`/g, "`/$1`"],
  [/ To see the question and answer it, run .* on the server's machine\./g, ""],
  [/No model is set up\..*?start Neo again\./gs, "No model is set up. [Choose one](#/)."],
];

/** How Neo's own notices start. A reply's words are left as they are. */
export const NOTICE = /^(⚠|Waiting for a yes to |No model is set up\.)/;

/** @type {(markdown: string) => string} */
export const forThePage = (markdown) => ON_THE_PAGE.reduce((text, [advice, own]) => text.replace(advice, own), markdown);
