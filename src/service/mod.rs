#![doc = include_str!("../../include-docs/service.md")]

// Two processes share the work. The supervisor speaks the protocol and owns all that must survive
// a crash: each handle's input, history and checkpoints. It runs no pass. The worker holds the
// managers, and everything in it can be rebuilt.

mod cache;
mod command;
mod flags;
mod handle;
mod limits;
mod messages;
mod methods;
mod params;
mod pass_stack;
mod replay;
mod rpc;
mod streams;
mod supervisor;
mod worker;
mod worker_client;

/// The replies to `input` from methods that only read their parameters, and so touch no file.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn dry_replies(mut input: &[u8]) -> Vec<String> {
    let mut call = |method: &str, given| {
        let read = match method {
            "open" => params::read::<params::Open>(given).map(drop),
            "run" => params::read::<params::Run>(given).map(drop),
            "edit" => params::read::<params::Edit>(given).map(drop),
            "query" => params::read::<params::Query>(given).map(drop),
            "plan" => params::read::<params::Plan>(given).map(drop),
            "available" => params::read::<params::Available>(given).map(drop),
            "emit" => params::read::<params::Emit>(given).map(drop),
            "stats" => params::read::<params::Nothing>(given).map(drop),
            _ => params::read::<params::OnHandle>(given).map(drop),
        };
        read.map(|()| "null".to_owned())
    };
    let lines = std::iter::from_fn(|| rpc::read_line(&mut input).expect("a slice can be read"));
    lines
        .filter_map(|line| rpc::answer(line, &mut call))
        .collect()
}
