// QuickJS's `Date` misreads some common forms, such as `2024-01-15 10:30-05:00`, and ignores a locale's options.

const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAYS = "Sunday Monday Tuesday Wednesday Thursday Friday Saturday".split(" ");
const TIME = String.raw`(?:[T, ]+(\d\d?):(\d\d)(?::(\d\d)(?:\.(\d+))?)? ?([ap]m)?)? ?(?:Z|GMT|UTC)?([+-]\d\d:?\d\d)?$`;
const STANDARD = /^([+-]\d\d)?\d{4}(-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?(T([01]\d|2[0-4]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d:[0-5]\d)?)?$/;
const DATE_PARTS = ["weekday", "year", "month", "day"];
const TIME_PARTS = ["hour", "minute", "second"];

/** @param {unknown} number */
const two = (number) => String(number).padStart(2, "0");

/** In place of a North American zone, and without a zone's name in brackets. @param {string} text */
function withAnOffset(text) {
  /** @param {string} _ @param {string} zone @param {string} season */
  const offset = (_, zone, season) => `-0${5 + "ECMP".indexOf(zone) - Number(season === "D")}00`;
  return text.replace(/\([^()]*\)\s*$/, "").trim().replace(/\b([ECMP])([SD])T$/, offset);
}

/** The standard form of the other common ones. @param {string} text */
function standard(text) {
  const [, day = "", ...time] = new RegExp(`^(?:[a-z]{3}[a-z]*, |(?:mon|tue|wed|thu|fri|sat|sun) )?(.*?)${TIME}`, "i").exec(withAnOffset(text)) ?? [];
  const [hour = 0, minute = 0, second = 0, fraction = "", half, zone = "Z"] = time;
  const named = MONTHS.findIndex((name) => new RegExp(`\\b${name.slice(0, 3)}`, "i").test(day)) + 1;
  const numbers = day.match(/\d+/g) ?? [];
  const isYearFirst = numbers[0]?.length === 4;
  // With the year last, the month comes first, as in Node.
  const [year, month, date] = named ? [numbers[1], named, numbers[0]] : isYearFirst ? numbers : [numbers[2], ...numbers];
  if (numbers.length !== (named ? 2 : 3) || !/^([a-z]*[\d ,./-]+|\d+ [a-z]+,? \d+)$/i.test(day)) return "";
  const hours = half ? (Number(hour) % 12) + (/p/i.test(half) ? 12 : 0) : hour;
  const clock = `${two(hours)}:${two(minute)}:${two(second)}.${fraction.padEnd(3, "0").slice(0, 3)}`;
  return `${year}-${two(month)}-${two(date)}T${clock}${zone.replace(/(\d\d):?/, "$1:")}`;
}

/** @param {Date} date @param {Record<string, any>} options */
function inEnglish(date, { weekday, year, month, day, hour, minute, second, hour12 = true }) {
  /** @param {string} style @param {number} number */
  const digits = (style, number) => style && (style === "2-digit" ? two(number % 100) : String(number));
  /** @param {string} style @param {string} name */
  const word = (style, name) => style && name.slice(0, { short: 3, narrow: 1 }[style]);
  /** @param {string} between @param {unknown[]} parts */
  const join = (between, ...parts) => parts.filter(Boolean).join(between);

  const [y, d] = [digits(year, date.getFullYear()), digits(day, date.getDate())];
  const calendar = ["long", "short", "narrow"].includes(month)
    ? join(d ? ", " : " ", join(" ", word(month, MONTHS[date.getMonth()]), d), y)
    : join("/", digits(month, date.getMonth() + 1), d, y);
  const hours = hour12 ? digits(hour, date.getHours() % 12 || 12) : hour && two(date.getHours());
  const clock = join(":", hours, minute && two(date.getMinutes()), second && two(date.getSeconds()));
  const time = join(" ", clock, hour && hour12 && (date.getHours() < 12 ? "AM" : "PM"));
  return join(month === "long" ? " at " : ", ", join(", ", word(weekday, DAYS[date.getDay()]), calendar), time);
}

/** @param {import("neo:host").Platform} platform */
export default function (platform) {
  const Own = platform.dateConstructor();
  const parseStandard = Own.parse;
  Own.parse = (value) => {
    const text = STANDARD.test(value) ? value : standard(String(value));
    return STANDARD.test(text) ? parseStandard(text) : NaN;
  };

  /** @param {string[]} parts Those that it shows if it is asked for none of them. */
  function localiser(parts) {
    /** @this {Date} @param {unknown} locale @param {Record<string, any>} options */
    return function (locale, { timeZone = "UTC", ...options } = {}) {
      if (timeZone !== "UTC") throw new RangeError("the only time zone here is UTC");
      platform.checkLocale(locale, Object.keys(options), [...DATE_PARTS, ...TIME_PARTS, "hour12"]);
      const unasked = parts.some((part) => options[part]) ? [] : parts.filter((part) => part !== "weekday");
      const shown = { ...Object.fromEntries(unasked.map((part) => [part, "numeric"])), ...options };
      return Number.isNaN(this.getTime()) ? "Invalid Date" : inEnglish(this, shown);
    };
  }

  const Date = new Proxy(Own, {
    construct: (_, values, target) =>
      Reflect.construct(Own, values.length === 1 && typeof values[0] === "string" ? [Own.parse(values[0])] : values, target),
  });
  Own.prototype.constructor = Date;
  return {
    Date,
    toLocaleString: localiser([...DATE_PARTS, ...TIME_PARTS]),
    toLocaleDateString: localiser(DATE_PARTS),
    toLocaleTimeString: localiser(TIME_PARTS),
  };
}
