//! Divides the inliner's walk into jobs, and orders them from the leaves of the call graph up.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::piece::Trait;
use super::program::Program;

/// The functions of a cycle of calls are one job, unless they are more than this many. A large cycle
/// would be compiled again after an edit to any part of it, and on one core.
const MAX_CYCLE: usize = 8;

pub struct Schedule {
    /// The places of each job's functions. A job comes after those that it waits for.
    pub members: Vec<Vec<usize>>,
    /// The jobs that each waits for, in order.
    pub needs: Vec<Vec<usize>>,
    /// For each function with a body, its job.
    pub job_of: Vec<usize>,
    /// For each local function that only one function uses, that function.
    pub only_user: Vec<Option<usize>>,
}

/// For each global, the other functions that it uses, and whether it calls them.
type Edges = Vec<Vec<(usize, bool)>>;

impl Schedule {
    pub fn of(program: &Program) -> Self {
        let count = program.symbols.len();
        let (mut edges, mut users): (Edges, _) = (vec![Vec::new(); count], vec![(0, 0); count]);
        for function in program.functions() {
            let body = program.symbols[function].body.as_ref();
            let body = body.expect("a defined function has a body");
            let is_other = |place: usize| place != function && program.has_code(place);
            let direct: Vec<_> = program.used_by(body).collect();
            for &(place, calls) in direct.iter().filter(|(place, _)| is_other(*place)) {
                edges[function].push((place, calls > 0));
                users[place] = (users[place].0 + 1, function);
            }
            let through_data = program.reached_from(body).into_iter().skip(direct.len());
            let through_data = through_data.filter(|(place, _)| is_other(*place));
            edges[function].extend(through_data.map(|(place, _)| (place, false)));
        }
        let only_user = Vec::from_iter(users.iter().enumerate().map(|(place, &(users, user))| {
            let is_hidden = program.header(place).is(Trait::Local) && !program.facts[place].is_root;
            (is_hidden && users == 1).then_some(user)
        }));

        let functions: Vec<usize> = program.functions().collect();
        let (mut members, mut job_of) = (Vec::new(), vec![usize::MAX; count]);
        let mut cluster_of = vec![usize::MAX; count];
        // As in LLVM, functions that refer to each other are ordered by their calls alone.
        for (number, cluster) in components(&functions, &edges, false).iter().enumerate() {
            cluster.iter().for_each(|&place| cluster_of[place] = number);
            for cycle in components(cluster, &edges, true) {
                if cycle.len() <= MAX_CYCLE {
                    members.push(cycle);
                } else {
                    let order = callees_first(&cycle, &edges, &only_user);
                    members.extend(order.into_iter().map(|place| vec![place]));
                }
            }
        }
        for (job, places) in members.iter().enumerate() {
            places.iter().for_each(|&place| job_of[place] = job);
        }
        let needs = members.iter().enumerate().map(|(job, places)| {
            let used = places.iter().flat_map(|&place| &edges[place]);
            let is_ordered = |used: usize| cluster_of[used] != cluster_of[places[0]];
            let used = used.filter(|&&(used, is_call)| is_call || is_ordered(used));
            let mut needs = Vec::from_iter(used.map(|&(used, _)| job_of[used]));
            needs.retain(|&need| need < job);
            needs.sort_unstable();
            needs.dedup();
            needs
        });
        Self {
            needs: needs.collect(),
            members,
            job_of,
            only_user,
        }
    }
}

/// The strongly connected components among `places`, which are sorted, as is each component. A
/// component comes after those that it uses.
fn components(places: &[usize], edges: &Edges, calls_only: bool) -> Vec<Vec<usize>> {
    let mut graph = DiGraph::<usize, ()>::with_capacity(places.len(), 0);
    places.iter().for_each(|&place| _ = graph.add_node(place));
    for (from, &place) in places.iter().enumerate() {
        for &(used, is_call) in &edges[place] {
            if let (true, Ok(to)) = (is_call || !calls_only, places.binary_search(&used)) {
                graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
            }
        }
    }
    let sorted = |component: Vec<NodeIndex>| {
        let mut places = Vec::from_iter(component.into_iter().map(|node| graph[node]));
        places.sort_unstable();
        places
    };
    kosaraju_scc(&graph).into_iter().map(sorted).collect()
}

/// The postorder of a search through a cycle of calls. It starts at a function with several users,
/// so that each function with one comes before that user, which can then inline it.
fn callees_first(cycle: &[usize], edges: &Edges, only_user: &[Option<usize>]) -> Vec<usize> {
    let start = cycle.iter().position(|&place| only_user[place].is_none());
    let start = start.unwrap_or(0);
    let (mut order, mut is_seen) = (Vec::new(), vec![false; cycle.len()]);
    is_seen[start] = true;
    let mut stack = vec![(cycle[start], edges[cycle[start]].iter())];
    while let Some((place, uses)) = stack.last_mut() {
        let callees = uses.filter(|(_, is_call)| *is_call);
        let mut callees = callees.filter_map(|(callee, _)| cycle.binary_search(callee).ok());
        match callees.find(|&at| !is_seen[at]) {
            Some(at) => {
                is_seen[at] = true;
                stack.push((cycle[at], edges[cycle[at]].iter()));
            }
            None => {
                order.push(*place);
                stack.pop();
            }
        }
    }
    order
}
