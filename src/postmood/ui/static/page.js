const TYPING_PAUSE_MS = 200;
const element = (id) => document.getElementById(id);

let image = null;
// "unread", then "read" once OCR has answered, and "corrected" once the user has typed over that.
let ocrState = "unread";
// Counts the post's changes, so that a slow answer to an earlier version is dropped.
let version = 0;
let timer;

async function ask(path, sendsOcrText) {
  const asked = version;
  const body = new FormData();
  body.set("text", element("text").value);
  if (image) body.set("image", image);
  if (image && sendsOcrText) body.set("ocr_text", element("ocr").value);
  const answer = await fetch(path, { method: "POST", body })
    .then((response) => response.json())
    .catch(() => ({ error: "postmood did not answer; is it still running?" }));
  if (asked !== version) return null;
  element("error").textContent = answer.error ?? "";
  element("error").hidden = !answer.error;
  return answer;
}

function made(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

async function predict() {
  const result = await ask("predict", ocrState !== "unread");
  if (!result) return;
  element("result").hidden = Boolean(result.error);
  if (result.error) return;
  if (image && ocrState === "unread") {
    element("ocr").value = result.ocr_text;
    ocrState = "read";
  }
  element("label").textContent = result.label;
  element("probabilities").replaceChildren(
    ...Object.entries(result.probabilities).flatMap(([label, value]) => [
      made("span", { textContent: label }),
      made("progress", { value, ariaLabel: label }),
      made("span", { textContent: `${Math.round(100 * value)}%` }),
    ]),
  );
  element("notes").textContent = [`Model: ${result.model}`, ...result.warnings].join("; ");
  element("result").ariaBusy = false;
  element("explain").disabled = false;
}

function changed() {
  version += 1;
  clearTimeout(timer);
  for (const id of ["report", "save", "working", "error"]) element(id).hidden = true;
  element("result").ariaBusy = true;
  element("explain").disabled = true;
  if (image || element("text").value.trim()) timer = setTimeout(predict, TYPING_PAUSE_MS);
  else element("result").hidden = true;
}

function setImage(file) {
  image = file;
  ocrState = "unread";
  element("ocr").value = element("file").value = "";
  URL.revokeObjectURL(element("preview").src);
  if (file) Object.assign(element("preview"), { src: URL.createObjectURL(file), alt: file.name });
  for (const id of ["preview", "remove", "ocr-field"]) element(id).hidden = !file;
  element("hint").hidden = Boolean(file);
  changed();
}

async function explain() {
  element("explain").disabled = true;
  element("working").hidden = false;
  // Uncorrected, the image is read again, so that the explanation has its boxes.
  const answer = await ask("explain", ocrState === "corrected");
  if (!answer) return;
  element("explain").disabled = false;
  element("working").hidden = true;
  if (answer.error) return;
  URL.revokeObjectURL(element("save").href);
  element("save").href = URL.createObjectURL(new Blob([answer.html], { type: "text/html" }));
  element("report").srcdoc = answer.html;
  element("report").hidden = element("save").hidden = false;
}

function fitReport() {
  element("report").style.height = `${element("report").contentDocument.documentElement.offsetHeight + 4}px`;
}

function takeFile(event, transfer) {
  if (!transfer.files.length) return;
  event.preventDefault();
  setImage(transfer.files[0]);
}

element("text").oninput = changed;
element("ocr").oninput = () => {
  ocrState = "corrected";
  changed();
};
element("file").onchange = (event) => takeFile(event, event.target);
element("remove").onclick = () => setImage(null);
element("explain").onclick = explain;
element("report").onload = window.onresize = fitReport;
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => takeFile(event, event.dataTransfer);
document.onpaste = (event) => takeFile(event, event.clipboardData);
