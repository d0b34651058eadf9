// Generates with a bound cache, for the tests of decoders.
const { Engine } = globalThis.tenon;

/** The logits of each step. Then it drops the last position, and takes the last step again. */
export async function steps(model, pairs, feeds, options) {
  const engine = await Engine.create(model, options);
  const context = engine.context();
  for (const [output, input] of Object.entries(pairs)) await context.bind(output, input);
  const results = [];
  for (const inputs of feeds) results.push((await context.run(inputs)).logits);
  await context.dropLast(1);
  results.push((await context.run(feeds.at(-1))).logits);
  engine.dispose();
  return results;
}
