// One Engine's buffers and shaders on a GPUDevice. Each is made when a segment first needs it, and
// one that could not be made is tried again by the next.

/** @typedef {{buffer: number, offset: number}} Spot */
/** @typedef {{shader: number, workgroups: number, uniform: Spot, buffers: number[]}} Dispatch */
/** @typedef {{source: Spot, target: Spot, bytes: number}} Copy */
/** @typedef {{source: Spot, bytes: number}} Read */
/** @typedef {{orders: (Dispatch | Copy)[], reads: Read[]}} Segment */
/** @typedef {{bytes: number, writes: Map<number, Int32Array>, made: any}} Buffer */
/** @typedef {{code: string, uniformBytes: number, isWritten: number[], layout?: any, pipeline?: any}} Shader */

export const wordBytes = 4;

// WebGPU's own constants. TypeScript has no types for it without a package, so its objects are `any`.
const usage = { mapRead: 0x1, copySource: 0x4, copyTarget: 0x8, uniform: 0x40, storage: 0x80 };
const computeStage = 0x4;
const readMode = 0x1;

/** A device has only the least that any adapter allows, unless it asks for more. */
const raisedLimits = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
];

async function requestDevice() {
  const gpu = /** @type {any} */ (globalThis.navigator)?.gpu;
  if (!gpu)
    throw new Error(
      "there is none here; it needs a browser that has it, and a page from HTTPS or localhost",
    );
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("the browser has no adapter");
  const requiredLimits = Object.fromEntries(
    raisedLimits.map((name) => [name, adapter.limits[name]]),
  );
  return adapter.requestDevice({ requiredLimits });
}

export class Device {
  #gpu;
  #isOwn;
  /** @type {string | null} */
  #loss = null;
  /** @type {Map<number, Buffer>} */
  #buffers = new Map();
  #bufferCount = 0;
  /** @type {number[]} */
  #removed = [];
  /** @type {Shader[]} */
  #shaders = [];
  /** @type {Map<string, number>} */
  #shaderNumbers = new Map();
  /** @type {Map<string, any>} */
  #bindGroups = new Map();

