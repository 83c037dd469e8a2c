// The report as a person uses it: with real key presses, clicks, Back and reloads.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, test } from "node:test";
import { checkErrors, folder, number, open, page, passdag, press, read, reload, repository, rowsNamed, tab, table, text, texts, type } from "./support.js";

copyFileSync(repository("examples/inputs/sieve.c"), join(folder, "sieve.c"));
copyFileSync(repository("tests/inputs/shapes.cpp"), join(folder, "shapes.cpp"));
copyFileSync(join(process.env.PROGRAMS, "zlib-deflate.bc"), join(folder, "deflate.bc"));
const O2 = ["-p", "default<O2>"];
passdag("sieve.c", ...O2, "-o", "sieve.ll", "--report", "sieve.html");
passdag("deflate.bc", ...O2, "-o", "deflate.ll", "--report", "deflate.html", "--time-passes=deflate.json");

afterEach(checkErrors);

const title = () => text("#about h2");
const chosenTab = () => text("#tabs [aria-pressed=true]");
const tabNames = () => texts("#tabs button");
const marked = () => texts("#diff .code:is(.gone, .new)");
/** The part of the timeline's axis that is in sight. */
const sight = () => page.evaluate("({ from: timeline.from, span: timeline.span })");
const isNear = (a, b) => Math.abs(a - b) < 0.01;

async function find(name) {
  await press("f");
  await type(name);
  await press("Enter");
}

/** Moves down the list of changes with `j`, to the next one by `pass`. */
async function stepTo(pass) {
  for (let left = 100; !(await title()).startsWith(`${pass} `); left--) {
    assert.ok(left, `there is no change by ${pass}`);
    await press("j");
  }
}

async function chooseLastChange() {
  await page.locator("#steps .chosen").click();
  await press("End");
}

/** The number of instructions in the text of a module. */
const instructionsIn = (module) => module.split("\n").filter((line) => /^ {2}[%a-z]/.test(line)).length;

test("f and typing find a function, and Tab leaves the box", async () => {
  await open("deflate.html");
  await press("f");
  await type("longest");
  assert.equal(await page.inputValue("#filter"), "longest");
  assert.match(await title(), /on function longest_match$/);
  await press("Tab");
  assert.match(await text(":focus"), /longest_match/);

  await press("f");
  await type("deflate_");
  await press("ArrowDown");
  await press("ArrowDown");
  await press("Enter");
  assert.match(await title(), /on function deflate_huff$/);
  await find("deflate");
  assert.match(await title(), /on function deflate$/);
  await find("nothing like it");
  assert.ok(await page.getByText("No name holds this text.").isVisible());
});

test("Back and Forward go through the views", async () => {
  await open("sieve.html");
  const first = await title();
  await tab("Passes");
  await rowsNamed("#tables", "licm").click();
  await press("/");
  await type("count");
  await page.goBack();
  assert.deepEqual([await chosenTab(), await page.inputValue("#search")], ["Changes", ""]);
  assert.match(await title(), /^licm /);
  await page.goBack();
  assert.equal(await chosenTab(), "Passes");
  await page.goBack();
  assert.deepEqual([await chosenTab(), await title()], ["Changes", first]);
  await page.goForward();
  assert.equal(await chosenTab(), "Passes");
});

test("a reload keeps the opened row of each table", async () => {
  for (const name of ["Passes", "Size", "Recomputed", "Wasted work"]) {
    await open("sieve.html");
    await tab(name);
    await page.locator("#tables tbody tr").nth(1).click();
    await press("j");
    const view = async () => [await title(), await text("#side"), await text("#steps .chosen")];
    const before = await view();
    await reload();
    assert.deepEqual(await view(), before, name);
  }
});

