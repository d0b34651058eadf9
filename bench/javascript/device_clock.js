// Times models on WebGPU by the device's own clock.

/** @type {typeof import("../../bindings/js/src/api")} */
const { Engine } = /** @type {any} */ (globalThis).tenon;

const mostPasses = 2048;
const stampBytes = 8;
const settlingMilliseconds = 1000;
const busySeconds = 0.05;
const busyShader = `
@group(0) @binding(0) var<storage, read_write> number: f32;
@compute @workgroup_size(256) fn main(@builtin(local_invocation_index) thread: u32) {
  var x = f32(thread);
  for (var i = 0; i < 1000000; i++) { x = x * 0.5 + 1; }
  number = x;
}`;

/**
 * Makes the device note when each compute pass begins and ends.
 * @param {any} device
 * @returns {() => Promise<number>} Gives the seconds of the passes since it was last called.
 */
function withClock(device) {
  const { GPUBufferUsage: usage, GPUMapMode: mode } = /** @type {any} */ (globalThis);
  const querySet = device.createQuerySet({ type: "timestamp", count: 2 * mostPasses });
  const createEncoder = device.createCommandEncoder.bind(device);
  let stamps = 0;
  device.createCommandEncoder = () => {
    const encoder = createEncoder();
    const begin = encoder.beginComputePass.bind(encoder);
    encoder.beginComputePass = () =>
      begin({
        timestampWrites: {
          querySet,
          beginningOfPassWriteIndex: stamps++,
          endOfPassWriteIndex: stamps++,
        },
      });
    return encoder;
  };

  const size = querySet.count * stampBytes;
  const resolved = device.createBuffer({ size, usage: usage.QUERY_RESOLVE | usage.COPY_SRC });
  const landing = device.createBuffer({ size, usage: usage.MAP_READ | usage.COPY_DST });
  return async () => {
    const encoder = createEncoder();
    encoder.resolveQuerySet(querySet, 0, stamps, resolved, 0);
    encoder.copyBufferToBuffer(resolved, 0, landing, 0, size);
    device.queue.submit([encoder.finish()]);
    await landing.mapAsync(mode.READ);
    const times = new BigInt64Array(landing.getMappedRange());
    let nanoseconds = 0n;
    for (; stamps > 0; stamps -= 2) nanoseconds += times[stamps - 1] - times[stamps - 2];
    landing.unmap();
    return Number(nanoseconds) / 1e9;
  };
}

/**
 * A GPU that is mostly idle lowers its clock, and short runs with waits between them leave it so.
 * @param {any} device
 * @param {() => Promise<number>} elapsed
 * @returns {() => Promise<void>} Gives it other work, which grows until it takes `busySeconds`.
 */
function busyWork(device, elapsed) {
  const { GPUBufferUsage: usage } = /** @type {any} */ (globalThis);
  const module = device.createShaderModule({ code: busyShader });
  const pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
  const buffer = device.createBuffer({ size: 4, usage: usage.STORAGE });
  const bindings = device.createBindGroup({
    layout: pipeline.getBindGroupLayout(0),
    entries: [{ binding: 0, resource: { buffer } }],
  });
  let workgroups = 1;
  return async () => {
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindings);
    pass.dispatchWorkgroups(workgroups);
    pass.end();
    device.queue.submit([encoder.finish()]);
    if ((await elapsed()) < busySeconds) workgroups *= 2;
  };
}

const requestAdapter = () =>
  /** @type {any} */ (navigator).gpu.requestAdapter({ powerPreference: "high-performance" });

/** Its name, or null if there is none or it is software. */
export async function realAdapter() {
  const info = (await requestAdapter())?.info;
  return info && !info.isFallbackAdapter ? info.description : null;
}

/**
 * Gives each model's outputs and seconds. The models take turns.
 * @param {import("../../bindings/js/src/api").Source[]} models
 * @param {import("../../bindings/js/src/api").GivenTensors} feeds
 * @param {number} rounds
 */
export async function measure(models, feeds, rounds) {
  const adapter = await requestAdapter();
  const { maxBufferSize, maxStorageBufferBindingSize, maxComputeWorkgroupStorageSize } =
    adapter.limits;
  const gpuDevice = await adapter.requestDevice({
    requiredFeatures: ["timestamp-query"],
    requiredLimits: { maxBufferSize, maxStorageBufferBindingSize, maxComputeWorkgroupStorageSize },
  });
  const elapsed = withClock(gpuDevice);
  const keepBusy = busyWork(gpuDevice, elapsed);
  const runs = [];
  for (const model of models) {
    const engine = await Engine.create(model, { device: "webgpu", gpuDevice });
    runs.push({ engine, outputs: await engine.run(feeds), seconds: /** @type {number[]} */ ([]) });
  }
  const start = performance.now();
  while (runs[0].seconds.length < rounds) {
    const counts = performance.now() - start > settlingMilliseconds;
    for (const { engine, outputs, seconds } of runs) {
      await keepBusy();
      await engine.run(feeds, outputs);
      const time = await elapsed();
      if (counts) seconds.push(time);
    }
  }
  for (const { engine } of runs) engine.dispose();
  gpuDevice.destroy();
  return runs.map(({ outputs, seconds }) => ({ outputs, seconds }));
}