  /**
   * @param {any} gpu
   * @param {boolean} isOwn
   */
  constructor(gpu, isOwn) {
    this.#gpu = gpu;
    this.#isOwn = isOwn;
    gpu.lost.then((/** @type {any} */ { message, reason }) => (this.#loss = message || reason));
    const { adapterInfo: info = {}, limits } = gpu;
    this.name =
      info.description ||
      [info.vendor, info.architecture].filter(Boolean).join(" ") ||
      "unnamed adapter";
    /** @type {number[]} In the order of webgpu::Limits. */
    this.limits = [
      Math.min(limits.maxBufferSize, limits.maxStorageBufferBindingSize),
      limits.maxStorageBuffersPerShaderStage,
      limits.maxComputeWorkgroupsPerDimension,
      Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
      limits.maxComputeWorkgroupStorageSize,
    ];
  }

  /** @param {import("./api").GpuDevice} [given] */
  static async open(given) {
    return new Device(given ?? (await requestDevice()), !given);
  }

  /** @param {number} bytes */
  addBuffer(bytes) {
    this.#buffers.set(this.#bufferCount, { bytes, writes: new Map(), made: null });
    return this.#bufferCount++;
  }

  /** @param {number} buffer */
  removeBuffer(buffer) {
    this.#removed.push(buffer);
  }

  /**
   * Queues a write. It replaces a write to the same offset that the device has not been sent yet.
   * @param {Spot} target
   * @param {Int32Array} words
   */
  write({ buffer, offset }, words) {
    const { writes } = this.#buffer(buffer);
    writes.delete(offset);
    writes.set(offset, words);
  }

  /**
   * @param {string} code
   * @param {number} uniformBytes
   * @param {number[]} isWritten  For each storage buffer.
   */
  addShader(code, uniformBytes, isWritten) {
    const number =
      this.#shaderNumbers.get(code) ?? this.#shaders.push({ code, uniformBytes, isWritten }) - 1;
    this.#shaderNumbers.set(code, number);
    return number;
  }

  /**
   * One submission and one read-back.
   * @param {Segment} segment
   */
  async run(segment) {
    try {
      if (this.#loss !== null) throw new Error();
      await this.#make(segment);
      return await this.#submit(segment);
    } catch (error) {
      // A buffer's mapping fails before the device says that it is lost.
      await new Promise((resolve) => setTimeout(resolve));
      if (this.#loss === null && /** @type {Error} */ (error).name !== "AbortError") throw error;
      const cause = this.#loss ?? /** @type {Error} */ (error).message;
      throw new Error(`the WebGPU device was lost, and the Engine must be created again: ${cause}`);
    } finally {
      this.destroyRemoved();
    }
  }

  destroyRemoved() {
    if (this.#removed.length > 0) this.#bindGroups.clear();
    for (const number of this.#removed.splice(0)) {
      this.#buffer(number).made?.destroy();
      this.#buffers.delete(number);
    }
  }

  close() {
    this.#removed = [...this.#buffers.keys()];
    this.destroyRemoved();
    if (this.#isOwn) this.#gpu.destroy();
  }

  /** @param {number} number */
  #buffer(number) {
    return /** @type {Buffer} */ (this.#buffers.get(number));
  }

  /**
   * Starts `work` inside error scopes and waits for it. Rejects if WebGPU reports an error.
   * @param {() => Promise<unknown>[]} work
   * @param {number} bytes  What it allocates.
   */
  async #checked(work, bytes) {
    const scopes = ["validation", "internal", "out-of-memory"];
    for (const scope of scopes) this.#gpu.pushErrorScope(scope);
    const working = (async () => Promise.all(work()))();
    const faults = Promise.all(scopes.map(() => this.#gpu.popErrorScope()));
    await Promise.allSettled([working, faults]);
    const [exhaustion, ...others] = await faults;
    if (exhaustion)
      throw new Error(`out of WebGPU memory for ${bytes} more bytes: ${exhaustion.message}`);
    const fault = others.find(Boolean);
    if (fault) throw new Error(`WebGPU refused the work: ${fault.message}`);
    await working;
  }

  /** @param {Segment} segment */
  async #make({ orders, reads }) {
    const named = [...orders, ...reads].flatMap(buffersOf);
    const used = new Set(named.map((number) => this.#buffer(number)));
    for (const removed of this.#removed.map((number) => this.#buffer(number))) {
      if (!used.has(removed)) removed.writes.clear();
    }
    const buffers = [...this.#buffers.values()].filter(
      (buffer) => !buffer.made && (buffer.writes.size > 0 || used.has(buffer)),
    );
    const launched = new Set(
      orders.flatMap((order) => ("shader" in order ? [this.#shaders[order.shader]] : [])),
    );
    const shaders = [...launched].filter((shader) => !shader.pipeline);
    if (buffers.length + shaders.length === 0) return;

    const forAnyUse = usage.storage | usage.uniform | usage.copySource | usage.copyTarget;
    const work = () => {
      for (const buffer of buffers)
        buffer.made = this.#gpu.createBuffer({ size: buffer.bytes, usage: forAnyUse });
      return shaders.map((shader) => this.#compile(shader));
    };
    await this.#checked(work, totalBytes(buffers)).catch((error) => {
      for (const buffer of buffers) {
        buffer.made?.destroy();
        buffer.made = null;
      }
      throw error;
    });
  }

  /** @param {Shader} shader */
  async #compile(shader) {
    const storage = shader.isWritten.map((isWritten) => ({
      type: isWritten ? "storage" : "read-only-storage",
    }));
    const entries = [{ type: "uniform", hasDynamicOffset: true }, ...storage].map(
      (buffer, binding) => ({
        binding,
        visibility: computeStage,
        buffer,
      }),
    );
    shader.layout = this.#gpu.createBindGroupLayout({ entries });
    shader.pipeline = await this.#gpu.createComputePipelineAsync({
      layout: this.#gpu.createPipelineLayout({ bindGroupLayouts: [shader.layout] }),
      compute: { module: this.#gpu.createShaderModule({ code: shader.code }), entryPoint: "main" },
    });
  }

  /** @param {Dispatch} dispatch */
  #bindGroup({ shader, uniform, buffers }) {
    const key = [shader, uniform.buffer, ...buffers].join();
    if (!this.#bindGroups.has(key)) {
      const { layout, uniformBytes } = this.#shaders[shader];
      const resources = [
        { buffer: this.#buffer(uniform.buffer).made, size: uniformBytes },
        ...buffers.map((number) => ({ buffer: this.#buffer(number).made })),
      ];
      const entries = resources.map((resource, binding) => ({ binding, resource }));
      this.#bindGroups.set(key, this.#gpu.createBindGroup({ layout, entries }));
    }
    return this.#bindGroups.get(key);
  }

  /**
   * @param {any} encoder
   * @param {(Dispatch | Copy)[]} orders
   */
  #encode(encoder, orders) {
    let pass = null;
    for (const order of orders) {
      if ("shader" in order) {
        pass ??= encoder.beginComputePass();
        pass.setPipeline(this.#shaders[order.shader].pipeline);
        pass.setBindGroup(0, this.#bindGroup(order), [order.uniform.offset]);
        pass.dispatchWorkgroups(order.workgroups);
      } else {
        pass?.end();
        pass = null;
        const { source, target, bytes } = order;
        const [from, to] = [source, target].map(({ buffer }) => this.#buffer(buffer).made);
        encoder.copyBufferToBuffer(from, source.offset, to, target.offset, bytes);
      }
    }
    pass?.end();
  }

  /** @param {Segment} segment */
  async #submit({ orders, reads }) {
    const written = [...this.#buffers.values()].filter((buffer) => buffer.writes.size > 0);
    /** @type {any[]} */
    const landings = [];
    const work = () => {
      for (const { made, writes } of written) {
        for (const [offset, words] of writes) this.#gpu.queue.writeBuffer(made, offset, words);
      }
      if (reads.length === 0) return [];
      const encoder = this.#gpu.createCommandEncoder();
      this.#encode(encoder, orders);
      for (const group of inGroups(reads, this.#gpu.limits.maxBufferSize)) {
        const landing = this.#gpu.createBuffer({
          size: totalBytes(group),
          usage: usage.mapRead | usage.copyTarget,
        });
        landings.push(landing);
        let offset = 0;
        for (const { source, bytes } of group) {
          encoder.copyBufferToBuffer(
            this.#buffer(source.buffer).made,
            source.offset,
            landing,
            offset,
            bytes,
          );
          offset += bytes;
        }
      }
      this.#gpu.queue.submit([encoder.finish()]);
      return landings.map((landing) => landing.mapAsync(readMode));
    };
    try {
      await this.#checked(work, totalBytes(reads));
      for (const { writes } of written) writes.clear();
      const answer = new Int32Array(totalBytes(reads) / wordBytes);
      let word = 0;
      for (const landing of landings) {
        answer.set(new Int32Array(landing.getMappedRange()), word);
        word += landing.size / wordBytes;
      }
      return answer;
    } catch (error) {
      this.#bindGroups.clear();
      throw error;
    } finally {
      for (const landing of landings) landing.destroy();
    }
  }
}

/** @param {Dispatch | Copy | Read} order */
function buffersOf(order) {
  if ("shader" in order) return [order.uniform.buffer, ...order.buffers];
  return "target" in order ? [order.source.buffer, order.target.buffer] : [order.source.buffer];
}

/** @param {{bytes: number}[]} items */
function totalBytes(items) {
  return items.reduce((total, { bytes }) => total + bytes, 0);
}

/**
 * Splits the reads, in order, into the fewest groups of at most `mostBytes` each.
 * @param {Read[]} reads
 * @param {number} mostBytes
 */
function inGroups(reads, mostBytes) {
  /** @type {Read[][]} */
  const groups = [];
  let room = 0;
  for (const read of reads) {
    if (read.bytes > room) {
      groups.push([]);
      room = mostBytes;
    }
    groups[groups.length - 1].push(read);
    room -= read.bytes;
  }
  return groups;
}
