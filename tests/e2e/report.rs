//! What `--report` holds, on an IR other than LLVM's. `tests/browser` drives the page by its keys
//! and clicks.

use std::sync::LazyLock;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use xtask::browser::Browser;

use crate::support::{Sandbox, repository};

/// What a user can do to the page, and read from it.
const USER: &str = r##"
    await ready;
    const all = (selector) => [...document.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((each) => each.textContent);
    const pause = () => new Promise((done) => setTimeout(done, 20));
    const click = (selector, text, how) => all(selector).find((each) => each.textContent.startsWith(text))
        .dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, ...how }));
    const type = (id, value) => (Object.assign($(id), { value }).dispatchEvent(new Event("input")), pause());
    const table = () => all("#tables tbody tr").map((row) => [...row.cells].map((cell) => cell.textContent));
"##;

/// A browser that shows files of a sandbox.
pub struct Page<'a> {
    browser: MutexGuard<'static, Browser>,
    sandbox: &'a Sandbox,
}

impl<'a> Page<'a> {
    pub fn open(sandbox: &'a Sandbox, name: &str) -> Self {
        // Starting one takes seconds, so the tests take turns. It ends with this process.
        static BROWSER: LazyLock<Mutex<Browser>> = LazyLock::new(|| {
            let profile = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            Mutex::new(Browser::start(&profile.keep()).unwrap())
        });
        let browser = BROWSER.lock();
        let mut page = Self { browser, sandbox };
        page.go(name);
        page
    }

    pub fn go(&mut self, name: &str) {
        self.browser.open(&self.sandbox.path(name)).unwrap();
    }

    /// Runs a script in a report, with the helpers of [`USER`].
    #[track_caller]
    pub fn run(&mut self, script: &str) -> Value {
        self.run_bare(&format!("{USER}{script}"))
    }

    #[track_caller]
    pub fn run_bare(&mut self, script: &str) -> Value {
        self.browser.run(script).unwrap()
    }
}

/// Checks the page's totals, recomputations and heaps against the log of the same run.
pub fn assert_agrees_with_events(page: &mut Page<'_>, events: &[Value]) {
    let having = |kind: &'static str| events.iter().filter(move |event| event["event"] == kind);
    let number = |cell: &Value| {
        cell.as_str()
            .unwrap()
            .replace(',', "")
            .parse::<usize>()
            .unwrap()
    };
    let rows = page
        .run(r##"click("#units .row", "All"); click("#tabs button", "Passes"); return table()"##);
    let mut runs = 0;
    for row in rows.as_array().unwrap() {
        let of_pass = |kind| having(kind).filter(|event| event["pass"] == row[0]);
        let changes = of_pass("finish").filter(|event| event["changed"] == true);
        let logged = [
            of_pass("run").count(),
            changes.count(),
            of_pass("skip").count(),
        ];
        assert_eq!([2, 3, 4].map(|at| number(&row[at])), logged, "{row}");
        runs += logged[0];
    }
    assert_eq!(runs, having("run").count());

    let freed = page.run(
        "const { heaps, heapCount, passes } = journal;
         return where(heapCount, (heap) => heaps.cause[heap] >= 0 && heaps.bytes[heap])
             .sort((a, b) => heaps.end[a] - heaps.end[b])
             .map((heap) => [passes[heaps.pass[heap]].name, heaps.bytes[heap]])",
    );
    let logged = having("free").filter(|event| event["bytes"] != 0);
    let logged = logged.map(|event| Value::from([event["pass"].clone(), event["bytes"].clone()]));
    assert_eq!(freed, Value::from_iter(logged));
    assert_ne!(freed, Value::Array(Vec::new()));
}

#[test]
fn remarks_have_a_tab_that_leads_to_their_runs() {
    let sandbox = Sandbox::new();
    let input = repository("passes/leap/tests/methods/ode23_adaptive.json");
    let flags = [
        "-o",
        "x.c",
        "--remarks",
        "--report",
        "r.html",
        "--events",
        "log",
    ];
    let ran = sandbox.passdag(&[&[input.to_str().unwrap()], &flags[..]].concat());
    let mut page = Page::open(&sandbox, "r.html");
    assert_agrees_with_events(&mut page, &sandbox.events("log"));
    let rows = page.run(r##"click("#tabs button", "Remarks"); return table()"##);
    let rows = rows.as_array().unwrap();
    assert!(
        !rows.is_empty() && rows.len() == ran.stderr.lines().count(),
        "{rows:?}"
    );
    assert!(
        rows.iter()
            .all(|row| ran.stderr.contains(row[4].as_str().unwrap()))
    );
    let shown = page
        .run(r##"click("#tables tbody tr", ""); await pause(); return $("steps").textContent"##);
    assert!(
        shown
            .as_str()
            .unwrap()
            .contains(rows[0][0].as_str().unwrap()),
        "{shown}"
    );
}

#[test]
fn a_stepper_has_every_view() {
    let sandbox = Sandbox::new();
    let input = repository("passes/leap/tests/methods/ode23_adaptive.json");
    let flags = ["-o", "x.c", "--report", "a réport.html", "--events", "log"];
    sandbox
        .passdag(&[&[input.to_str().unwrap()], &flags[..]].concat())
        .ok();
    let mut page = Page::open(&sandbox, "a réport.html");
    assert_eq!(
        page.run(r##"return all("#diff .code.new, #diff .code.gone").length > 0"##),
        true
    );
    assert_agrees_with_events(&mut page, &sandbox.events("log"));
    let empty = page.run(
        r##"$("all").click();
        for (const item of steps.items) update({ item });
        return texts("#tabs button").filter((tab) => {
            click("#tabs button", tab);
            return !all("section:not([hidden]) :is(.line, canvas, .pass, .node, td)").length;
        })"##,
    );
    assert_eq!(empty, Value::Array(Vec::new()));
}
