// Gets the bytes of a model or its data: from the network, from a disk in Node.js, or as given.
import { InputError, InvalidModelError, asTenonError, inQuotes } from "./errors.js";

/** @typedef {import("./api").Source} Source */
/** @typedef {Pick<import("./api").Options, "onProgress" | "signal">} Watch */

const isNode = typeof (/** @type {any} */ (globalThis).process?.versions?.node) === "string";

/**
 * The name is computed, so that a bundler for browsers does not look for the module.
 * @param {string} name
 */
const nodeModule = (name) =>
  import(/* webpackIgnore: true */ /* @vite-ignore */ ["node", name].join(":"));

/** @param {unknown} value */
const tagOf = (value) => Object.prototype.toString.call(value).slice("[object ".length, -1);

/** @type {(source: unknown) => source is string | URL} */
const isAddress = (source) => typeof source === "string" || source instanceof URL;

/** @param {unknown} value */
export function isSource(value) {
  const isBytes = ArrayBuffer.isView(value) || /^(Shared)?ArrayBuffer$/.test(tagOf(value));
  return isBytes || isAddress(value) || value instanceof Blob;
}

/**
 * The source's name in errors. A URL's query is left out, as it may hold a secret.
 * @param {Source} source
 * @param {string} fallback
 */
export function nameOf(source, fallback) {
  if (!isAddress(source)) return /** @type {File} */ (source).name || fallback;
  const address = String(source);
  if (/^(blob|data):/.test(address)) return fallback;
  return isPath(address) ? address : address.replace(/[?#].*/s, "");
}

/** @param {string} address */
const isPath = (address) => isNode && !/^(https?|blob|data|file):/i.test(address);

/** @param {string | URL} address */
async function urlOf(address) {
  if (isPath(String(address))) return (await nodeModule("url")).pathToFileURL(address);
  return new URL(address, globalThis.document?.baseURI ?? globalThis.location?.href);
}

/**
 * @param {URL} url
 * @param {string} name
 * @param {Watch} watch
 */
async function download(url, name, { onProgress, signal }) {
  const response = await fetch(url, { signal });
  if (!response.ok)
    throw new Error(`the server answered ${response.status} ${response.statusText}`);
  if (!onProgress || !response.body) return new Uint8Array(await response.arrayBuffer());

  const { headers } = response;
  const total = (!headers.has("content-encoding") && Number(headers.get("content-length"))) || null;
  const reader = response.body.getReader();
  const pieces = [];
  let loaded = 0;
  for (let next; !(next = await reader.read()).done; ) {
    pieces.push(next.value);
    loaded += next.value.length;
    onProgress({ name, stage: "fetching", loaded, total: total && loaded <= total ? total : null });
  }
  const bytes = new Uint8Array(loaded);
  for (const piece of pieces.reverse()) bytes.set(piece, (loaded -= piece.length));
  return bytes;
}

/**
 * Returns a private copy of the bytes, so the caller may then change or transfer its buffer.
 * @param {Source} source
 * @param {string} name
 * @param {Watch} watch
 * @returns {Promise<Uint8Array>}
 */
export async function readSource(source, name, watch = {}) {
  if (!isSource(source)) throw new InputError(`expected a URL or bytes, but got ${tagOf(source)}`);
  try {
    if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
    if (ArrayBuffer.isView(source))
      return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
    if (!isAddress(source)) return new Uint8Array(source).slice();

    const url = await urlOf(source);
    if (!isNode || url.protocol !== "file:") return await download(url, name, watch);
    const disk = await nodeModule("fs/promises");
    if (!(await disk.stat(url)).isFile()) throw new Error("this is not a regular file");
    return await disk.readFile(url, { signal: watch.signal });
  } catch (error) {
    throw watch.signal?.aborted
      ? watch.signal.reason
      : asTenonError(`${name}: cannot read it`, error);
  }
}

/**
 * The real folder of `file`, and then that of each link's target on the way to its contents.
 * @param {URL} file
 * @returns {Promise<string[]>}
 */
async function foldersAlong(file) {
  const [disk, { dirname, resolve }, { fileURLToPath }] = await Promise.all(
    ["fs/promises", "path", "url"].map(nodeModule),
  );
  const folders = [];
  for (let path = fileURLToPath(file); path;) {
    const folder = await disk.realpath(dirname(path));
    const target = await disk.readlink(path).catch(() => null);
    folders.push(folder);
    path = target && resolve(folder, target);
  }
  return folders;
}

/**
 * Whether `file` resolves to a path outside the model's folder, or that of its link's target. In the
 * Hugging Face cache both are links into CACHE/REPOSITORY/blobs. An entry there is the file, or a link
 * to CACHE/blobs/XX/HASH, which all repositories share.
 * @param {URL} file
 * @param {URL} model
 */
async function leavesFolder(file, model) {
  const [disk, { basename, dirname, join }] = await Promise.all(
    ["fs/promises", "path"].map(nodeModule),
  );
  const real = await disk.realpath(file).catch(() => null);
  if (real === null) return false;
  const ofModel = await foldersAlong(model);
  if (real.startsWith(join(ofModel[0], "/"))) return false;
  for (const blobs of ofModel.filter((folder) => basename(folder) === "blobs")) {
    if (dirname(dirname(real)) === join(blobs, "..", "..", "blobs"))
      return !(await foldersAlong(file)).includes(blobs);
    if (dirname(real) === blobs) return false;
  }
  return !real.startsWith(join(ofModel[ofModel.length - 1], "/"));
}

/**
 * Where a file of external data is. Its location is a path, and is never read as a URL.
 * @param {Source} model
 * @param {string} location  Relative, with no "..": the module has checked that.
 * @returns {Promise<URL>}
 */
export async function besideModel(model, location) {
  const data = `${nameOf(model, "model")}: its external data ${inQuotes(location)}`;
  const base = isAddress(model) ? await urlOf(model) : null;
  if (!base || /^(blob|data):/.test(base.protocol))
    throw new InputError(`${data} is missing; give it in the option externalData`);
  const url = new URL(`./${location.split("/").map(encodeURIComponent).join("/")}`, base);
  if (isNode && url.protocol === "file:" && (await leavesFolder(url, base)))
    throw new InvalidModelError(`${data} is outside the model's folder`);
  return url;
}