test("a reload keeps the zoom, the sorting and the followed values", async () => {
  await open("sieve.html");
  await find("count_primes");
  await page.locator("#diff .name").first().click();
  await page.click("#zoom-in");
  await page.click("#zoom-in");
  const [zoom, pinned] = [await sight(), await texts("#diff .pin")];
  await tab("Passes");
  await page.getByRole("button", { name: "pass", exact: true }).click();
  const rows = await table();
  await reload();
  assert.deepEqual(await table(), rows);
  await tab("Changes");
  const again = await sight();
  assert.ok(isNear(again.from, zoom.from) && isNear(again.span, zoom.span) && pinned.length > 0);
  assert.deepEqual(await texts("#diff .pin"), pinned);
});

test("the graph lists what memoryssa needs and what needs it", async () => {
  const { edges } = JSON.parse(passdag("graph", ...O2, "--format", "json"));
  const ends = (own, far) => [...new Set(edges.filter((edge) => edge[own] === "memoryssa").map((edge) => edge[far]))].sort();
  await open("sieve.html");
  await tab("Graph");
  assert.ok(await page.locator(".near .card").isVisible(), "a large graph opens at one pass");
  await press("/");
  await type("memoryssa");
  assert.deepEqual((await texts(".near .to .node")).sort(), ends("from", "to"));
  assert.deepEqual((await texts(".near .from .node")).sort(), ends("to", "from"));
  for (const node of await page.locator(".near .node").all()) {
    const { x, width, height } = await node.boundingBox();
    assert.ok(height >= 14 && x + width <= 1400);
  }
  await page.locator(".near").getByRole("button", { name: "domtree" }).click();
  assert.equal(await text(".near h2"), "domtree");
  await page.getByRole("button", { name: "Whole graph" }).click();
  assert.ok((await page.locator("#graph .focus text.name").boundingBox()).height >= 10);
});

test("two equal versions have no difference", async () => {
  const loop = "br label %2\n2:\n%3 = phi i32 [ 0, %1 ], [ %4, %2 ]\n%4 = add i32 %3, 1\n%5 = icmp slt i32 %4, %0\nbr i1 %5, label %2, label %6\n6:\nret i32 %4";
  writeFileSync(join(folder, "loop.ll"), `define i32 @f(i32 %0) {\n${loop}\n}\n`);
  passdag("loop.ll", "-p", "lcssa,instsimplify", "-o", "/dev/null", "--report", "undo.html");
  await open("undo.html");
  await find("f");
  await rowsNamed("#steps", "parse-ir").click();
  await rowsNamed("#steps", "lcssa").click({ modifiers: ["Shift"] });
  assert.notDeepEqual(await marked(), []);
  await rowsNamed("#steps", "instsimplify").click({ modifiers: ["Shift"] });
  assert.equal(await title(), "From parse-ir to instsimplify on f same");
  assert.deepEqual(await marked(), []);

  await open("deflate.html");
  const unequal = await page.evaluate(() => {
    const twins = versions.entries.filter((entry) => isUndoing(entry) && versions.print(entry) === versions.print(entry.twin));
    return [twins.length, twins.filter((entry) => tallyOf(compare(entry.twin, entry)).added).length];
  });
  assert.ok(unequal[0] > 0 && unequal[1] === 0, `${unequal}`);
});

test("the module's last change is the output, and each line names its own pass", async () => {
  for (const [name, module] of [["sieve", "sieve.c"], ["deflate", "deflate.bc"]]) {
    await open(`${name}.html`);
    await rowsNamed("#units", module).click();
    await chooseLastChange();
    await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
    await page.click("#copy");
    const tight = (text) => text.replace(/ +/g, " ");
    assert.ok(tight(await page.evaluate("navigator.clipboard.readText()")) === tight(read(`${name}.ll`)), name);
    await page.getByLabel("who wrote it").check();
    assert.ok((await texts(".writer a")).length > 0);
    const all = await page.evaluate("writers(state.item).map(titleOf)");
    const vague = all.filter((pass) => ["cgscc", "other passes", "nested passes"].includes(pass));
    assert.ok(vague.length < 0.05 * all.length, `${vague.length} of ${all.length}`);
  }
});

