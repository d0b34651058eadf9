// Strings, optional inputs and derivatives, as functions that throw. test_declared.py runs each.
import { floats, refused, same } from "./expect.js";

const { Engine, InputError } = globalThis.tenon;

export async function givesLabelsAsStrings({ classifier }) {
  const engine = await Engine.create(classifier);
  same([engine.outputs[0].dtype, engine.outputs[1].classes], ["string", ["3", "1", "2"]]);
  const { label, scores } = await engine.run({ x: floats([2, 3], 0, 0, 1, 1, 0, 0) });
  same(label, { dtype: "string", shape: [2], data: ["2", "3"] });
  same(scores.data, [0, 0, 1, 1, 0, 0]);
}

export async function overridesAnInitializer({ tempered }) {
  const engine = await Engine.create(tempered);
  same([engine.inputs.length, engine.optionalInputs.map(({ name }) => name)], [1, ["t", "w"]]);
  const [x, t, w] = [floats([1, 2], 1, 0), floats([], 0.5), floats([2, 2], 8, 6, 0, 0)];
  same((await engine.run({ x, t })).y.data, [2, 4]);
  same((await engine.run({ x })).y.data, [0.5, 1]);
  same((await engine.run({ w, x })).y.data, [4, 3]);
  same((await engine.jacobian({ x, t })).data, [2, 6, -4, 4, 8, -8]);
  await refused(engine.run({ t }), InputError, /"x" is missing/);
  const always = await Engine.create(tempered, { overrides: ["t"] });
  await refused(always.run({ x }), InputError, /"t" is missing/);
}

export async function addsDerivatives({ tempered }) {
  const engine = await Engine.create(tempered, { derive: ["adjoint:x,t"] });
  const [x, adj_y] = [floats([1, 2], 1, 0), floats([1, 2], 1, 1)];
  const { adj_x, adj_t } = await engine.run({ x, adj_y, t: floats([], 0.5) });
  same([...adj_x.data, ...adj_t.data], [6, 14, -12]);
  await refused(Engine.create(tempered, { derive: ["gradient:z"] }), InputError, /no input or weight "z"/);
}
