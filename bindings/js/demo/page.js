// The page's controls. Whenever the model, the device or the image changes, it detects again.
import { Detector } from "./detector.js";
import { draw, marksOf } from "./draw.js";

/** @typedef {{name: string, source: string | File, externalData?: Record<string, File>}} Model */

/** @type {(id: string) => any} */
const byId = (id) => document.getElementById(id);

/** @type {Model[]} By the value of each one's option. */
const models = [];
/** @type {Detector | undefined} */
let detector;
/** @type {ImageBitmap | undefined} */
let image;
/** @type {{marks: import("./draw.js").Mark[], fit: import("./letterbox.js").Fit} | undefined} */
let found;
/** Counts the changes, so that a detection that began before the latest change is dropped. */
let turn = 0;

/** @param {number} bytes */
const megabytes = (bytes) => `${(bytes / 1e6).toFixed(bytes < 1e5 ? 2 : 1)} MB`;

/**
 * @param {string} text
 * @param {number | "busy" | "idle"} progress  A share, where one is known.
 */
function showStatus(text, progress = "idle") {
  byId("status").textContent = text;
  byId("progress").hidden = progress === "idle";
  if (typeof progress === "number") byId("progress").value = progress;
  else byId("progress").removeAttribute("value");
  byId("again").disabled = progress !== "idle" || !detector || !image;
}

/** @param {string} message  Empty clears it. */
function showError(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

/** @param {Record<string, number | undefined>} times  Milliseconds. */
function showTimes(times) {
  byId("times").hidden = false;
  for (const [name, time] of Object.entries(times))
    byId(`${name}-time`).textContent =
      time === undefined ? "–" : `${time.toFixed(time < 100 ? 1 : 0)} ms`;
}

function showObjects() {
  const least = byId("score").valueAsNumber;
  const marks = found?.marks.filter(({ score }) => score >= least) ?? [];
  /** @param {import("./draw.js").Mark[]} shown */
  const drawOnly = (shown) => image && draw(byId("picture"), image, shown, found?.fit);
  const rows = marks.map((mark) => {
    const row = document.createElement("li");
    for (const text of [mark.name, mark.score.toFixed(2)])
      row.appendChild(document.createElement("span")).textContent = text;
    row.style.setProperty("--colour", mark.colour);
    row.onpointerenter = () => drawOnly([mark]);
    return row;
  });
  byId("objects").replaceChildren(...rows);
  byId("objects").onpointerleave = () => drawOnly(marks);
  byId("count").value = marks.length;
  byId("found").hidden = !found;
  byId("score-value").value = least.toFixed(2);
  drawOnly(marks);
}

/** @param {Model} model */
function load({ name, source, externalData }) {
  const device = byId("webgpu").checked ? "webgpu" : "cpu";
  showStatus(`Opening ${name}…`, "busy");
  byId("times").hidden = true;
  return new Detector(source, { device, externalData }, ({ stage, loaded, total }) => {
    if (stage === "compiling") showStatus(`Compiling ${name}, and running it once…`, "busy");
    else showStatus(`Fetching ${name}: ${megabytes(loaded)}`, total ? loaded / total : "busy");
  });
}

async function detect() {
  const own = ++turn;
  const model = models[byId("model").value];
  found = undefined;
  showObjects();
  showError("");
  if (!model) return showStatus("Choose a model.");
  try {
    const working = (detector ??= load(model));
    const { device, times } = await working.ready;
    if (own !== turn) return;
    showTimes({ ...times, run: undefined });
    if (!image) return showStatus(`${model.name} is ready. Drop an image.`);

    showStatus(`Running ${model.name}…`, "busy");
    const findings = await working.find(image, Number(byId("score").min));
    if (own !== turn) return;
    found = { marks: marksOf(findings, image), fit: findings.fit };
    showObjects();
    showTimes({ run: findings.milliseconds });
    showStatus(`${model.name} on ${device}`);
  } catch (error) {
    if (own !== turn) return;
    // Its device may have been lost, so the next attempt starts afresh.
    dropDetector();
    showError(error instanceof Error ? error.message : String(error));
    showStatus("Try again, or choose another model or device.");
    byId("again").disabled = false;
  }
}

function dropDetector() {
  detector?.close();
  detector = undefined;
}

function reload() {
  dropDetector();
  return detect();
}

/**
 * @param {Model} model
 * @param {number} bytes
 */
function addModel(model, bytes) {
  const option = new Option(`${model.name} (${megabytes(bytes)})`, String(models.push(model) - 1));
  return byId("model").appendChild(option);
}

/** @param {File[]} files  A model, and any external data. */
function openModel(files) {
  const source = files.find(({ name }) => /\.onnx$/i.test(name)) ?? files[0];
  const others = files.filter((file) => file !== source).map((file) => [file.name, file]);
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  addModel(
    { name: source.name, source, externalData: Object.fromEntries(others) },
    bytes,
  ).selected = true;
  return reload();
}

/** @param {File[]} files */
async function openImage([file]) {
  try {
    image = await createImageBitmap(file);
  } catch {
    return showError(`${file.name}: this is not an image that the browser can read`);
  }
  byId("invitation").hidden = true;
  byId("picture").hidden = false;
  return detect();
}

/** @param {DataTransfer | null} transfer  What was dropped or pasted: an image, a model or both. */
function openAny(transfer) {
  const files = [...(transfer?.files ?? [])];
  const hasModel = files.some(({ name }) => /\.onnx$/i.test(name));
  const images = files.filter(({ type }) => !hasModel || type.startsWith("image/"));
  if (hasModel) openModel(files.filter((file) => !images.includes(file)));
  if (images.length > 0) openImage(images);
}

async function listModels() {
  const response = await fetch("../models.json").catch(() => null);
  /** @type {{path: string[], bytes: number}[]} */
  const served = response?.ok ? await response.json() : [];
  for (const { path, bytes } of served) {
    const name = path.join("/").replace(/(\/model)?\.onnx$/i, "");
    addModel(
      {
        name,
        source: new URL(`../models/${path.map(encodeURIComponent).join("/")}`, location.href).href,
      },
      bytes,
    );
  }
  if (models.length === 0) showStatus("No models are served here. Open a local one.");
}

async function lookForWebGpu() {
  const { gpu } = /** @type {any} */ (navigator);
  const adapter = await gpu?.requestAdapter().catch(() => null);
  const lack = gpu ? "the browser found no adapter" : "this browser does not offer it";
  const slow = "WebGPU runs in software here, so it is slow and its times mean nothing.";
  byId("webgpu").disabled = !adapter;
  byId("webgpu-note").textContent = !adapter
    ? `WebGPU is missing: ${lack}. WebAssembly still works.`
    : adapter.info?.isFallbackAdapter
      ? slow
      : "WebGPU is available.";
}

for (const id of ["model", "cpu", "webgpu"]) byId(id).onchange = reload;
for (const [id, open] of Object.entries({ "model-files": openModel, "image-file": openImage })) {
  byId(id).onchange = () => {
    const files = [...byId(id).files];
    byId(id).value = ""; // Or choosing the same file again would be no change.
    if (files.length > 0) open(files);
  };
}
byId("again").onclick = detect;
byId("score").oninput = showObjects;
document.onpaste = ({ clipboardData }) => openAny(clipboardData);
document.ondragover =
  document.ondragleave =
  document.ondrop =
    (event) => {
      event.preventDefault();
      document.body.classList.toggle("dragging", event.type === "dragover");
      if (event.type === "drop") openAny(event.dataTransfer);
    };

detect();
listModels();
lookForWebGpu();