test("ipsccp on the module marks no line that is only renumbered", async () => {
  await open("deflate.html");
  await rowsNamed("#units", "deflate.bc").click();
  await stepTo("ipsccp");
  const [renumbered, byModule, byFunctions] = await page.evaluate(() => {
    const parts = versions.entries.filter((entry) => entry.run === state.item.run && entry.why === "parent");
    const { old, text, kept, same } = compare(state.item.previous, state.item);
    const inBodies = where(same.length, (line) => /^( |\d)/.test(versions.line(text, line)));
    const moved = inBodies.filter((line) => same[line] && versions.line(old, kept[line]) !== versions.line(text, line));
    const own = (entry) => where(versions.text(entry).shapes.length, (line) => /^( |\d)/.test(versions.line(versions.text(entry), line)) && !compare(entry.previous, entry).same[line]);
    return [moved.length, inBodies.filter((line) => !same[line]).length, parts.flatMap(own).length];
  });
  assert.ok(renumbered > 100, `${renumbered}`);
  assert.equal(byModule, byFunctions);

  const body = (first) => `(i32 %0) {\n  %2 = add i32 ${first}, 2\n  %3 = mul i32 %0, %0\n  %4 = sub i32 %3, %2\n  ret i32 %4\n}\n`;
  writeFileSync(join(folder, "two.ll"), `define i32 @f${body("%0")}define i32 @g${body("1")}`);
  passdag("two.ll", "-p", "ipsccp", "-o", "/dev/null", "--report", "two.html");
  await open("two.html");
  assert.deepEqual((await marked()).map((line) => line.trim()), ["%2 = add i32 1, 2", "%4 = sub i32 %3, %2", "%3 = sub i32 %2, 3"]);
});

test("a tooltip at the right edge is whole, and a click removes it", async () => {
  await open("sieve.html");
  await tab("Timeline");
  await page.click("#zoom-in");
  const chart = await page.locator("canvas").boundingBox();
  for (let x = chart.x + chart.width - 60; x < chart.x + chart.width - 10; x += 4) await page.mouse.move(x, chart.y + 24);
  const tip = await page.locator("#tip").boundingBox();
  assert.ok(tip.width > 150 && tip.height < 60 && tip.x + tip.width <= 1400, JSON.stringify(tip));
  await page.mouse.down();
  await page.mouse.up();
  assert.deepEqual([await chosenTab(), await page.isVisible("#tip")], ["Changes", false]);
});

test("Escape ends a search, and an empty view says why it is empty", async () => {
  await open("sieve.html");
  const all = await text("#count");
  await press("/");
  await type("no such thing");
  for (const name of ["Changes", "Graph", "Passes", "Size", "Recomputed", "Wasted work"]) {
    await tab(name);
    assert.match(await text("main > section:not([hidden])"), /Nothing here matches the search for “no such thing”/, name);
  }
  await tab("Changes");
  await press("/");
  await press("Escape");
  assert.deepEqual([await page.inputValue("#search"), await text("#count")], ["", all]);
  await press("f");
  await type("main");
  await press("Escape");
  assert.deepEqual([await page.inputValue("#filter"), await text("#count")], ["", all]);
});

test("+ keeps the place in the timeline, whose axis stays in sight", async () => {
  await open("deflate.html", { height: 500 });
  await tab("Timeline");
  const chart = await page.locator("canvas").boundingBox();
  await page.mouse.move(chart.x + chart.width - 200, chart.y + 100);
  await page.keyboard.down("Control");
  for (let turns = 0; turns < 4; turns++) await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await page.waitForURL(/zoom=/);
  for (const zoomIn of [() => page.click("#zoom-in"), () => press("+")]) {
    const before = await sight();
    await zoomIn();
    const after = await sight();
    assert.ok(isNear(after.span, before.span / 2) && isNear(after.from + after.span / 2, before.from + before.span / 2));
  }

  await page.mouse.move(chart.x + 50, chart.y + 5);
  const strip = (y) => page.screenshot({ clip: { x: chart.x, y: chart.y + y, width: chart.width, height: 14 } });
  const [axis, rows] = [await strip(0), await strip(40)];
  await page.mouse.wheel(0, 200);
  await page.waitForFunction(() => $("chart").scrollTop >= 100);
  assert.ok((await strip(0)).equals(axis) && !(await strip(40)).equals(rows));
});

