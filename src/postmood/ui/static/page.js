const TYPING_PAUSE_MS = 200;
const element = (id) => document.getElementById(id);
const show = (id, isShown) => (element(id).hidden = !isShown);

let images = [];
// Whether OCR's text has arrived, and whether the user's own stands in for it.
let wasRead = false;
let isCorrected = false;
// Aborting a request drops its answer, and tells the server to stop working on it.
let postRequests = new AbortController();
let imageRequests = new AbortController();
let timer;

function renewed(controller) {
  controller.abort();
  return new AbortController();
}

function showError(message) {
  element("error").textContent = message ? `${message[0].toUpperCase()}${message.slice(1)}` : "";
  show("error", message);
}

function showWork(task) {
  element("task").textContent = task;
  element("explain").disabled = Boolean(task);
  show("working", task);
}

function showAnswer(html) {
  element("result").innerHTML = html;
  element("result").ariaBusy = false;
  show("explain", html);
}

// Resolves to the server's answer, or to null if the request was aborted.
async function ask(path, { signal }, texts = {}) {
  const body = new FormData();
  for (const image of images) body.append("image", image);
  for (const [name, text] of Object.entries(texts)) body.set(name, text);
  const answer = await fetch(path, { method: "POST", body, signal })
    .then((response) => response.json())
    .catch(() => ({ error: "the page got no answer. Is postmood still running?" }));
  return signal.aborted ? null : answer;
}

async function askAboutPost(path) {
  const correction = isCorrected ? { ocr_text: element("ocr").value } : {};
  const answer = await ask(path, postRequests, { text: element("text").value, ...correction });
  if (answer) {
    showWork("");
    showError(answer.error);
  }
  return answer;
}

async function predict() {
  const answer = await askAboutPost("predict");
  if (!answer) return;
  showAnswer(answer.html ?? "");
  if (!isCorrected) element("ocr").placeholder = answer.error ? "" : "No words were found";
  if (!isCorrected && !answer.error) {
    element("ocr").value = answer.ocr_text;
    wasRead = true;
  }
}

async function explain() {
  showWork("Trying the post without each of its parts…");
  const answer = await askAboutPost("explain");
  if (!answer || answer.error) return;
  const report = new DOMParser().parseFromString(answer.html, "text/html");
  element("why").replaceChildren(...report.querySelector("h1").childNodes);
  element("report").replaceChildren(report.getElementById("reasons"));
  URL.revokeObjectURL(element("save").href);
  element("save").href = URL.createObjectURL(new Blob([answer.html], { type: "text/html" }));
  show("explanation", true);
  element("explanation").scrollIntoView({ block: "nearest" });
}

function changed() {
  postRequests = renewed(postRequests);
  clearTimeout(timer);
  const hasPost = images.length > 0 || element("text").value.trim() !== "";
  show("welcome", !hasPost);
  show("clear", hasPost);
  show("reread", isCorrected);
  show("explanation", false);
  showError("");
  showWork(hasPost ? "Reading the post…" : "");
  element("result").ariaBusy = true;
  if (hasPost) timer = setTimeout(predict, TYPING_PAUSE_MS);
  else showAnswer("");
}

function readAgain() {
  wasRead = isCorrected = false;
  Object.assign(element("ocr"), { value: "", placeholder: "Reading…" });
  changed();
}

async function setImages(files) {
  imageRequests = renewed(imageRequests);
  images = files;
  element("name").textContent = element("name").title = files.map((file) => file.name).join(", ");
  for (const id of ["remove", "ocr-field"]) show(id, files.length);
  show("hint", !files.length);
  show("preview", false);
  showAnswer("");
  readAgain();
  // The server draws the preview, since a browser cannot show every format that postmood reads.
  const answer = files.length && (await ask("preview", imageRequests));
  if (answer?.picture) Object.assign(element("preview"), { src: answer.picture, hidden: false });
}

// The files are copied, because a browser reads a chosen one from the disk each time that it is sent.
async function takeFiles(files) {
  const mostBytes = Number(element("file").dataset.mostBytes);
  if (files.reduce((sum, file) => sum + file.size, 0) > mostBytes) {
    return showError(`the image was not added: a post's images may have ${mostBytes.toLocaleString("en")} bytes`);
  }
  await Promise.all(files.map(async (file) => new File([await file.arrayBuffer()], file.name))).then(setImages, () =>
    showError("the image was not added: its file could not be read"),
  );
}

async function takeExample({ text, image }) {
  const files = image ? [new File([await (await fetch(image)).blob()], image.split("/").pop())] : [];
  element("text").value = text;
  setImages(files);
}

element("text").oninput = changed;
element("ocr").oninput = () => {
  // An empty box says that the image has no words, but only once the user has seen what was read.
  isCorrected = wasRead || element("ocr").value !== "";
  element("ocr").placeholder = isCorrected ? "" : "Reading…";
  changed();
};
element("file").onchange = async ({ target }) => {
  if (target.files.length) await takeFiles([...target.files]);
  target.value = "";
};
element("remove").onclick = () => setImages([]);
element("clear").onclick = () => takeExample({ text: "" });
element("reread").onclick = readAgain;
element("explain").onclick = explain;
for (const example of document.querySelectorAll(".example")) example.onclick = () => takeExample(example.dataset);

const isTextBox = (target) => target instanceof HTMLTextAreaElement;
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  const files = [...event.dataTransfer.files];
  // Anywhere but in a text box, a dropped link would take the browser away from the page.
  if (files.length || !isTextBox(event.target)) event.preventDefault();
  if (files.length) takeFiles(files);
};
document.onpaste = (event) => {
  const { files, types } = event.clipboardData;
  // Word processors put a picture of the copied text on the clipboard too.
  if (!files.length || (isTextBox(event.target) && types.includes("text/plain"))) return;
  event.preventDefault();
  takeFiles([...files]);
};
// After Back, the browser may fill in the text again without an input event.
window.onpageshow = () => {
  if (!element("result").hasChildNodes() || !element("working").hidden) changed();
};
