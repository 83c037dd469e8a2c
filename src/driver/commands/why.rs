//! `why`: the chains of edges that lead from a request to a pass.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::process::ExitCode;

use crate::driver::error::usage;
use crate::driver::options::Options;
use crate::driver::output::write_output;
use crate::driver::request::{Choice, Request};
use crate::driver::{Driver, control};
use crate::{Edge, Element, GraphEdge, PassGraph, Result};

/// A graph with cycles can have many more dead ends than chains.
const MAX_TRIES: usize = 1_000_000;

/// Print the chains that lead from a pipeline to a pass
#[derive(clap::Args)]
pub(super) struct Flags {
    /// The pass to explain
    pass: String,
    #[command(flatten)]
    choice: Choice,
    /// The most chains to print; the shortest come first
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
    max_chains: u16,
}

pub(super) fn main(driver: &Driver, options: &Options) -> Result<ExitCode> {
    let flags: Flags = options.parse()?;
    let (mut request, mut planner) =
        Request::without_input(driver.families(), &flags.choice, None, options)?;
    request.form = request.family.form_for(flags.choice.to.as_deref(), None)?;
    let graph = planner.graph(request.pipeline()?)?;
    let front_end = request.family.front_end_graph(options)?;

    let [element] = &Element::parse(&flags.pass)?[..] else {
        return Err(usage("`why` takes one pass; give the pipeline with -p"));
    };
    let known = [graph.nodes.clone(), crate::passes()].concat();
    let pass = &control::find(&known, element)?.name;

    let most = usize::from(flags.max_chains);
    let mut lines = chains(&graph, pass, most + 1);
    if lines.is_empty() && request.passes.iter().any(|asked| asked.name() == pass) {
        // A provider has expanded it, so it is in no graph.
        lines.push(format!("{pass} is requested"));
    }
    let early = chains(&front_end, pass, most + 1).into_iter();
    lines.extend(early.map(|chain| format!("in the front end: {chain}")));
    if lines.is_empty() {
        lines.push(format!(
            "{pass} does not run: no chain leads to it from this pipeline"
        ));
    } else if lines.len() > most {
        lines.truncate(most);
        lines.push("and more, which a higher --max-chains shows".into());
    }
    write_output("-", lines.join("\n") + "\n").map(|()| ExitCode::SUCCESS)
}

/// A chain's last pass, and the way back from there.
struct Link<'g> {
    pass: &'g str,
    back: Option<(usize, Edge)>,
    length: usize,
}

/// The `most` shortest chains from a requested pass to `target`, as text.
fn chains(graph: &PassGraph, target: &str, most: usize) -> Vec<String> {
    let enables = |edge: &&GraphEdge| !matches!(edge.kind, Edge::After | Edge::Preserves);
    let (mut onward, mut backward) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for edge in graph.edges.iter().filter(enables) {
        onward.entry(&*edge.from).or_default().push(edge);
        backward.entry(&*edge.to).or_default().push(&*edge.from);
    }
    let mut distances = HashMap::from([(target, 0)]);
    let mut pending = VecDeque::from([(target, 0)]);
    while let Some((pass, distance)) = pending.pop_front() {
        for &from in backward.get(pass).into_iter().flatten() {
            distances.entry(from).or_insert_with(|| {
                pending.push_back((from, distance + 1));
                distance + 1
            });
        }
    }

    // With exact distances, and the longer start first, the search walks straight down each chain.
    let (mut links, mut queue, mut found) = (Vec::new(), BinaryHeap::new(), Vec::new());
    let rank = |link: &Link<'_>, index: usize| {
        let whole = link.length + distances.get(link.pass)?;
        Some((Reverse(whole), link.length, Reverse(index)))
    };
    for pass in &graph.requested {
        links.push(Link {
            pass,
            back: None,
            length: 0,
        });
        queue.extend(rank(&links[links.len() - 1], links.len() - 1));
    }
    while let Some((_, length, Reverse(index))) = queue.pop()
        && found.len() < most
        && links.len() < MAX_TRIES
    {
        let pass = links[index].pass;
        if pass == target {
            found.push(describe(&links, index));
            continue;
        }
        for edge in onward.get(pass).into_iter().flatten() {
            let link = Link {
                pass: &edge.to,
                back: Some((index, edge.kind)),
                length: length + 1,
            };
            if let Some(rank) = rank(&link, links.len())
                && way_back(&links, index).all(|earlier| earlier.pass != link.pass)
            {
                links.push(link);
                queue.push(rank);
            }
        }
    }
    found
}

fn way_back<'a, 'g>(links: &'a [Link<'g>], last: usize) -> impl Iterator<Item = &'a Link<'g>> {
    std::iter::successors(Some(&links[last]), |link| Some(&links[link.back?.0]))
}

fn describe(links: &[Link<'_>], last: usize) -> String {
    let parts = way_back(links, last).map(|link| match link.back {
        Some((_, edge)) => format!(" -{}-> {}", edge.as_str(), link.pass),
        None if links[last].back.is_none() => format!("{} is requested", link.pass),
        None => link.pass.to_owned(),
    });
    parts.collect::<Vec<_>>().into_iter().rev().collect()
}