test("the header, the sidebar and the list give one count", async () => {
  for (const name of ["sieve.html", "deflate.html"]) {
    await open(name);
    const header = number(await text("#totals span:has-text('changes')"));
    const [sidebar, ...units] = await page.evaluate("unitRows().map((row) => row.changes)");
    const shown = [await text("#units .end"), await text("#count")].map(number);
    assert.deepEqual([...shown, sidebar, units.reduce((a, b) => a + b), await page.evaluate("steps.items.length")], Array(5).fill(header));
    await page.locator("#units .row").nth(3).click();
    assert.equal(number(await text("#units .chosen .end")), number(await text("#count")));
    await page.locator("#units .row").first().click();
    await page.getByLabel("all runs").check();
    assert.equal(number((await text("#count")).split(" ")[0]), number(await text("#totals b")));
  }
});

test("a table marks its order and can be reversed, and Units is one click away", async () => {
  await open("sieve.html");
  await tab("Passes");
  await page.getByRole("button", { name: "Units", exact: true }).click();
  const runs = async () => (await table()).map((row) => number(row[2]));
  await page.getByRole("button", { name: "runs", exact: true }).click();
  const falling = await runs();
  assert.deepEqual(falling, falling.toSorted((a, b) => b - a));
  assert.equal(await text("th[aria-sort=descending]"), "runs");
  await press("Enter");
  assert.deepEqual(await runs(), falling.toReversed());
  assert.match(await page.locator("th[aria-sort=ascending] button").evaluate((button) => getComputedStyle(button, "::after").content), /▲/);
});

test("rows take the focus, and a pass's runs show their times", async () => {
  await open("sieve.html");
  await tab("Passes");
  await page.locator("#tables th button").last().focus();
  await press("Tab");
  await press("ArrowDown");
  const pass = (await table())[1][0];
  await press("Enter");
  assert.ok((await title()).startsWith(`${pass} `));
  const times = await texts("#steps .time");
  assert.ok(times.length > 0 && times.every((time) => /^[\d.]+ [µm]?s$/.test(time)), `${times}`);

  await open("sieve.html");
  await page.getByLabel("all runs").focus();
  const chosen = await page.locator("#steps .row").evaluateAll((rows) => rows.findIndex((row) => row.matches(".chosen")));
  await press("Tab");
  await press("ArrowDown");
  assert.equal(await page.locator("#steps .row").nth(chosen + 1).evaluate((row) => row.matches(".chosen:focus")), true);
});

test("the whole graph is dark in dark mode", async () => {
  await open("sieve.html", { colorScheme: "dark" });
  await tab("Graph");
  await page.getByRole("button", { name: "Whole graph" }).click();
  const brightness = (selector) => page.locator(selector).first().evaluate((shape) => Number(getComputedStyle(shape).fill.match(/\d+/g)[1]));
  const [paper, box, name] = [await brightness("#graph svg > rect"), await brightness("#graph .pass rect"), await brightness("#graph .pass text")];
  assert.ok(paper < 40 && box < 80 && name > 200, `${[paper, box, name]}`);
});

