// Takes the orders of the WebGPU back end (native/webgpu.cpp), and does the waiting for it.
//
// WebAssembly cannot wait for a read-back, so a call ends where it needs one. The segment is then
// carried out, and the same call is made again, with the answers so far.
import { ResourceError, asTenonError } from "./errors.js";
import { Device, wordBytes } from "./webgpu_device.js";

/** @typedef {import("./webgpu_device.js").Segment} Segment */

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** @returns {Segment} */
const emptySegment = () => ({ orders: [], reads: [] });

export class WebGpu {
  #device;
  #segment = emptySegment();
  /** @type {number | null} The segment's subject, once it is submitted. */
  #subject = null;
  /** @type {Map<number, {answers: Int32Array[], opened: number}>} Of this call, by subject. */
  #answered = new Map();
  /** The words of the open answer that the module has not read yet. */
  #rest = new Int32Array();
  /** The device's error, if the last segment failed and so has no answer. */
  #failure = "";

  /** @param {Device} device */
  constructor(device) {
    this.#device = device;
  }

  /**
   * @param {string} name  What errors call the model.
   * @param {import("./api").GpuDevice} [given]
   */
  static async open(name, given) {
    try {
      return new WebGpu(await Device.open(given));
    } catch (error) {
      throw asTenonError(`${name}: cannot use WebGPU`, error);
    }
  }

  /**
   * Calls `attempt` until it has no more to wait for.
   * @template T
   * @param {() => T} attempt
   */
  async complete(attempt) {
    try {
      for (;;) {
        this.#segment = emptySegment();
        this.#subject = null;
        for (const entry of this.#answered.values()) entry.opened = 0;
        try {
          return attempt();
        } catch (error) {
          if (this.#subject === null) throw error;
        }
        const { answers } = this.#about(this.#subject);
        // The module hears of a failure too, so that it lets go of the run's memory.
        await this.#device.run(this.#segment).then(
          (answer) => answers.push(answer),
          (error) => (this.#failure = String(error?.message || error)),
        );
      }
    } finally {
      this.#answered.clear();
      this.#rest = new Int32Array();
      this.#failure = "";
      this.#device.destroyRemoved();
    }
  }

  /**
   * Moves the weights that have been prepared to the device.
   * @param {string} name
   */
  async settle(name) {
    await this.#device.run(emptySegment()).catch((error) => {
      throw new ResourceError(`${name}: ${error.message}`, { cause: error });
    });
  }

  close() {
    this.#device.close();
  }

  /**
   * @param {{memory: ArrayBuffer}} instance
   * @returns {Record<string, (...numbers: number[]) => number | void>}
   */
  imports(instance) {
    const device = this.#device;
    /** @type {(address: number, count: number) => Int32Array} */
    const wordsAt = (address, count) => new Int32Array(instance.memory, address >>> 0, count);
    /** @type {(address: number, count: number) => Uint8Array} */
    const bytesAt = (address, count) => new Uint8Array(instance.memory, address >>> 0, count);
    /** @type {(text: string, address: number, room: number) => number} */
    const give = (text, address, room) =>
      encoder.encodeInto(text, bytesAt(address, room)).written ?? 0;
    /** @type {(buffer: number, word: number) => import("./webgpu_device.js").Spot} */
    const spot = (buffer, word) => ({ buffer, offset: word * wordBytes });
    return {
      name: (address, room) => give(device.name, address, room),
      failure: (address, room) => give(this.#failure, address, room),
      limit: (which) => Math.min(device.limits[which], 2 ** 31 - 1),
      addBuffer: (words) => device.addBuffer(words * wordBytes),
      removeBuffer: (buffer) => device.removeBuffer(buffer),
      write(buffer, word, address, count) {
        try {
          device.write(spot(buffer, word), wordsAt(address, count).slice());
          return 1;
        } catch {
          return 0;
        }
      },
      addShader: (address, length, argumentWords, flags, count) =>
        device.addShader(decoder.decode(bytesAt(address, length)), argumentWords * wordBytes, [
          ...wordsAt(flags, count),
        ]),
      dispatch: (shader, workgroups, buffer, word, address, count) => {
        const buffers = [...wordsAt(address, count)];
        this.#segment.orders.push({ shader, workgroups, uniform: spot(buffer, word), buffers });
      },
      copy: (source, from, target, to, words) => {
        this.#segment.orders.push({
          source: spot(source, from),
          target: spot(target, to),
          bytes: words * wordBytes,
        });
      },
      readBack: (buffer, word, words) => {
        this.#segment.reads.push({ source: spot(buffer, word), bytes: words * wordBytes });
      },
      submit: (subject) => {
        this.#subject = subject;
      },
      openAnswer: (subject) => {
        const entry = this.#about(subject);
        if (entry.opened === entry.answers.length) return 0;
        this.#rest = entry.answers[entry.opened++];
        return 1;
      },
      takeAnswer: (address, count) => {
        wordsAt(address, count).set(this.#rest.subarray(0, count));
        this.#rest = this.#rest.subarray(count);
      },
    };
  }

  /** @param {number} subject */
  #about(subject) {
    const entry = this.#answered.get(subject) ?? { answers: [], opened: 0 };
    this.#answered.set(subject, entry);
    return entry;
  }
}
