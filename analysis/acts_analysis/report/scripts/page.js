// Draws the page from its address, whenever that changes.

const TITLE = document.title;
let isDrawing = false;

// Each step of the history remembers how far it was scrolled.
const rememberScroll = () => isDrawing || history.replaceState({ scroll: scrollY }, "");

async function showPage() {
  const [before, scroll] = [here?.section, history.state?.scroll];
  readAddress();
  const [asked, hash] = [here, location.hash];
  isDrawing = true;
  document.body.dataset.drawn = "";
  for (const section of SECTIONS) section.hidden = section !== here.section;
  for (const link of document.querySelectorAll("a[data-section]")) {
    link.href = linkTo(link.dataset.section);
    link.ariaCurrent = link.dataset.section === here.section.id ? "page" : null;
  }
  const heading = here.section.querySelector("h2");
  document.title = `${heading.textContent} · ${TITLE}`;
  pointAt([]);
  showChoices();
  showTables();
  if (before !== here.section) {
    const nav = document.querySelector("nav > div");
    nav.scrollLeft = nav.querySelector("[aria-current]").offsetLeft - nav.clientWidth / 3;
    scrollTo(0, 0);
    if (before) heading.focus({ preventScroll: true });
  }
  await Promise.all([showFigures(), showSamples()]);
  if (asked !== here || hash !== location.hash) return;
  if (scroll != null) scrollTo(0, scroll);
  isDrawing = false;
  document.body.dataset.drawn = location.hash || "#"; // for whoever drives the page with a script
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const use = (isDark) => (byId("theme").ariaPressed = document.documentElement.classList.toggle("dark", isDark));
  // Storage is barred in some frames. There the choice lasts until the page is left.
  const stored = (act) => { try { return act(localStorage); } catch { return null; } };
  const useChosen = () => use(JSON.parse(stored((store) => store.getItem("acts-dark"))) ?? system.matches);
  byId("theme").addEventListener("click", () => {
    const isDark = use(!document.documentElement.classList.contains("dark"));
    stored((store) => (isDark === system.matches ? store.removeItem("acts-dark") : store.setItem("acts-dark", isDark)));
  });
  system.addEventListener("change", useChosen);
  useChosen();
}

function afterPause(act) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, 150);
  };
}

startTheme();
history.scrollRestoration = "manual";
byId("skip").addEventListener("click", () => here.section.querySelector("h2").focus());
addEventListener("hashchange", showPage);
addEventListener("resize", afterPause(showFigures));
addEventListener("scroll", afterPause(rememberScroll), { passive: true });
addEventListener("click", rememberScroll, { capture: true });
showPage();
if (IS_SERVED) follow();
