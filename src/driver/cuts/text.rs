//! Cuts text in a language that it does not know, by its brackets, separators and lines.
//!
//! The outermost items go first, as in Misherghi and Su, "HDD: hierarchical delta debugging" (2006).

use std::ops::Range;

use crate::Result;
use crate::driver::shrink::minimize;

/// Runs of words are only dropped from a text of at most this many tokens.
const MAX_TOKENS: usize = 600;

/// Tries texts at once, and gives the index of one that still fails.
type FirstFailing<'a> = dyn Fn(&[String]) -> Result<Option<usize>> + 'a;

/// Cuts `text` until no cut is left that keeps it failing. `width` texts are tried at a time.
pub(super) fn cut(text: &str, width: usize, first_failing: &FirstFailing<'_>) -> Result<()> {
    let mut tokens = tokens(text);
    loop {
        let before = tokens.len();
        for depth in 0.. {
            let items = items(&tokens, depth);
            if items.is_empty() {
                break;
            }
            let with_only = |kept: &[Range<usize>]| {
                let is_dropped = |item: &&Range<usize>| {
                    kept.binary_search_by_key(&item.start, |kept| kept.start)
                        .is_err()
                };
                without(&tokens, items.iter().filter(is_dropped))
            };
            let text = |kept: &Vec<Range<usize>>| with_only(kept).concat();
            let kept = minimize(items.clone(), width, |all| {
                first_failing(&Vec::from_iter(all.iter().map(text)))
            })?;
            tokens = with_only(&kept);
        }
        // Smaller cuts take many more trials, so they wait until no whole item can go.
        if tokens.len() == before {
            cut_each(&mut tokens, width, unwrappings, first_failing)?;
        }
        if tokens.len() == before && before <= MAX_TOKENS {
            cut_each(&mut tokens, width, runs, first_failing)?;
        }
        if tokens.len() == before {
            return Ok(());
        }
    }
}

/// Makes each of the cuts that `find` lists, from the last, if the text then still fails.
fn cut_each(
    tokens: &mut Vec<&str>,
    width: usize,
    find: fn(&[&str]) -> Vec<Vec<Range<usize>>>,
    first_failing: &FirstFailing<'_>,
) -> Result<()> {
    let mut cuts = find(tokens);
    while !cuts.is_empty() {
        let batch = cuts.split_off(cuts.len().saturating_sub(width));
        let texts = Vec::from_iter(batch.iter().map(|cut| without(tokens, cut).concat()));
        if let Some(found) = first_failing(&texts)? {
            *tokens = without(tokens, &batch[found]);
            cuts = find(tokens);
            cuts.retain(|cut| cut[0].start <= batch[found][0].start);
        }
    }
    Ok(())
}

/// Words, quoted strings, line ends and single signs, each with the spaces before it.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    while !text.is_empty() {
        let rest = text.trim_start_matches([' ', '\t', '\r']);
        let length = match rest.chars().next() {
            Some('"') => string_length(rest).unwrap_or(1),
            Some(first) if is_word(first) => {
                rest.find(|letter| !is_word(letter)).unwrap_or(rest.len())
            }
            first => first.map_or(0, char::len_utf8),
        };
        let (token, after) = text.split_at(text.len() - rest.len() + length);
        tokens.push(token);
        text = after;
    }
    tokens
}

/// The length of the string that `text` starts with, if it ends on the same line.
fn string_length(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (at, letter) in text.char_indices().skip(1) {
        match letter {
            '\n' => break,
            '"' if !is_escaped => return Some(at + 1),
            _ => is_escaped = letter == '\\' && !is_escaped,
        }
    }
    None
}

fn sign(token: &str) -> &str {
    token.trim_start_matches([' ', '\t', '\r'])
}

fn opens(token: &str) -> bool {
    matches!(sign(token), "(" | "[" | "{")
}

fn closes(token: &str) -> bool {
    matches!(sign(token), ")" | "]" | "}")
}

/// The items inside `depth` brackets. Each ends with its line, its comma or its semicolon.
fn items(tokens: &[&str], depth: usize) -> Vec<Range<usize>> {
    let (mut items, mut start, mut level) = (Vec::new(), 0, 0_usize);
    for (at, token) in tokens.iter().enumerate() {
        if closes(token) && level > 0 {
            items.extend((level == depth).then_some(start..at));
            level -= 1;
        } else if opens(token) {
            level += 1;
            start = if level == depth { at + 1 } else { start };
        }
        let ends_line = tokens.get(at + 1).is_some_and(|next| sign(next) == "\n");
        let is_end = sign(token) == "\n" || (matches!(sign(token), "," | ";" | "}") && !ends_line);
        let goes_on = sign(token) == "}"
            && tokens
                .get(at + 1)
                .is_some_and(|next| matches!(sign(next), "," | ";"));
        if level == depth && is_end && !goes_on {
            items.push(std::mem::replace(&mut start, at + 1)..at + 1);
        }
    }
    items.extend((depth == 0).then_some(start..tokens.len()));
    items.retain(|item| !item.is_empty());
    items
}

