// Checks the caller's tensors, and copies tensors into and out of the module's memory.
import { InputError, asTenonError, inQuotes } from "./errors.js";
import { isCount, isRecord } from "./options.js";

/** @typedef {import("./api").DType} DType */
/** @typedef {import("./api").TensorInfo} TensorInfo */
/** @typedef {import("./instance.js").Instance} Instance */
/** @typedef {{dtype: DType, shape: readonly number[], data: ArrayBufferView}} Tensor */

const maxRank = 12;

/**
 * ONNX's number for each type, and its array. An array's own type is the first that has it.
 * @type {[dtype: DType, code: number, array: {new (length: number): ArrayBufferView, name: string}][]}
 */
const types = [
  ["float32", 1, Float32Array],
  ["uint8", 2, Uint8Array],
  ["int8", 3, Int8Array],
  ["uint16", 4, Uint16Array],
  ["int16", 5, Int16Array],
  ["int32", 6, Int32Array],
  ["int64", 7, BigInt64Array],
  ["bool", 9, Uint8Array],
  ["float16", 10, Uint16Array],
  ["float64", 11, Float64Array],
  ["uint32", 12, Uint32Array],
  ["uint64", 13, BigUint64Array],
  ["bfloat16", 16, Uint16Array],
];
const codes = new Map(types.map(([dtype, code]) => [dtype, code]));
const typesByCode = new Map(types.map(([dtype, code, array]) => [code, { dtype, array }]));

/** The dtypes that each typed array can hold. By name, as `instanceof` fails across frames. */
const typesHeld = new Map(
  types.map(([, , { name }]) => [
    name,
    types.filter((row) => row[2].name === name).map(([dtype]) => dtype),
  ]),
)
  .set("Uint8ClampedArray", ["uint8"])
  .set("Float16Array", ["float16"]);

/** @param {readonly number[]} shape */
const elementCount = (shape) => shape.reduce((count, size) => count * size, 1);

/** @param {ArrayBufferView} data */
const bytesOf = (data) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** @param {Tensor} tensor */
const describe = ({ dtype, shape }) => `${dtype}[${shape.join(", ")}]`;

/**
 * @param {any} given
 * @param {TensorInfo} declared
 * @param {(problem: string) => Error} refusal
 * @returns {Tensor}
 */
function checkTensor(given, declared, refusal) {
  const { data, shape, dtype } = given ?? {};
  const array = data?.[Symbol.toStringTag];
  const held = ArrayBuffer.isView(data) && typesHeld.get(array);
  if (!held) throw refusal("must be {data, shape}, with a typed array as its data");
  if (!Array.isArray(shape) || shape.length > maxRank || !shape.every(isCount))
    throw refusal(`needs a shape: an array of up to ${maxRank} whole numbers`);
  const [length, needed] = [given.data.length, elementCount(shape)];
  if (length !== needed)
    throw refusal(`has ${length} elements, but its shape [${shape.join(", ")}] needs ${needed}`);
  if (dtype != null && !held.includes(dtype))
    throw refusal(`has the dtype ${inQuotes(dtype)}, but a ${array} holds ${held.join(" or ")}`);
  return {
    data,
    shape: [...shape],
    dtype: dtype ?? held.find((one) => one === declared.dtype) ?? held[0],
  };
}

/** A model's inputs or its outputs, as one Context sees them. */
export class Ports {
  /** @type {Set<string>} The names that are fed back, and so may be left out. */
  bound = new Set();

  /**
   * @param {string} model
   * @param {"input" | "output"} role
   * @param {readonly TensorInfo[]} declared
   * @param {readonly TensorInfo[]} optional
   */
  constructor(model, role, declared, optional = []) {
    this.model = model;
    this.role = role;
    this.declared = declared;
    this.optional = optional;
  }

  /**
   * The tensors in the model's order, with null for a bound or optional one that is left out.
   * @param {import("./api").GivenTensors} given
   */
  take(given) {
    const { model, role, declared } = this;
    const listed = () => declared.map(({ name }) => inQuotes(name)).join(", ");
    if (!isRecord(given))
      throw new InputError(
        `${model}: the ${role}s must be an object of tensors by name: ${listed()}`,
      );
    let ports = declared;
    for (const key of Object.keys(given)) {
      if (declared.some(({ name }) => name === key)) continue;
      ports = [...declared, ...this.optional];
      if (this.optional.some(({ name }) => name === key)) continue;
      throw new InputError(
        `${model}: the model has no ${role} ${inQuotes(key)}; its ${role}s are ${listed()}`,
      );
    }
    return ports.map((info, i) => {
      /** @param {string} problem */
      const refusal = (problem) =>
        new InputError(`${model}: ${role} ${inQuotes(info.name)} ${problem}`);
      if (Object.hasOwn(given, info.name)) return checkTensor(given[info.name], info, refusal);
      if (i >= declared.length || this.bound.has(info.name)) return null;
      throw refusal("is missing");
    });
  }

