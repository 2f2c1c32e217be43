// Adds keyboard shortcuts, confirmation dialogs, local times and live evaluation of a rule's sample.
// Every other feature works without this script.

const SAMPLE_DEBOUNCE_MS = 200;

// "/" focuses the search field. Ctrl+Enter or Cmd+Enter submits the focused form.
document.addEventListener("keydown", (event) => {
  const focusedField = event.target.closest("input, textarea, select");
  const searchField = document.querySelector("[role=search] input");
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.key === "/" && searchField && !focusedField && !hasModifier) {
    event.preventDefault();
    searchField.select();
    searchField.focus();
  } else if (event.key === "Enter" && hasModifier && focusedField?.form) {
    event.preventDefault();
    focusedField.form.requestSubmit();
  }
});

// A form with a `data-confirm` attribute is submitted only after the user confirms that message.
document.addEventListener("submit", (event) => {
  const message = event.target.dataset.confirm;
  if (message && !confirm(message)) event.preventDefault();
});

// Converts times from UTC to the browser's time zone.
for (const element of document.querySelectorAll("time[datetime]")) {
  const date = new Date(element.dateTime);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const options = { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
  element.textContent = date.toLocaleString([], options);
}

// Scrolls the selected node to the center of the tree.
const selectedNode = document.querySelector(".branches [aria-current]");
if (selectedNode) {
  const tree = selectedNode.parentElement;
  tree.scrollTop = selectedNode.offsetTop - tree.clientHeight / 2;
}

// Warns before leaving the editor with unsaved changes. Input in the sample panel is not a change.
const editorForm = document.querySelector("form.editor");
if (editorForm) {
  let hasUnsavedChanges = editorForm.dataset.unsaved === "true";
  editorForm.addEventListener("input", (event) => {
    if (!event.target.closest(".sample")) hasUnsavedChanges = true;
  });
  editorForm.addEventListener("submit", () => {
    hasUnsavedChanges = false;
  });
  addEventListener("beforeunload", (event) => {
    if (hasUnsavedChanges) event.preventDefault();
  });
}

const sampleResult = document.querySelector("#sample");
if (sampleResult) {
  let debounceTimer;
  let abortController;
  const evaluateSample = async () => {
    abortController?.abort();
    abortController = new AbortController();
    const { signal } = abortController;
    try {
      const body = new URLSearchParams(new FormData(editorForm));
      const response = await fetch(sampleResult.dataset.url, { method: "POST", body, signal, redirect: "error" });
      if (!response.ok) throw new Error(response.statusText);
      sampleResult.innerHTML = await response.text();
    } catch (error) {
      if (!signal.aborted) sampleResult.textContent = `The checks could not be evaluated: ${error.message}`;
    }
  };
  editorForm.addEventListener("input", () => {
    clearTimeout(debounceTimer);
    const isVisible = sampleResult.offsetParent !== null;
    if (isVisible) debounceTimer = setTimeout(evaluateSample, SAMPLE_DEBOUNCE_MS);
  });
  // Pressing Enter in a sample field must not submit the editor form.
  sampleResult.parentElement.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("input")) event.preventDefault();
  });
}
