// Draws the scene of scene.py with pyvis's copy of vis-network, and updates it in place.
(() => {
  const MARGIN = 2;
  const AT_RISK = ["down", "unprotected", "pending", "partial", "short", "unknown"];
  const holder = document.createElement("div");
  const tooltip = Object.assign(document.createElement("div"), { role: "tooltip", hidden: true });
  // The page scrolls to this, because it cannot scroll to a spot on a canvas.
  const anchor = document.createElement("i");
  let library, network, nodes, edges, scene, source, palette, font, pointer;
  let zoomed = false;
  let targets = [];

  function readPalette() {
    const probe = holder.parentNode.appendChild(document.createElement("i"));
    const tones = [...AT_RISK, "room", "protected", "spare", "idle", "excluded", "text", "soft", "line", "edge", "surface", "link"];
    const colours = tones.map((tone) => {
      probe.style.color = `var(--${tone})`;
      return [tone, getComputedStyle(probe).color];
    });
    font = getComputedStyle(probe).fontFamily;
    probe.remove();
    return Object.fromEntries(colours);
  }

  function paintFrames(context) {
    Object.assign(context, { fillStyle: palette.surface, strokeStyle: palette.line, lineWidth: 1 });
    for (const { x, y, width, height } of scene.frames) {
      context.beginPath();
      context.roundRect(x, y, width, height, 10);
      context.fill();
      context.stroke();
    }
    if (!scene.sought) return;
    const { x, y } = nodes.get(scene.sought);
    Object.assign(context, { strokeStyle: palette.link, lineWidth: 2.5 });
    context.beginPath();
    context.arc(x, y, 12, 0, 2 * Math.PI);
    context.stroke();
  }

  // Titles often differ only at one end, so the middle is cut out.
  function fitted(context, text, width) {
    let shown = text;
    for (let keep = Math.min(text.length >> 1, 40); keep > 0 && context.measureText(shown).width > width; keep--) {
      shown = `${text.slice(0, keep)}…${text.slice(-keep)}`;
    }
    return shown;
  }

  function paintCaptions(context) {
    targets = scene.captions.map(({ text, x, y, width, tone, align, href, node }) => {
      const sought = node && node === scene.sought;
      const bold = sought || tone === "title" || AT_RISK.includes(tone);
      context.font = `${bold ? 600 : 400} ${tone === "title" ? 14 : 12}px ${font}`;
      Object.assign(context, { textAlign: align, textBaseline: "middle", lineWidth: 4, lineJoin: "round" });
      Object.assign(context, { fillStyle: palette[tone] ?? palette[sought ? "link" : "text"], strokeStyle: palette.surface });
      // A host's label is squeezed instead, because a cut could make it look like another's.
      const shown = node ? text : fitted(context, text, width);
      context.strokeText(shown, x, y, width);
      context.fillText(shown, x, y, width);
      const used = Math.min(context.measureText(shown).width, width);
      const left = x - { left: 0, center: used / 2, right: used }[align];
      return { left, right: left + used, y, href, node, tip: shown === text ? "" : text };
    });
  }

  function targetAt(point) {
    const { x, y } = network.DOMtoCanvas(point);
    const caption = targets.find((t) => t.href && x >= t.left && x <= t.right && Math.abs(y - t.y) < 10);
    const node = nodes.get(network.getNodeAt(point) ?? caption?.node ?? "");
    return node ? { href: node.href, node: node.id, tip: node.tip } : caption;
  }

  function within({ clientX, clientY }) {
    const { left, top } = holder.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  // The tooltips of vis-network stay when the pointer leaves the canvas, and after a touch.
  function pointAt(event) {
    const target = event && targetAt(within(event));
    const marked = [target?.node ?? scene.sought].filter(Boolean);
    if (String(marked) !== String(network.getSelectedNodes())) network.selectNodes(marked);
    holder.style.cursor = target ? "pointer" : "";
    Object.assign(tooltip, { hidden: !target?.tip, textContent: target?.tip ?? "" });
    pointer = event;
    if (tooltip.hidden) return;
    const { clientWidth, clientHeight } = document.documentElement;
    const below = event.clientY + 16 + tooltip.offsetHeight < clientHeight;
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, clientWidth - tooltip.offsetWidth - 4))}px`;
    tooltip.style.top = `${below ? event.clientY + 16 : event.clientY - 8 - tooltip.offsetHeight}px`;
  }

  const pointAway = () => network && pointAt(null);

  const fullScale = () => holder.clientWidth / (scene.width + 2 * MARGIN);

  function setZoomed(value) {
    zoomed = value;
    holder.classList.toggle("zoomed", zoomed);
    network.setOptions({ interaction: { dragView: zoomed } });
  }

  // The canvas is as tall as the scene, so that the page scrolls and the text keeps its size.
  function fit() {
    const scale = Math.min(fullScale(), 1.25);
    holder.style.height = `${Math.ceil((scene.height + 2 * MARGIN) * scale)}px`;
    network.setSize("100%", "100%");
    network.moveTo({ scale, position: { x: scene.width / 2, y: scene.height / 2 } });
    setZoomed(false);
    network.redraw();
  }

  // What lies under `point` stays there.
  function zoom(factor, point) {
    const [before, centre, fixed] = [network.getScale(), network.getViewPosition(), network.DOMtoCanvas(point)];
    const scale = Math.min(before * factor, 4);
    pointAway();
    if (scale <= Math.min(fullScale(), 1.25)) return fit();
    const along = (axis) => fixed[axis] + ((centre[axis] - fixed[axis]) * before) / scale;
    network.moveTo({ scale, position: { x: along("x"), y: along("y") } });
    setZoomed(true);
  }

  function middleOfWhatIsSeen() {
    const { left, right, top, bottom } = holder.getBoundingClientRect();
    return within({ clientX: (left + right) / 2, clientY: (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2 });
  }

  function scrollToSought() {
    anchor.style.top = `${network.canvasToDOM(nodes.get(scene.sought)).y}px`;
    anchor.scrollIntoView({ block: "center" });
  }

  function create() {
    [nodes, edges] = [new vis.DataSet(), new vis.DataSet()];
    network = new vis.Network(holder, { nodes, edges }, { ...scene.options, autoResize: false });
    network.on("beforeDrawing", paintFrames);
    network.on("afterDrawing", paintCaptions);
    network.on("click", ({ pointer }) => {
      const target = targetAt(pointer.DOM);
      if (target) window.sparehost.go(target.href);
    });
    holder.append(tooltip, anchor);
    // A finger cannot hover, and its tap opens the host's page.
    holder.addEventListener("pointermove", (event) => pointAt(event.pointerType === "touch" || event.buttons ? null : event));
    for (const type of ["pointerleave", "pointerdown"]) holder.addEventListener(type, pointAway);
    // vis-network would swallow the wheel, and with it the page's scrolling.
    const onWheel = (event) => {
      event.stopPropagation();
      if (!event.ctrlKey) return;
      event.preventDefault();
      // A touchpad sends many small steps, and a wheel a few large ones.
      zoom(Math.exp(-Math.max(-15, Math.min(event.deltaY, 15)) / 100), within(event));
    };
    holder.addEventListener("wheel", onWheel, { capture: true, passive: false });
    window.sparehost.graph = { network, nodes, edges };
  }

  function replace(set, items) {
    const kept = new Set(items.map((item) => item.id));
    set.remove(set.getIds().filter((id) => !kept.has(id)));
    set.update(items);
  }

  function coloured(node) {
    const colour = { border: palette[node.tone], background: palette[node.hollow ? "surface" : node.tone] };
    return { ...node, label: undefined, title: undefined, tip: node.title, color: { ...colour, highlight: colour } };
  }

  function draw(place) {
    const moved = holder.parentNode !== place;
    if (moved) place.append(holder);
    const colours = readPalette();
    if (!moved && source === place.dataset.scene && JSON.stringify(colours) === JSON.stringify(palette)) return;
    const before = scene;
    [palette, source] = [colours, place.dataset.scene];
    scene = JSON.parse(source);
    if (!network) create();
    replace(nodes, scene.nodes.map(coloured));
    replace(edges, scene.edges.map((edge) => ({ ...edge, color: { color: palette[edge.tone], highlight: palette.text } })));
    const stays = !moved && before.view === scene.view;
    if (zoomed && before.view === scene.view) network.redraw();
    else fit();
    pointAt(stays ? pointer : null);
    anchor.className = scene.sought ? "sought" : "";
    if (scene.sought && (!stays || before.sought !== scene.sought)) scrollToSought();
  }

  function update() {
    const place = document.getElementById("graph");
    if (!place) return;
    if (window.vis) return draw(place);
    if (library) return;
    library = document.head.appendChild(Object.assign(document.createElement("script"), { src: "vis-network.js" }));
    library.onload = update;
    library.onerror = () => setTimeout(() => (library = null), 3000);
  }

  const isOurs = ({ target }) => holder.contains(target) || target === holder.parentNode;
  new MutationObserver((changes) => {
    if (changes.some((change) => change.attributeName === "data-scene" || !isOurs(change))) update();
  }).observe(document.documentElement, { subtree: true, childList: true, attributeFilter: ["class", "data-scene"] });
  addEventListener("themechange", update);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update);
  addEventListener("resize", () => holder.isConnected && !zoomed && fit());
  addEventListener("scroll", pointAway);
  document.addEventListener("click", ({ target }) => {
    if (target.dataset?.zoom && network) zoom(Number(target.dataset.zoom), middleOfWhatIsSeen());
  });
})();
