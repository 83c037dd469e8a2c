//! Puts the page together. All that comes from the user is in one block of JSON, and the script
//! only ever sets it as text.

use serde_json::json;

use super::{Record, Report};
use crate::Error;

/// The version of the data in the page, which carries its own reader.
const VERSION: u32 = 2;

const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/list.js"),
    include_str!("page/journal.js"),
    include_str!("page/versions.js"),
    include_str!("page/align.js"),
    include_str!("page/compare.js"),
    include_str!("page/blame.js"),
    include_str!("page/sources.js"),
    include_str!("page/diff.js"),
    include_str!("page/changes.js"),
    include_str!("page/describe.js"),
    include_str!("page/timeline.js"),
    include_str!("page/tables.js"),
    include_str!("page/summaries.js"),
    include_str!("page/sizes.js"),
    include_str!("page/graph.js"),
    include_str!("page/address.js"),
    include_str!("page/main.js"),
);

pub(super) fn render(report: &Report, record: Record, error: Option<&Error>) -> String {
    let arguments = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let lens = &report.lens;
    let kept = record
        .journal
        .unit_names()
        .filter(|name| lens.only.is_some() && lens.keeps_text_of(name));
    let only = std::collections::BTreeSet::from_iter(kept.map(String::from));
    let data = json!({
        "version": VERSION,
        "command": arguments.collect::<Vec<_>>(),
        "pipeline": report.pipeline,
        "only": only,
        "measure": lens.measure,
        "omissions": report.omissions,
        "comparison": report.comparison,
        "drawings": report.drawings,
        "error": error.map(Error::to_string),
        "graph": report.graph,
        "journal": record.journal.into_json(|name| lens.title(name)),
        "versions": record.versions.into_json(lens.read, |symbol| lens.title(symbol)),
    });
    // Only a `<` can end a script or start a comment in it.
    let data = data.to_string().replace('<', "\\u003c");
    format!(
        "{}<style>\n{}</style>\n<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script>\n\"use strict\";\n{SCRIPT}</script>\n",
        include_str!("page/page.html"),
        include_str!("page/page.css"),
    )
}
