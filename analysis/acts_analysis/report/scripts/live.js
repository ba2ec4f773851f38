// A served page follows its run: it loads again when there are new results, unless the reader is busy with a sample.

const POLL_MS = 2000;

function stateOf(status) {
  const progress = status.planned ? `${count(status.stored)} of ${counted(status.planned, "sample")}` : counted(status.stored, "sample");
  if (status.error) return `Not up to date: ${status.error}`;
  if (status.is_running) return `Running: ${progress} read`;
  if (status.is_behind) return "Reading new results";
  return status.stored < status.planned ? `Stopped at ${progress}` : "";
}

async function follow() {
  const [state, update, following] = ["live-state", "live-update", "live-follow"].map(byId);
  try {
    const status = await ask("status");
    const isStale = status.version !== DATA.version;
    const words = stateOf(status);
    if (state.textContent !== words) state.textContent = words;
    following.parentNode.hidden = !status.is_running && !isStale;
    update.hidden = !isStale;
    update.onclick = () => location.reload();
    const isBusy = given("left") || document.activeElement.matches("main :is(select, input, .chart)") || !byId("tip").hidden || !getSelection().isCollapsed;
    if (isStale && following.checked && !isBusy) location.reload();
  } catch (error) {
    state.textContent = error.message;
  }
  setTimeout(follow, POLL_MS);
}