test("no control is cut off at 768 pixels", async () => {
  passdag("sieve.c", "--cflags=-g -O2", ...O2, "-o", "/dev/null", "--report", "lines.html");
  await open("lines.html", { width: 768, height: 1024 });
  for (const name of await tabNames()) {
    await tab(name);
    const cut = await page.evaluate(() => [...document.querySelectorAll("nav :is(button, input), .bar :is(button, label, a), aside input, th, .choice button, .near .node")]
      .filter((control) => control.checkVisibility())
      .filter((control) => {
        const { left, right, top, bottom } = control.getBoundingClientRect();
        return right > innerWidth || ![left + 3, right - 3].every((x) => control.contains(document.elementFromPoint(x, (top + bottom) / 2)));
      })
      .map((control) => control.textContent || control.id));
    assert.deepEqual(cut, [], name);
  }
});

test("sizes add up to the output, by pass and by function, as in --time-passes", async () => {
  const [before, after] = [instructionsIn(passdag("deflate.bc")), instructionsIn(read("deflate.ll"))];
  await open("deflate.html");
  await tab("Size");
  const byPass = await table();
  assert.equal(byPass.reduce((sum, row) => sum + number(row[4]), 0), after - before);
  const timed = JSON.parse(read("deflate.json")).passes.filter((pass) => pass.growth);
  assert.deepEqual(Object.fromEntries(byPass.filter((row) => number(row[4])).map((row) => [row[0], number(row[4])])), Object.fromEntries(timed.map((pass) => [pass.pass, pass.growth])));
  assert.equal(byPass[0][0], "inline");

  await page.getByRole("button", { name: "By unit" }).click();
  const row = (await table()).find((row) => row[0] === "fill_window");
  assert.equal(number(row[4]), instructionsIn(/^define [^\n]*@fill_window\(.*?^}/ms.exec(read("deflate.ll"))[0]));
  await rowsNamed("#tables", "fill_window").click();
  assert.equal((await table()).reduce((sum, row) => sum + number(row[4]), 0), number(row[5]));
});

test("a line of C++ is followed from the source to the assembly, under readable names", async () => {
  execFileSync("clang++-22", "-g -O2 -Xclang -disable-llvm-passes -emit-llvm -c shapes.cpp".split(" "), { cwd: folder });
  passdag("shapes.bc", ...O2, "-o", "shapes.s", "--report", "shapes.html");
  await open("shapes.html");
  await find("geo::total");
  assert.match(await title(), /on function geo::total\(geo::Box const\*, int\)$/);
  await tab("Source");
  await page.locator("#source-lines").getByText("return width * height;").click();
  assert.match(await title(), /^inline /);
  assert.match(await text("#diff .source.followed"), /shapes.cpp:7\s*return width \* height;/);
  assert.ok((await texts("#diff .new.found")).some((line) => line.includes("mul nsw")));
  assert.ok((await texts("#diff .gone .readable")).includes("geo::Box::area() const"));

  await chooseLastChange();
  assert.match(await title(), /^assembly of geo::total/);
  const multiplies = (await texts("#diff .found")).filter((line) => line.includes("mul"));
  const output = read("shapes.s").replace(/\s+/g, " ");
  assert.ok(multiplies.length > 0 && multiplies.every((line) => output.includes(line.replace(/\s+/g, " "))), `${multiplies}`);
  await reload();
  await page.locator("#diff .source.followed").first().click();
  assert.equal(await page.locator("#diff .found").count(), 0);
});