/// For each pair of brackets, the cuts that leave only what is between them: of the brackets, of
/// those and the word before them, and of all that is on the line before them.
fn unwrappings(tokens: &[&str]) -> Vec<Vec<Range<usize>>> {
    let (mut cuts, mut open) = (Vec::new(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        if opens(token) {
            open.push(at);
        } else if let Some(start) = open.pop_if(|_| closes(token)) {
            let line = tokens[..start]
                .iter()
                .rposition(|token| sign(token) == "\n");
            let mut starts = vec![
                start,
                start.saturating_sub(1),
                line.map_or(0, |end| end + 1),
            ];
            starts.dedup();
            cuts.extend(
                starts
                    .into_iter()
                    .map(|first| vec![first..start + 1, at..at + 1]),
            );
        }
    }
    cuts.sort_by_key(|cut| cut[0].start);
    cuts
}

/// The cuts of up to three tokens in a row, as of `+ b` from `a + b`, that hold no bracket or line end.
fn runs(tokens: &[&str]) -> Vec<Vec<Range<usize>>> {
    let is_plain = |token: &&str| !opens(token) && !closes(token) && sign(token) != "\n";
    let runs = (0..tokens.len()).flat_map(|start| (1..=3).map(move |length| start..start + length));
    let runs = runs.filter(|run| {
        tokens
            .get(run.clone())
            .is_some_and(|run| run.iter().all(is_plain))
    });
    runs.map(|run| vec![run]).collect()
}

/// `tokens` without those in `cuts`, and without a comma that this leaves before a closing bracket.
fn without<'t, 'c>(
    tokens: &[&'t str],
    cuts: impl IntoIterator<Item = &'c Range<usize>>,
) -> Vec<&'t str> {
    let mut is_cut = vec![false; tokens.len()];
    for cut in cuts {
        is_cut[cut.clone()].fill(true);
    }
    let (mut kept, mut follows_cut) = (Vec::<&str>::new(), false);
    for (&token, is_cut) in tokens.iter().zip(is_cut) {
        if !is_cut && follows_cut && closes(token) {
            let last = kept.iter().rposition(|token| sign(token) != "\n");
            last.filter(|&at| sign(kept[at]) == ",")
                .map(|at| kept.remove(at));
        }
        kept.extend((!is_cut).then_some(token));
        follows_cut = is_cut || (follows_cut && sign(token) == "\n");
    }
    kept
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    fn cut(text: &str, fails: impl Fn(&str) -> bool) -> String {
        let best = RefCell::new(text.to_owned());
        let first_failing = |texts: &[String]| {
            let found = texts.iter().position(|text| fails(text));
            Ok(found.inspect(|&at| best.borrow_mut().clone_from(&texts[at])))
        };
        super::cut(text, 2, &first_failing).unwrap();
        best.take()
    }

    #[test]
    fn any_text_is_cut_to_little_more_than_what_fails() {
        let pieces = [
            "(", ")", "[", "]", "{", "}", ",", ";", "\n", "\r\n", " ", "\"", "\\", "é", "\u{feff}",
            "+",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut noise =
                || String::from_iter((0..random.usize(..20)).filter_map(|_| random.choice(pieces)));
            let text = format!("{}\nbad\n{}", noise(), noise());
            assert_eq!(super::tokens(&text).concat(), text);
            let small = cut(&text, |text| text.contains("bad"));
            let rest = small.replace("bad", "");
            assert!(
                rest.chars().all(|sign| "([{}])\r\n ".contains(sign)),
                "{text:?}: {small:?}"
            );
        }
    }

    #[test]
    fn json_stays_json() {
        let text = r#"{"a": [1, {"b": "x,\"]", "bad": [true, null]}, 3], "c": {}}"#;
        let fails = |text: &str| {
            let value: serde_json::Value = text.parse().unwrap_or_default();
            value["a"]
                .as_array()
                .is_some_and(|all| all.iter().any(|item| item["bad"].is_array()))
        };
        assert_eq!(cut(text, fails).replace(' ', ""), r#"{"a":[{"bad":[]}]}"#);
    }

    #[test]
    fn a_statement_comes_out_of_its_blocks() {
        let text = "fn f() {\n  x;\n}\nfn g() {\n  while a < b {\n    y;\n    z = (1 + bad) * 2;\n  }\n}\n";
        let is_balanced =
            |text: &str| text.matches(['{', '(']).count() == text.matches(['}', ')']).count();
        let fails =
            |text: &str| is_balanced(text) && text.contains("fn g() {") && text.contains("bad");
        assert_eq!(
            String::from_iter(cut(text, fails).split_whitespace()),
            "fng(){bad}"
        );
    }
}