  /**
   * Copies the results out by name: into `targets` if all of those fit, or else into new arrays.
   * @param {Result[]} results
   * @param {(Tensor | null)[] | undefined} targets
   */
  deliver(results, targets) {
    const wanted = this.declared
      .map((info, i) => ({ ...info, result: results[i], target: targets?.[i] }))
      .filter(({ name }) => !this.bound.has(name));
    for (const { name, result, target } of wanted) {
      if (!target || result.fits(target)) continue;
      const buffer = `${this.model}: the buffer for output ${inQuotes(name)}`;
      throw new InputError(
        `${buffer} is ${describe(target)}, but the result is ${describe(result)}`,
      );
    }
    return Object.fromEntries(
      wanted.map(({ name, dtype, classes = [], result, target }) => [
        name,
        dtype === "string" && !target
          ? result.strings(classes)
          : result.copy(this.model, target?.data),
      ]),
    );
  }
}

/**
 * Copies an input of a queued call, since the caller may refill its array before the call runs.
 * @param {string} model
 * @param {Tensor | null} tensor
 */
export function snapshot(model, tensor) {
  try {
    return tensor && { ...tensor, data: bytesOf(tensor.data).slice() };
  } catch (error) {
    throw asTenonError(`${model}: out of memory`, error);
  }
}

/**
 * @param {Instance} instance
 * @param {(Tensor | null)[]} tensors
 */
export function writeInputs(instance, tensors) {
  const sizes = instance.call("countInputs", tensors.length);
  tensors.forEach((tensor, index) => {
    if (!tensor) return instance.call("reserveInput", index, 0, 0);
    const { dtype, shape, data } = tensor;
    new Float64Array(instance.memory, sizes, maxRank).set(shape);
    const address = instance.call("reserveInput", index, codes.get(dtype) ?? 0, shape.length);
    const bytes = new Uint8Array(instance.memory, address, data.byteLength);
    bytes.set(bytesOf(data));
    if (dtype === "bool") bytes.forEach((byte, i) => (bytes[i] = Math.min(byte, 1)));
  });
}

/** A tensor in the module's memory, which lasts until the next call. */
class Result {
  /**
   * @param {ArrayBuffer} memory
   * @param {number} address
   * @param {number} code
   * @param {number[]} shape
   */
  constructor(memory, address, code, shape) {
    const { dtype, array } = /** @type {any} */ (typesByCode.get(code));
    /** @type {DType} */
    this.dtype = dtype;
    this.shape = shape;
    /** @type {Uint8Array} */
    this.data = new array(memory, address, elementCount(shape));
  }

  /** @param {Tensor} target */
  fits({ dtype, shape }) {
    const isSame =
      shape.length === this.shape.length && shape.every((size, i) => size === this.shape[i]);
    return isSame && dtype === this.dtype;
  }

  /**
   * Its elements are positions among `classes`.
   * @param {readonly string[]} classes
   * @returns {import("./api").Tensor}
   */
  strings(classes) {
    const data = Array.from(this.data, (position) => classes[Number(position)]);
    return { dtype: "string", shape: this.shape, data };
  }

  /**
   * @param {string} model
   * @param {ArrayBufferView} [target]
   */
  copy(model, target) {
    try {
      if (target) bytesOf(target).set(bytesOf(this.data));
      const tensor = { dtype: this.dtype, shape: this.shape, data: target ?? this.data.slice() };
      return /** @type {import("./api").Tensor} */ (tensor);
    } catch (error) {
      throw asTenonError(`${model}: cannot return ${describe(this)}`, error);
    }
  }
}

/**
 * @param {Instance} instance
 * @param {number} address  Of their count, and then each one's address, type, rank and sizes.
 */
export function resultsAt({ memory }, address) {
  const table = new Float64Array(memory, address);
  const results = [];
  for (let at = 1; results.length < table[0]; ) {
    const [start, code, rank] = [table[at++], table[at++], table[at++]];
    const shape = [];
    while (shape.length < rank) shape.push(table[at++]);
    results.push(new Result(memory, start, code, shape));
  }
  return results;
}
