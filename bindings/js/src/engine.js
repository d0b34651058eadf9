// Engine and Context. api.d.ts says what each member does.
import { InputError } from "./errors.js";
import { Session } from "./session.js";
import { Ports, resultsAt } from "./tensors.js";

/** @typedef {import("./api").GivenTensors} GivenTensors */
/** @typedef {import("./api").Context} ContextInterface */
/** @typedef {import("./api").Engine} EngineInterface */

/** @param {Session} session */
const inputsOf = ({ name, description }) =>
  new Ports(name, "input", description.inputs, description.optionalInputs);

/** @implements {ContextInterface} */
class Context {
  #session;
  #number;
  #inputs;
  #outputs;
  #isDisposed = false;

  /** @param {Session} session */
  constructor(session) {
    this.#session = session;
    this.#number = session.contextCount++;
    this.#inputs = inputsOf(session);
    this.#outputs = new Ports(session.name, "output", session.description.outputs);
  }

  get #living() {
    if (!this.#isDisposed) return this.#session;
    throw new InputError(`${this.#session.name}: the Context has been disposed of`);
  }

  /**
   * @param {GivenTensors} inputs
   * @param {GivenTensors} [outputs]
   */
  async run(inputs, outputs) {
    const targets = outputs && this.#outputs.take(outputs);
    return this.#living.inTurn(this.#inputs.take(inputs), async (instance) => {
      const address = await instance.complete("run", this.#number);
      return this.#outputs.deliver(resultsAt(instance, address), targets);
    });
  }

  /**
   * @param {string} output
   * @param {string} input
   */
  async bind(output, input) {
    return this.#living.inTurn([], async (instance) => {
      instance.request([String(output), String(input)]);
      instance.call("bind", this.#number);
      this.#outputs.bound.add(output);
      this.#inputs.bound.add(input);
    });
  }

  /** @param {number} positions */
  async dropLast(positions) {
    if (positions !== (positions | 0)) throw new InputError(`cannot drop ${positions} positions`);
    return this.#living.inTurn([], async (instance) => {
      instance.call("dropLast", this.#number, positions);
    });
  }

  /** @param {GivenTensors} inputs */
  async profile(inputs) {
    return this.#living.inTurn(this.#inputs.take(inputs), async (instance) =>
      instance.replyAt(await instance.complete("profile", this.#number)),
    );
  }

  dispose() {
    const drop = async () =>
      this.#living.inTurn([], async (instance) => instance.call("dropContext", this.#number));
    // It fails only if the memory has gone already.
    drop().catch(() => {});
    this.#isDisposed = true;
  }
}

/** @implements {EngineInterface} */
export class Engine {
  #session;
  #context;

  /** @param {Session} session */
  constructor(session) {
    if (!(session instanceof Session))
      throw new InputError("use `await Engine.create(model)`, not `new`");
    this.#session = session;
    this.#context = new Context(session);
    this.inputs = session.description.inputs;
    this.optionalInputs = session.description.optionalInputs;
    this.outputs = session.description.outputs;
    this.metadata = session.description.metadata;
    this.device = session.description.device;
  }

  /**
   * @param {import("./api").Source} model
   * @param {import("./api").Options} options
   */
  static async create(model, options = {}) {
    return new Engine(await Session.open(model, options));
  }

  /**
   * @param {GivenTensors} inputs
   * @param {GivenTensors} [outputs]
   */
  run(inputs, outputs) {
    return this.#context.run(inputs, outputs);
  }

  /** @param {GivenTensors} inputs */
  async jacobian(inputs) {
    const { name } = this.#session;
    return this.#session.inTurn(inputsOf(this.#session).take(inputs), async (instance) => {
      const address = await instance.complete("jacobian");
      return resultsAt(instance, address)[0].copy(name);
    });
  }

  context() {
    return new Context(this.#session);
  }

  get plan() {
    return this.#ask("plan");
  }

  stats() {
    return this.#ask("stats");
  }

  trace() {
    return this.#ask("trace");
  }

  dispose() {
    this.#session.close();
  }

  /** @param {string} question */
  #ask(question) {
    const { instance } = this.#session;
    return instance.replyAt(instance.call(question));
  }
}
