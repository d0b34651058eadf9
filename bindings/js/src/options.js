// Checks the options' names and types. The module checks what they mean.
import { InputError, inQuotes } from "./errors.js";
import { isSource } from "./files.js";

/** @typedef {[wanted: string, accepts: (value: any) => boolean]} Rule */

/** @param {unknown} value */
const isText = (value) => typeof value === "string";
/** @param {any} value */
export const isCount = (value) => Number.isSafeInteger(value) && value >= 0;
/** @param {unknown} value */
export const isRecord = (value) => Object.prototype.toString.call(value) === "[object Object]";

/** @type {Rule} */
const text = ["a string", isText];
/** @type {Rule} */
const counts = [
  "an object of whole numbers, 0 or more",
  (value) => isRecord(value) && Object.values(value).every(isCount),
];

/** @type {Rule} */
const names = ["an array of names", (value) => Array.isArray(value) && value.every(isText)];

/** @type {Record<keyof import("./api").Options, Rule>} */
const rules = {
  device: text,
  precision: text,
  dims: counts,
  outputs: [
    "an array of one name or more",
    (value) => Array.isArray(value) && value.length > 0 && value.every(isText),
  ],
  memoryBudget: ["a whole number of bytes", isCount],
  timeout: ["a number of seconds", Number.isFinite],
  seed: ["a whole number, 0 or more", isCount],
  disabledPasses: names,
  overrides: names,
  derive: names,
  tuning: counts,
  limits: counts,
  trace: ["true or false", (value) => typeof value === "boolean"],
  externalData: [
    "an object of URLs or bytes, by location",
    (value) => isRecord(value) && Object.values(value).every(isSource),
  ],
  wasm: ["a URL or bytes", isSource],
  gpuDevice: ["a GPUDevice", (value) => typeof value.createComputePipelineAsync === "function"],
  onProgress: ["a function", (value) => typeof value === "function"],
  signal: ["an AbortSignal", (value) => value instanceof AbortSignal],
};

/**
 * Null and undefined stand for an option's default, and are left out.
 * @param {import("./api").Options} given
 * @returns {import("./api").Options}
 */
export function checkOptions(given) {
  if (!isRecord(given)) throw new InputError("the options must be an object");
  const entries = Object.entries(given).filter(([, value]) => value != null);
  for (const [name, value] of entries) {
    if (!Object.hasOwn(rules, name)) {
      const known = Object.keys(rules).join(", ");
      throw new InputError(`there is no option ${inQuotes(name)}; the options are ${known}`);
    }
    const [wanted, accepts] = rules[/** @type {keyof typeof rules} */ (name)];
    if (!accepts(value)) throw new InputError(`the option ${name} must be ${wanted}`);
  }
  if (given.gpuDevice && given.device !== "webgpu")
    throw new InputError('the option gpuDevice needs the device "webgpu"');
  return Object.fromEntries(entries);
}
