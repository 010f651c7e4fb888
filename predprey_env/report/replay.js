// Plays the teams of the #replays section in step with each other.
(() => {
  const STEPS_PER_SECOND = 15, TRAIL = 15;
  // Positions are thousandths of the arena's half-width; bodies can sink a little into a wall.
  const WALL = 1000, VIEW = 1090;

  const section = document.getElementById("replays");
  const teams = JSON.parse(section.querySelector("[type='application/json']").textContent);
  const [button, menu, slider, counter] = section.querySelector(".controls").children;
  const figures = section.querySelectorAll("figure");
  let time = 0, frame = null;

  function circle(pen, [x, y], radius) {
    pen.beginPath();
    pen.arc(x, -y, radius, 0, 2 * Math.PI);
  }

  function drawArena(pen) {
    const scale = pen.canvas.width / (2 * VIEW);
    pen.setTransform(scale, 0, 0, scale, VIEW * scale, VIEW * scale);
    pen.clearRect(-VIEW, -VIEW, 2 * VIEW, 2 * VIEW);
    Object.assign(pen, { fillStyle: "#f6f7f9", strokeStyle: "#9aa1ab", lineWidth: 6 });
    pen.fillRect(-WALL, -WALL, 2 * WALL, 2 * WALL);
    pen.strokeRect(-WALL, -WALL, 2 * WALL, 2 * WALL);
  }

  function drawTeam({ bodies, episodes }, figure) {
    const { positions, hits, discs } = episodes[menu.selectedIndex];
    const step = Math.min(Math.floor(time), hits.length - 1);
    const next = positions[Math.min(step + 1, hits.length - 1)];
    const now = positions[step].map((place, body) =>
      place.map((value, axis) => value + (time % 1) * (next[body][axis] - value)));
    const pen = figure.querySelector("canvas").getContext("2d");
    drawArena(pen);
    pen.fillStyle = "#009e7326";
    for (const [x, y, radius] of discs[step]) {
      circle(pen, [x, y], radius);
      pen.fill();
    }
    Object.assign(pen, { lineWidth: 14, lineJoin: "round", globalAlpha: 0.35 });
    bodies.forEach(({ colour }, body) => {
      pen.beginPath();
      for (const places of [...positions.slice(Math.max(0, step - TRAIL), step + 1), now]) {
        pen.lineTo(places[body][0], -places[body][1]);
      }
      pen.strokeStyle = colour;
      pen.stroke();
    });
    Object.assign(pen, { globalAlpha: 1, font: "bold 90px sans-serif", textAlign: "center" });
    bodies.forEach(({ colour, radius, label, isPrey }, body) => {
      circle(pen, now[body], radius * WALL);
      pen.fillStyle = colour;
      pen.fill();
      pen.fillStyle = pen.strokeStyle = "#1b1f24";
      pen.fillText(label, now[body][0], 32 - now[body][1]);
      if (isPrey && hits[step] > hits[step - 1]) {
        circle(pen, now[body], radius * WALL + 40);
        pen.stroke();
      }
    });
    figure.querySelector(".tally").textContent = `hits: ${hits[step]}`;
  }

  function show(newTime) {
    slider.max = Math.max(...teams.map((team) => team.episodes[menu.selectedIndex].hits.length)) - 1;
    time = Math.min(newTime, slider.max);
    slider.value = Math.floor(time);
    counter.textContent = `step ${slider.value}`;
    teams.forEach((team, index) => drawTeam(team, figures[index]));
  }

  function pause() {
    cancelAnimationFrame(frame);
    frame = null;
    button.textContent = "Play";
  }

  function play() {
    const from = time < slider.max ? time : 0, started = performance.now();
    const tick = () => {
      show(from + ((performance.now() - started) * STEPS_PER_SECOND) / 1000);
      if (time < slider.max) frame = requestAnimationFrame(tick);
      else pause();
    };
    button.textContent = "Pause";
    tick();
  }

  button.onclick = () => (frame === null ? play() : pause());
  slider.oninput = () => { pause(); show(slider.valueAsNumber); };
  menu.onchange = () => { pause(); show(0); };
  show(0);
})();
