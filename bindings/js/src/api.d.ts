// The package's interface. It mirrors the Python module's.

/** The array that holds each type. 16-bit floats are held as their bits. */
export interface ArrayOf {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  /** Only an output holds these. */
  string: string[];
}

export type DType = keyof ArrayOf;

/** Elements in row-major order. Testing `dtype` narrows `data`. */
export type Tensor = { [T in DType]: { dtype: T; shape: number[]; data: ArrayOf[T] } }[DType];

/** A missing `dtype` follows from the array's type and the model's. Nothing is cast. */
export interface GivenTensor {
  data: ArrayBufferView & { length: number };
  shape: readonly number[];
  dtype?: DType;
}

/** A result may be given back, unless it holds strings. */
export type GivenTensors = Readonly<Record<string, GivenTensor | Tensor>>;

/** A URL, a path in Node.js, or the bytes themselves. */
export type Source = string | URL | Blob | ArrayBuffer | ArrayBufferView;

export interface Progress {
  /** The file that is arriving, or the model that is being compiled. */
  name: string;
  stage: "fetching" | "compiling";
  /** Bytes so far, and in all if that is known. */
  loaded: number;
  total: number | null;
}

/** A GPUDevice. TypeScript has that type only with a package. */
export interface GpuDevice {
  readonly limits: object;
  readonly lost: Promise<unknown>;
}

export interface Options {
  /** "cpu", the default, is WebAssembly on the calling thread. */
  device?: "cpu" | "webgpu" | "reference";
  /** For "webgpu", a device to share. It stays the caller's to destroy. */
  gpuDevice?: GpuDevice;
  /** The least precision that the caller accepts. */
  precision?: "model" | "fast" | "tf32" | "fp16" | "bf16";
  /** Fixes dimensions by the names that the model gives them. */
  dims?: Record<string, number>;
  /** The outputs to compute, in this order. */
  outputs?: string[];
  /** Optional inputs that every call will give. They join `inputs`. */
  overrides?: string[];
  /** Steps such as "gradient:x", each of which adds the inputs and outputs of a derivative. */
  derive?: string[];
  /** The most bytes that packed weights may take. */
  memoryBudget?: number;
  /** Ends the loading, and each run, with an error after this many seconds. */
  timeout?: number;
  /** Fixes what the random operators draw. */
  seed?: number;
  /** Changes the limits on a model, by their names in docs/limits.md. */
  limits?: Record<string, number>;
  disabledPasses?: string[];
  tuning?: Record<string, number>;
  trace?: boolean;
  /** By the location that the model names. Any other file is looked for beside the model. */
  externalData?: Record<string, Source>;
  /** Where tenon.wasm is, if it is not beside the script. */
  wasm?: Source;
  onProgress?: (progress: Progress) => void;
  /** Cancels the fetching. */
  signal?: AbortSignal;
}

/** An input or output as the model declares it. */
export interface TensorInfo {
  name: string;
  dtype: DType | null;
  /** A size, a name or null for each axis; null if not even the rank is declared. */
  shape: (number | string | null)[] | null;
  /**
   * For an output of strings, all that it can give; a BigInt64Array that is passed for it gets
   * positions in this list. For a ZipMap's scores, the class of each column.
   */
  classes?: string[];
}

export interface Metadata {
  irVersion: number;
  modelVersion: number;
  producerName: string;
  producerVersion: string;
  graphName: string;
  domain: string;
  description: string;
  /** By domain; "" is the standard one. */
  opsets: Record<string, number>;
  /** The author's own `metadata_props`. */
  properties: Record<string, string>;
  /** How many nodes use each operator. */
  operators: Record<string, number>;
}

/** What an Engine has compiled, as far as that is known without a call. */
export interface Plan {
  /** The whole model is one per-sample program. */
  fused: boolean;
  steps: string[];
  graph: string;
  /** What only a call can settle; empty if nothing. */
  pending: string;
}

export interface Stats {
  seconds: Record<string, number>;
  bytes: Record<string, number>;
  unreadBytes: Record<string, number>;
  counts: Record<string, number>;
  tuning: Record<string, number>;
  notes: string[];
}

export interface StepProfile {
  kernel: string;
  detail: string;
  seconds: number;
  /** A multiply-add counts as two. */
  operations: number;
  bytes: number;
}

/** A compiled model. Calls may overlap: they take turns, in the order in which they were made. */
export interface Engine {
  /** The inputs that a call must give. */
  readonly inputs: readonly TensorInfo[];
  /** The inputs that have an initializer, which a call may replace. */
  readonly optionalInputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  readonly metadata: Metadata;
  /** For people: "cpu (simd128, 1 thread)". */
  readonly device: string;
  readonly plan: Plan;

  /** The results are the caller's to keep. Given `outputs`, it writes into those arrays. */
  run(inputs: GivenTensors, outputs?: GivenTensors): Promise<Record<string, Tensor>>;
  /** The outputs' derivatives by the inputs, as [samples, outputs, inputs]. */
  jacobian(inputs: GivenTensors): Promise<Tensor>;
  context(): Context;
  stats(): Stats;
  /** JSON for Perfetto. It needs the option `trace`. */
  trace(): string;
  /** Frees all that the Engine holds, once the calls already made have ended. */
  dispose(): void;
}

export declare const Engine: Function & {
  readonly prototype: Engine;
  create(model: Source, options?: Options): Promise<Engine>;
};

/** Working memory of its own, for a run that keeps state. */
export interface Context {
  run(inputs: GivenTensors, outputs?: GivenTensors): Promise<Record<string, Tensor>>;
  /** Keeps an output as the next run's input, in place of returning it. */
  bind(output: string, input: string): Promise<void>;
  /** Takes the last positions off every bound state. Each must grow, as a decoder's cache does. */
  dropLast(positions: number): Promise<void>;
  /** Runs once, and times each step. */
  profile(inputs: GivenTensors): Promise<StepProfile[]>;
  dispose(): void;
}

/** Every refusal is one of these. */
export declare class TenonError extends Error {}
/** The model breaks the ONNX specification. */
export declare class InvalidModelError extends TenonError {}
/** The model is valid, but needs something that Tenon lacks. */
export declare class UnsupportedError extends TenonError {}
/** An option is wrong, or a tensor's name, type, shape or values. */
export declare class InputError extends TenonError {}
/** A file, the memory or a device failed. */
export declare class ResourceError extends TenonError {}
