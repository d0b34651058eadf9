// One instance of the WebAssembly module, and the convention for calling native/exports.cpp.
//
// A module's memory never shrinks, and a trap leaves it in no state to go on. So each Engine has an
// instance to itself: disposing of it returns all its memory, and its failure harms no other.
import { ResourceError, UnsupportedError, asTenonError, errorKinds } from "./errors.js";
import { nameOf, readSource } from "./files.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** @type {Map<unknown, Promise<WebAssembly.Module>>} */
const modules = new Map();

/** @param {import("./api").Source} source */
async function compile(source) {
  const name = nameOf(source, "tenon.wasm");
  const bytes = await readSource(source, name).catch((error) => {
    throw new ResourceError(`${error.message}; the option wasm says where tenon.wasm is`);
  });
  if (decoder.decode(bytes.subarray(0, 4)) !== "\0asm")
    throw new ResourceError(
      `${name}: this is not WebAssembly; the option wasm says where tenon.wasm is`,
    );
  try {
    return await WebAssembly.compile(bytes);
  } catch (error) {
    throw new UnsupportedError(`${name}: it needs WebAssembly with SIMD and exceptions: ${error}`);
  }
}

/**
 * Compiles once, and again only after a failure.
 * @param {import("./api").Source | undefined} source
 */
export function compiledModule(source) {
  // Bundlers know this form, and copy the file. In a bundle that is no module it has no URL.
  source ??= import.meta.url ? new URL("./tenon.wasm", import.meta.url) : "tenon.wasm";
  const key = source instanceof URL ? source.href : source;
  const module = modules.get(key) ?? compile(source);
  modules.set(key, module);
  module.catch(() => modules.delete(key));
  return module;
}

export class Instance {
  /** @type {Uint8Array[]} What the module reads, by number. */
  files = [];
  /** @type {any} */
  #exports;
  #name;
  #gpu;
  /** @type {Error | null} */
  #trap = null;

  /**
   * @param {string} name  What errors call the model.
   * @param {import("./webgpu.js").WebGpu | null} gpu
   */
  constructor(name, gpu) {
    this.#name = name;
    this.#gpu = gpu;
  }

  /** @param {WebAssembly.Module} module */
  async start(module) {
    /** @type {WebAssembly.Imports} */
    const all = { ...this.#imports(), webgpu: this.#gpu?.imports(this) ?? {} };
    // The C library imports system calls that no run makes. Each gets a stub that throws.
    for (const { module: group, name } of WebAssembly.Module.imports(module)) {
      (all[group] ??= {})[name] ??= () => {
        throw new Error(`it called ${name}`);
      };
    }
    try {
      this.#exports = (await WebAssembly.instantiate(module, all)).exports;
      this.#exports._initialize();
    } catch (error) {
      throw asTenonError(`${this.#name}: cannot start WebAssembly`, error);
    }
  }

  /** @returns {ArrayBuffer} It is another object whenever the memory has grown. */
  get memory() {
    return this.#exports.memory.buffer;
  }

  /**
   * @param {string} name
   * @param {number[]} numbers
   * @returns {number} The address of the result.
   */
  call(name, ...numbers) {
    if (this.#trap) throw this.#trap;
    let address;
    try {
      address = this.#exports[name](...numbers) >>> 0;
    } catch (error) {
      const place = `${this.#name}: WebAssembly stopped, and the Engine must be created again`;
      throw (this.#trap = asTenonError(place, error));
    }
    if (address !== 0) return address;
    const text = this.#textAt(this.call("error"));
    throw new errorKinds[Number(text[0])](text.slice(1));
  }

  /**
   * A call that may have to wait for the device.
   * @param {string} name
   * @param {number[]} numbers
   */
  complete(name, ...numbers) {
    return this.#gpu?.complete(() => this.call(name, ...numbers)) ?? this.call(name, ...numbers);
  }

  /** Frees the GPU's buffers now, without waiting for the garbage collector. */
  close() {
    this.#gpu?.close();
  }

  /**
   * Gives the next call its argument.
   * @param {unknown} value
   */
  request(value) {
    const bytes = encoder.encode(JSON.stringify(value));
    const address = this.call("reserveRequest", bytes.length);
    new Uint8Array(this.memory).set(bytes, address);
  }

  /** @param {number} address */
  replyAt(address) {
    return JSON.parse(this.#textAt(address));
  }

  /** @param {number} address */
  #textAt(address) {
    const rest = new Uint8Array(this.memory, address);
    return decoder.decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** @returns {Record<string, Record<string, (...values: any[]) => number | void>>} */
  #imports() {
    const view = () => new DataView(this.memory);
    return {
      tenon: {
        fileSize: (file) => this.files[file].length,
        readFile: (file, offset, length, target) =>
          new Uint8Array(this.memory).set(
            this.files[file].subarray(offset, offset + length),
            target >>> 0,
          ),
      },
      env: { emscripten_notify_memory_growth() {} },
      wasi_snapshot_preview1: {
        clock_time_get(_clock, _precision, target) {
          view().setBigUint64(target >>> 0, BigInt(Math.round(performance.now() * 1e6)), true);
          return 0;
        },
        environ_sizes_get(count, bytes) {
          for (const target of [count, bytes]) view().setUint32(target >>> 0, 0, true);
          return 0;
        },
        environ_get: () => 0,
        // It seeds the random operators and guards no secret. Node.js 18 has no global `crypto`.
        random_get(target, count) {
          for (let i = 0; i < count; ++i) view().setUint8((target >>> 0) + i, Math.random() * 256);
          return 0;
        },
      },
    };
  }
}
