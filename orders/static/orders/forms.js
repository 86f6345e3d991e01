// Sends a form only when the server will take it, so that what was typed never leaves the page for nothing.
const DOUBLE_CLICK_MS = 1000;

const dialog = document.querySelector("#not-sent");
const csrfSecret = () => document.cookie.match(/(?:^|; )csrftoken=([^;]*)/)?.[1];
let secretAtLoad = csrfSecret();
let busy = false;
let cleared = false;

// Returns why no form can be sent now, if there is a reason.
async function obstacle() {
  const options = { redirect: "manual", signal: AbortSignal.timeout(10000) };
  const response = await fetch(dialog.dataset.sessionUrl, options).catch(() => null);
  if (response?.type === "opaqueredirect") return "logged-out";
  if (!response?.ok) return "no-answer";
  // Logging in again changes the secret. Otherwise the token stays: it names this page's submission.
  if (csrfSecret() !== secretAtLoad) {
    const token = await response.text();
    for (const input of document.getElementsByName("csrfmiddlewaretoken")) input.value = token;
    secretAtLoad = csrfSecret();
  }
}

async function onSubmit(event) {
  const { target: form, submitter } = event;
  if (cleared || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  event.stopPropagation();
  if (busy) return;
  busy = true;
  // A live page may change while the server is asked, and must not change what was agreed to.
  form.toggleAttribute("data-sending", true);
  const reason = await obstacle();
  if (reason) {
    for (const text of dialog.querySelectorAll("[data-when]")) text.hidden = text.dataset.when !== reason;
    dialog.showModal();
  } else {
    cleared = true;
    form.requestSubmit(submitter?.form === form ? submitter : null);
    cleared = false;
  }
  form.toggleAttribute("data-sending", false);
  setTimeout(() => (busy = false), reason ? 0 : DOUBLE_CLICK_MS);
}

document.addEventListener("submit", onSubmit, { capture: true });
addEventListener("pageshow", () => (busy = false));
