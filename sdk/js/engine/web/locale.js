// QuickJS ignores a locale and its options. These know US English, and refuse the rest.

/** @type {Record<string, string>} */
const SYMBOLS = { USD: "$", EUR: "€", GBP: "£", JPY: "¥", INR: "₹" };
const NUMBER_OPTIONS = ["style", "currency", "minimumFractionDigits", "maximumFractionDigits", "useGrouping"];

/** @param {string} a @param {string} b */
const order = (a, b) => Number(a > b) - Number(a < b);

/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  return {
    /** @this {number} @param {unknown} locale @param {Record<string, any>} options */
    toLocaleString(locale, options = {}) {
      const { style = "decimal", currency = "", useGrouping = true } = options;
      const usual = { decimal: [0, 3], percent: [0, 0], currency: currency === "JPY" ? [0, 0] : [2, 2] }[String(style)];
      platform.checkLocale(locale, [...Object.keys(options), ...(usual ? [] : [`style: ${style}`])], NUMBER_OPTIONS);
      const number = Number(this) * (style === "percent" ? 100 : 1);
      if (!usual || !(Math.abs(number) < 1e21)) return String(number).replace("Infinity", "∞");

      const most = options.maximumFractionDigits ?? Math.max(usual[1], options.minimumFractionDigits ?? 0);
      const fewest = options.minimumFractionDigits ?? Math.min(usual[0], most);
      const [whole, digits = ""] = Math.abs(number).toFixed(most).split(".");
      const fraction = digits.replace(/0+$/, "").padEnd(fewest, "0");
      const text = (useGrouping ? whole.replace(/\B(?=(\d{3})+$)/g, ",") : whole) + (fraction && `.${fraction}`);
      const symbol = style === "currency" ? (SYMBOLS[currency] ?? `${currency}\u00a0`) : "";
      return `${number < 0 ? "-" : ""}${symbol}${text}${style === "percent" ? "%" : ""}`;
    },

    /** @this {string} @param {unknown} other @param {unknown} locale @param {Record<string, any>} options */
    localeCompare(other, locale, options = {}) {
      platform.checkLocale(locale, Object.keys(options), ["numeric", "sensitivity"]);
      const { numeric, sensitivity = "variant" } = options;
      const [a, b] = [this, other].map((value) => {
        const text = String(value).normalize("NFD");
        return numeric ? text.replace(/\d+/g, (digits) => digits.padStart(24, "0")) : text;
      });
      const bare = (/** @type {string} */ text) => text.replace(/[\u0300-\u036f]/g, "");
      const byAccent = /accent|variant/.test(sensitivity) ? order(a.toLowerCase(), b.toLowerCase()) : 0;
      const byCase = /case|variant/.test(sensitivity) ? order(bare(b), bare(a)) : 0;
      return order(bare(a).toLowerCase(), bare(b).toLowerCase()) || byAccent || byCase;
    },
  };
}
