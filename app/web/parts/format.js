// Numbers and times as people read them. What does not exist is a dash.
const NOTHING = "–";

export function number(value, digits = 4) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  const whole =
    size >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  const extreme = size >= 1e15 || (size > 0 && size < 1e-4);
  const text = extreme
    ? value.toExponential(Math.min(digits, 15) - 1)
    : (value + 0).toLocaleString("en", whole);
  return text.replace(/^-/, "−");
}

/** Enough digits to tell two ends apart, however far from 0 they lie. */
export function digitsFor({ lower, upper }) {
  if (lower == null || upper == null || upper <= lower) return 4;
  const sharedDigits = Math.log10(Math.max(Math.abs(lower), Math.abs(upper)) / (upper - lower));
  return Math.min(Math.max(4, Math.ceil(sharedDigits) + 2), 15);
}

export function range(ends) {
  if (!ends) return NOTHING;
  const end = (value, unbounded) => (value == null ? unbounded : number(value, digitsFor(ends)));
  return `${end(ends.lower, "−∞")} to ${end(ends.upper, "∞")}`;
}

/** A share that was measured. */
export function percent(share) {
  return share == null ? NOTHING : `${(100 * share).toFixed(1)}%`;
}

export function percentRange(ends) {
  return ends ? `${percent(ends.lower)} to ${percent(ends.upper)}` : NOTHING;
}

/** A share that was asked for or proved. It is never rounded up. */
export function level(share) {
  return `${Math.floor(share * 1e6 + 1e-6) / 1e4}%`;
}

export function counted(count, noun, plural = `${noun}s`) {
  return `${number(count)} ${count === 1 ? noun : plural}`;
}

export function moment(text) {
  return new Date(text).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

export function words(code) {
  return code.replaceAll("_", " ");
}

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function shortened(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}
