// A whole per-sample program. A workgroup takes `tile` samples, whose activations never leave its
// shared memory: element e of sample s is space[e * tile + s].
//
// Given: `evaluate`, which is the printed program, with the loads and stores of its ports.

struct Settings {
  tile: i32,
  workspace: i32,
}

struct Arguments {
  batch: i32,
}

const tile = settings.tile;
var<workgroup> space: array<f32, settings.workspace * tile>;

fn parameter(offset: i32) -> f32 { return load_parameters(launch.start.parameters + offset); }

// An input or an output is [outer, batch, inner], and a sample has `size` of its elements.
fn in_port(item: i32, size: i32, inner: i32) -> i32 {
  let element = item % size;
  return (element / inner * launch.arguments.batch + item / size) * inner + element % inner;
}
fn in_space(item: i32, size: i32, offset: i32) -> i32 {
  return (offset + item % size) * tile + item / size;
}

// Offsets and steps in the workspace, and then among the parameters. A negative `bias` is none.
struct Layer {
  neurons: i32,
  depth: i32,
  result: i32,
  x: i32,
  x_step: i32,
  weights: i32,
  depth_step: i32,
  neuron_step: i32,
  bias: i32,
  bias_step: i32,
}

fn four_parameters(at: vec4i) -> vec4f {
  return vec4f(parameter(at.x), parameter(at.y), parameter(at.z), parameter(at.w));
}

// A thread's four samples are this far apart, so that neighbouring threads read neighbours.
const fours = tile / 4;

fn four_samples(at: i32) -> vec4f {
  return vec4f(space[at], space[at + fours], space[at + 2 * fours], space[at + 3 * fours]);
}

fn put_four(at: i32, values: vec4f) {
  space[at] = values.x;
  space[at + fours] = values.y;
  space[at + 2 * fours] = values.z;
  space[at + 3 * fours] = values.w;
}

// A thread keeps four neurons of four samples in registers. It takes four terms at a time, so that
// their loads wait together.
fn dense(thread: i32, layer: Layer) {
  let w_step = layer.depth_step;
  let x_step = layer.x_step * tile;
  for (var item = thread; item < ceil_divide(layer.neurons, 4) * fours; item += threads) {
    let first = item / fours * 4;
    let neurons = min(first + vec4i(0, 1, 2, 3), vec4i(layer.neurons - 1));
    var sums = mat4x4f();
    var w = layer.weights + neurons * layer.neuron_step;
    var x = layer.x * tile + item % fours;
    for (var k = 3; k < layer.depth; k += 4) {
      let weights = mat4x4f(four_parameters(w), four_parameters(w + w_step),
                            four_parameters(w + 2 * w_step), four_parameters(w + 3 * w_step));
      sums += mat4x4f(four_samples(x), four_samples(x + x_step), four_samples(x + 2 * x_step),
                      four_samples(x + 3 * x_step)) * transpose(weights);
      w += 4 * w_step;
      x += 4 * x_step;
    }
    for (var k = 0; k < layer.depth % 4; k++) {
      let weights = four_parameters(w + k * w_step);
      let values = four_samples(x + k * x_step);
      sums += mat4x4f(values * weights.x, values * weights.y, values * weights.z, values * weights.w);
    }
    if (layer.bias >= 0) {
      let bias = four_parameters(layer.bias + neurons * layer.bias_step);
      sums += transpose(mat4x4f(bias, bias, bias, bias));
    }
    let result = (layer.result + first) * tile + item % fours;
    put_four(result, sums[0]);
    if (first + 1 < layer.neurons) { put_four(result + tile, sums[1]); }
    if (first + 2 < layer.neurons) { put_four(result + 2 * tile, sums[2]); }
    if (first + 3 < layer.neurons) { put_four(result + 3 * tile, sums[3]); }
  }
}

fn run(group: i32, thread: i32) {
  let first = group * tile;
  let count = min(tile, launch.samples.size - first);
  evaluate(thread, moved(launch.start, launch.samples, first), count);
}
