// A loaded model, which an Engine and its Contexts share. Their calls take turns here.
import { InputError } from "./errors.js";
import { besideModel, nameOf, readSource } from "./files.js";
import { Instance, compiledModule } from "./instance.js";
import { checkOptions } from "./options.js";
import { snapshot, writeInputs } from "./tensors.js";
import { WebGpu } from "./webgpu.js";

/** @typedef {import("./tensors.js").Tensor} Tensor */
/** @typedef {Pick<import("./api").Engine, "inputs" | "optionalInputs" | "outputs" | "metadata" | "device">} Description */

export class Session {
  /** @type {Instance | null} */
  #instance;
  /** @type {Promise<unknown>} Settles when the last call so far has ended. */
  #last = Promise.resolve();
  #unfinished = 0;
  contextCount = 0;

  /**
   * @param {string} name
   * @param {Instance} instance
   * @param {Description} description
   */
  constructor(name, instance, description) {
    this.name = name;
    this.description = description;
    this.#instance = instance;
  }

  /**
   * @param {import("./api").Source} model
   * @param {import("./api").Options} given
   */
  static async open(model, given) {
    const {
      externalData = {},
      wasm,
      gpuDevice,
      onProgress,
      signal,
      ...options
    } = checkOptions(given);
    const name = nameOf(model ?? "", "model");
    /** @type {(source: import("./api").Source, fallback: string) => Promise<Uint8Array>} */
    const read = (source, fallback) =>
      readSource(source, nameOf(source ?? "", fallback), { onProgress, signal });

    const locations = Object.keys(externalData);
    const [module, ...files] = await Promise.all([
      compiledModule(wasm),
      read(model, name),
      ...locations.map((location) => read(externalData[location], location)),
    ]);
    const gpu = options.device === "webgpu" ? await WebGpu.open(name, gpuDevice) : null;
    const instance = new Instance(name, gpu);
    instance.files = files;
    try {
      await instance.start(module);
      // The first attempt finds out what external data there is.
      for (;;) {
        signal?.throwIfAborted();
        onProgress?.({ name, stage: "compiling", loaded: 0, total: null });
        const numbers = Object.fromEntries(locations.map((location, i) => [location, i + 1]));
        instance.request({ name, options, files: numbers });
        const reply = instance.replyAt(instance.call("load"));
        if (!reply.missing) {
          await gpu?.settle(name);
          return new Session(name, instance, reply);
        }
        for (const location of reply.missing) {
          if (locations.includes(location))
            throw new InputError(`${name}: the name of its external data ${location} is not UTF-8`);
          locations.push(location);
          files.push(await read(await besideModel(model, location), location));
        }
      }
    } catch (error) {
      instance.close();
      throw error;
    }
  }

  get instance() {
    if (!this.#instance) throw new InputError(`${this.name}: the Engine has been disposed of`);
    return this.#instance;
  }

  /**
   * Does the work when the earlier calls have ended. The inputs are read before this returns.
   * @template T
   * @param {(Tensor | null)[]} inputs
   * @param {(instance: Instance) => Promise<T>} work
   * @returns {Promise<T>}
   */
  inTurn(inputs, work) {
    const { instance } = this;
    const mustWait = this.#unfinished > 0;
    const tensors = mustWait ? inputs.map((tensor) => snapshot(this.name, tensor)) : inputs;
    const begin = async () => {
      try {
        writeInputs(instance, tensors);
        return await work(instance);
      } finally {
        --this.#unfinished;
      }
    };
    ++this.#unfinished;
    const result = mustWait ? this.#last.then(begin) : begin();
    this.#last = result.then(ignore, ignore);
    return result;
  }

  /** The calls that are waiting still hold the instance, and the last of them lets it go. */
  close() {
    const instance = this.#instance;
    this.#last.then(() => instance?.close());
    this.#instance = null;
  }
}

function ignore() {}
