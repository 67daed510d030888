// Navigation without reloads, the refresh, and the watch on that refresh.
(() => {
  const REFRESH_MS = 3000;
  const LOST_MS = 15000;
  const root = document.documentElement;
  let answeredAt = Date.now();
  let askedAt = Date.now();
  let waiting = true;
  let shownUrl = null;
  let shownPage = null;
  let picking = false;

  function ask() {
    waiting = true;
    askedAt = Date.now();
    window.dash_clientside.set_props("tick", { data: { at: askedAt, width: root.clientWidth, plotly: !!window.Plotly } });
  }

  // Dash drops the reply to a request once a newer one is sent, so a fixed timer would starve a slow page.
  function watch() {
    const lost = Date.now() - answeredAt > LOST_MS;
    root.classList.toggle("lost", lost);
    document.getElementById("lost").hidden = !lost;
    if (lost) document.title = "Not refreshing · sparehost";
    const due = waiting ? Date.now() - askedAt > LOST_MS : Date.now() - answeredAt > REFRESH_MS;
    if (due && document.getElementById("content")) ask();
  }

  // Markdown is drawn only once its script has loaded, and until then every part is empty.
  function showAnchor(tries = 100) {
    const part = document.querySelector(`[data-anchor="${CSS.escape(location.hash.slice(1))}"]`);
    if (part?.textContent) part.scrollIntoView();
    else if (part && tries) setTimeout(showAnchor, 100, tries - 1);
  }

  function arrive() {
    const page = location.pathname + new URLSearchParams(location.search).get("name");
    const sought = document.querySelector(".highlight, .sought");
    if (location.hash) showAnchor();
    else if (sought) sought.scrollIntoView({ block: "center" });
    else if (page !== shownPage && !history.state?.visited) scrollTo(0, 0);
    if (shownPage !== null && page !== shownPage) document.getElementById("content").focus({ preventScroll: true });
    // The field is drawn anew with each name that it takes, and the next may follow at once.
    if (picking) document.querySelector(".picker input")?.focus({ preventScroll: true });
    picking = false;
    history.replaceState({ visited: true }, "");
    shownPage = page;
  }

  function shown(state) {
    if (!state) return;
    answeredAt = Date.now();
    waiting = false;
    watch();
    root.classList.remove("loading");
    document.title = `${state.title} · sparehost`;
    if (state.url !== shownUrl) requestAnimationFrame(() => setTimeout(arrive));
    shownUrl = state.url;
  }

  function go(href) {
    const url = new URL(href, document.baseURI);
    if (url.href === location.href) return;
    const samePage = url.pathname + url.search === location.pathname + location.search;
    history.pushState(null, "", url);
    if (samePage) return showAnchor();
    root.classList.add("loading");
    dispatchEvent(new PopStateEvent("popstate"));
  }

  function setTheme(theme) {
    root.style.colorScheme = theme;
    dispatchEvent(new Event("themechange"));
  }

  function switchTheme() {
    const dark = (root.style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
    setTheme(dark ? "light" : "dark");
    localStorage.setItem("sparehost-theme", root.style.colorScheme);
  }

  // The newer clipboard API is missing on a page that is served without TLS.
  function copy(button) {
    getSelection().selectAllChildren(button.previousElementSibling);
    button.classList.toggle("copied", document.execCommand("copy"));
    setTimeout(() => button.classList.remove("copied"), 2000);
  }

  document.addEventListener("click", (event) => {
    if (event.target.closest("#theme")) return switchTheme();
    if (event.target.closest("#skip")) return document.getElementById("content").focus();
    if (event.target.matches(".copy")) return copy(event.target);
    const link = event.target.closest("a[href]");
    if (!link || link.hasAttribute("download") || link.origin !== location.origin) return;
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.hasAttribute("data-reload")) location.reload();
    else go(link.href);
  });

  document.addEventListener("submit", (event) => {
    event.preventDefault();
    const url = new URL(event.target.action);
    for (const [name, value] of new FormData(event.target)) {
      if (value.trim()) url.searchParams.set(name, value.trim());
      else url.searchParams.delete(name);
    }
    picking = !!event.target.closest(".picker");
    go(url);
  });

  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    document.querySelector(".top input").select();
  });

  // A laptop that wakes up must not show last night's verdicts, even for a second.
  document.addEventListener("visibilitychange", watch);
  setInterval(watch, 500);
  window.sparehost = { ...window.sparehost, go, ask };
  window.dash_clientside = {
    ...window.dash_clientside,
    sparehost: { shown, width: () => ({ width: root.clientWidth }) },
  };
  try {
    setTheme(localStorage.getItem("sparehost-theme") ?? "");
  } catch {
    // A browser that forbids storage follows the system's theme.
  }
})();