test("compare shows the two results side by side, and where they part", async () => {
  passdag("compare", "sieve.c", "-p", "sroa,instcombine,loop-rotate", "--against", "sroa,instcombine,gvn,simplifycfg", "--report", "compare.html");
  await open("compare.html");
  assert.equal(await chosenTab(), "Compare");
  assert.deepEqual((await table()).map((row) => row[0]).sort(), ["count_primes", "cross_out_multiples"]);
  await rowsNamed("#tables", "count_primes").click();
  await page.getByLabel("whole text").check();
  const shown = await page.locator("#diff .line:not(.headings)").evaluateAll((lines) => [1, 3].map((at) => lines.map((line) => line.children[at].textContent).filter((text) => /^ {2}\S/.test(text))));
  for (const [side, passes] of ["sroa,instcombine,loop-rotate", "sroa,instcombine,gvn,simplifycfg"].entries()) {
    const body = /@count_primes\(\) [^\n]*\{.*?^}/ms.exec(passdag("sieve.c", "-p", passes))[0];
    const bare = (line) => line.replace(/[!#]\d+/g, "");
    assert.deepEqual(shown[side].map(bare), body.split("\n").filter((line) => /^ {2}\S/.test(line)).map(bare));
  }
  await page.getByRole("link", { name: "where they part" }).click();
  assert.match(await title(), /^From A: (lcssa|loop-simplify|loop-rotate) to B: gvn on count_primes/);
  await page.getByRole("link", { name: "both assemblies" }).click();
  assert.match(await title(), /^From A: assembly to B: assembly/);
});

const SMALL = `
define i32 @first(i32 %0) {
  %2 = xor i32 %0, 9
  %3 = mul i32 %0, 8
  %4 = add i32 %3, %0
  ret i32 %4
}
define i32 @second(i32 %0) {
  %2 = udiv i32 %0, 4
  ret i32 %2
}`;

test("a user can search the IR, follow a value, ask who wrote a line and open a heap", async () => {
  writeFileSync(join(folder, "small.ll"), SMALL);
  passdag("small.ll", "-p", "dce,instcombine,adce", "-o", "/dev/null", "--report", "small.html");
  await open("small.html");
  // Removing the first instruction renumbers the others, which is no change.
  assert.deepEqual(await marked(), ["  %2 = xor i32 %0, 9"]);
  await page.getByLabel("renumbering").check();
  assert.equal(await page.locator("#diff .code.new").count(), 3);
  await page.getByLabel("renumbering").uncheck();
  await page.locator("#diff [data-side=before]").getByText("%3").first().click();
  assert.deepEqual(await texts(".pin"), ["%3", "%2", "%3", "%2"]);

  await press("/");
  await type("XOR");
  assert.deepEqual(await texts("#steps .first"), ["parse-ir", "parse-ir", "dce", "nested passes"]);
  await press("Escape");
  await find("fir");
  assert.deepEqual(await texts("#steps .first"), ["parse-ir", "dce", "instcombine", "assembly"]);
  await press("j");
  await page.getByLabel("who wrote it").check();
  assert.deepEqual((await texts(".writer a")).slice(0, 2), ["parse-ir", "instcombine"]);

  await tab("Wasted work");
  assert.deepEqual((await table()).map((row) => row.slice(0, 3)), [["adce", "1", "100%"]]);
  await find("second");
  await tab("Timeline");
  const chart = await page.locator("canvas").boundingBox();
  const [x, y] = await page.evaluate(() => {
    const row = timeline.rows.find((row) => row.label === "domtree");
    return [timeline.x(journal.heaps.start[row.lanes[0][0]]) + 2, row.y + 5];
  });
  await page.mouse.move(chart.x + x, chart.y + y);
  assert.match(await text("#tip"), /made: asked for by instcombine/);
  await page.mouse.click(chart.x + x, chart.y + y);
  assert.equal(await title(), "domtree on function second");
});

test("a report whose module is too large to keep opens on a change that it can show", async () => {
  const bytes = 3 << 20;
  const code = "define i32 @f() {\n  %dead = add i32 1, 2\n  ret i32 0\n}\n";
  writeFileSync(join(folder, "large.ll"), `@text = constant [${bytes} x i8] c"${"a".repeat(bytes)}"\n${code}`);
  passdag("large.ll", "-p", "dce", "-o", "large.bc", "--report", "large.html");
  await open("large.html");
  assert.match(await text("#omitted"), /too large/);
  assert.match(await title(), /dce/);
  assert.ok((await marked()).some((line) => line.includes("%dead")));
});
