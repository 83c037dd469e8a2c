//! A manager with a cache: what a hit repeats, and what is never stored.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use parking_lot::Mutex;
use passdag::{
    Cache, Children, Context, Definition, Deps, Diagnostic, Digest, EventKind, Key, Manager,
    Message, Result, SourceFile, Storage, Transform, Unit,
};

#[derive(Default)]
struct InMemory(Mutex<HashMap<Digest, Vec<u8>>>);

impl Storage for InMemory {
    fn get(&self, key: &Key) -> Option<Vec<u8>> {
        self.0.lock().get(&key.digest()).cloned()
    }

    fn put(&self, key: &Key, result: &[u8]) {
        self.0.lock().insert(key.digest(), result.into());
    }
}

struct Page(Vec<Word>);
struct Word(&'static str, String);

impl Unit for Page {
    const KIND: &str = "page";

    fn children() -> Option<Children<Self>> {
        Some(Children::parallel(|page: &mut Self| {
            page.0.iter_mut().collect()
        }))
    }
}

impl Unit for Word {
    const KIND: &str = "word";

    fn name(&self) -> Cow<'_, str> {
        self.0.into()
    }

    fn save(&self) -> Option<Vec<u8>> {
        Some(self.1.clone().into())
    }

    fn restore(&mut self, saved: &[u8]) -> Result<()> {
        self.1 = String::from_utf8_lossy(saved).into();
        Ok(())
    }
}

/// Takes one `!` away, and says so. The field says whether it is declared pure.
struct Calm(bool);

impl Transform for Calm {
    type Unit = Word;

    fn declare(&self, deps: &mut Deps) {
        if self.0 {
            deps.pure();
        }
    }

    fn run(&self, word: &mut Word, cx: &mut Context) -> Result<bool> {
        let Some(at) = word.1.find('!') else {
            return Ok(false);
        };
        let span = SourceFile::new("page", format!("title\n{}\nend", word.1)).span(6 + at..7 + at);
        cx.report(
            Diagnostic::warning("too loud")
                .at(span)
                .with_code("W1")
                .with_note("it went"),
        );
        cx.applied(|| "calmed");
        cx.count("marks", 1);
        word.1.remove(at);
        Ok(true)
    }
}

/// All that a caller sees of a run, and then its events for runs and lookups.
fn run(storage: &Arc<InMemory>, program: &str, passes: &str, last: &str) -> (String, Vec<String>) {
    let mut manager = Manager::new(Page(vec![Word("a", "oh!!".into()), Word("b", last.into())]));
    manager
        .share(Cache::new(storage.clone(), Digest::of(program)))
        .set_remarks(|_| true);
    manager
        .add(Definition::transform("calm", Calm(true)))
        .unwrap();
    manager
        .add(Definition::transform("moody", Calm(false)))
        .unwrap();
    let (seen, events) = <(Rc<RefCell<String>>, Rc<RefCell<Vec<String>>>)>::default();
    let (said, told) = (seen.clone(), events.clone());
    manager.set_sink(move |message| {
        if let Message::Diagnostic { diagnostic: it, .. } = message {
            let bytes = it.span.as_ref().map(|span| (span.bytes(), span.end()));
            *said.borrow_mut() += &format!(
                "{it} {:?} {:?} {} {bytes:?}\n",
                it.code, it.optimization, it.unit
            );
        }
    });
    manager.observe(move |event| {
        if matches!(
            event.kind,
            EventKind::Run | EventKind::Hit | EventKind::Miss
        ) {
            told.borrow_mut().push(event.to_string());
        }
    });
    let changed = manager.run(passes).unwrap().changed;
    let words = Vec::from_iter(manager.root::<Page>().unwrap().0.iter().map(|word| &word.1));
    (
        format!(
            "{}{words:?} {changed} {:?}",
            seen.take(),
            manager.counters()
        ),
        events.take(),
    )
}

#[test]
fn a_hit_gives_the_same_unit_diagnostics_remarks_and_counters_and_runs_no_pass() {
    for passes in ["calm", "fixpoint(calm)", "word(fixpoint(calm))"] {
        let storage = Arc::default();
        let (cold, events) = run(&storage, "ours", passes, "no!");
        assert!(
            cold.contains("page:2:3: too loud") && cold.contains("calmed"),
            "{cold}"
        );
        assert!(
            events
                .iter()
                .any(|event| event.starts_with("run calm on b"))
        );
        let (warm, events) = run(&storage, "ours", passes, "no!");
        assert_eq!(warm, cold);
        assert!(
            events
                .iter()
                .all(|event| event.starts_with("hit word(calm)")),
            "{events:?}"
        );
    }
}

#[test]
fn another_unit_or_another_build_misses() {
    let storage = Arc::default();
    let kinds = |program, last| {
        let (_, events) = run(&storage, program, "calm", last);
        Vec::from_iter(events.iter().filter_map(|event| event.split(' ').next())).join(" ")
    };
    assert_eq!(kinds("ours", "no!"), "miss run miss run");
    assert_eq!(kinds("ours", "yes!"), "hit miss run");
    assert_eq!(kinds("rebuilt", "yes!"), "miss run miss run");
}

#[test]
fn a_walk_with_a_pass_that_is_not_pure_is_never_stored() {
    let storage = Arc::<InMemory>::default();
    let (_, events) = run(&storage, "ours", "word(calm,moody)", "no!");
    assert!(
        events[0].contains("compiled together, since `moody` is not pure"),
        "{events:?}"
    );
    assert!(storage.0.lock().is_empty());
}
