//! Finds which files of a crate use which others.
//!
//! A path counts for the file that defines what it names, however many re-exports lie between. A
//! re-export or a `mod` line is therefore no use, and neither is anything in a test module.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// A module's path from the root of its crate, or a path as it is written.
pub type Segments = Vec<String>;

/// Pairs of a module and another that it uses.
pub type Uses = BTreeSet<(Segments, Segments)>;

/// The modules of one crate that have files.
pub struct Crate(pub BTreeMap<Segments, Module>);

#[derive(Default)]
pub struct Module {
    /// What each name that a `use` brings in stands for.
    bindings: BTreeMap<String, Segments>,
    paths: BTreeSet<Segments>,
    children: Vec<String>,
    /// How many inline modules the visitor is in.
    depth: usize,
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut modules = BTreeMap::new();
        let mut pending = vec![(Vec::new(), root.to_owned(), root.with_file_name(""))];
        while let Some((name, file, folder)) = pending.pop() {
            let text = std::fs::read_to_string(&file).unwrap();
            let mut module = Module::default();
            module.visit_file(&syn::parse_file(&text).unwrap());
            for child in &module.children {
                let folder = folder.join(child);
                let mut files = [folder.with_extension("rs"), folder.join("mod.rs")].into_iter();
                if let Some(file) = files.find(|file| file.exists()) {
                    let name = [&name[..], std::slice::from_ref(child)].concat();
                    pending.push((name, file, folder));
                }
            }
            modules.insert(name, module);
        }
        Self(modules)
    }

    /// Each pair of a module and another that it uses.
    pub fn uses(&self) -> Uses {
        let mut uses = BTreeSet::new();
        for (name, module) in &self.0 {
            let used = module
                .paths
                .iter()
                .filter_map(|path| self.resolve(name, path, 0));
            uses.extend(used.filter(|to| to != name).map(|to| (name.clone(), to)));
        }
        uses
    }

    /// The module that defines what `path` names in `from`, unless that is in another crate.
    fn resolve(&self, from: &Segments, path: &[String], hops: usize) -> Option<Segments> {
        let mut at = from.clone();
        for (index, segment) in path.iter().enumerate() {
            let (module, is_last) = (self.0.get(&at)?, index + 1 == path.len());
            let child = [&at[..], std::slice::from_ref(segment)].concat();
            match (segment.as_str(), module.bindings.get(segment)) {
                ("self", _) => {}
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                (_, Some(target)) if hops < 16 && (is_last || !self.0.contains_key(&child)) => {
                    let path = [target, &path[index + 1..]].concat();
                    return self.resolve(&at, &path, hops + 1);
                }
                _ if self.0.contains_key(&child) => at = child,
                _ => return (index > 0).then_some(at),
            }
        }
        // Naming a module uses nothing in it yet.
        None
    }
}

impl Module {
    fn add_path(&mut self, mut path: Segments) {
        // An inline module counts as its file, so a `super` that leaves it leads nowhere.
        let inner = path
            .iter()
            .take(self.depth)
            .take_while(|part| *part == "super");
        path.drain(..inner.count());
        self.paths.insert(path);
    }

    fn add_use(&mut self, mut path: Segments, tree: &syn::UseTree, is_reexport: bool) {
        let (ident, alias) = match tree {
            syn::UseTree::Path(inner) => {
                path.push(inner.ident.to_string());
                return self.add_use(path, &inner.tree, is_reexport);
            }
            syn::UseTree::Group(group) => {
                let add = |tree| self.add_use(path.clone(), tree, is_reexport);
                return group.items.iter().for_each(add);
            }
            syn::UseTree::Glob(_) => ("*".to_owned(), None),
            syn::UseTree::Name(name) => (name.ident.to_string(), None),
            syn::UseTree::Rename(it) => (it.ident.to_string(), Some(it.rename.to_string())),
        };
        path.extend((ident != "self").then_some(ident));
        if self.depth == 0 {
            let name = alias.or(path.last().cloned()).unwrap_or_default();
            self.bindings.insert(name, path.clone());
        }
        if !is_reexport {
            self.add_path(path);
        }
    }

    /// Finds the paths among a macro's arguments, which `syn` leaves unparsed.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => colons += 1,
                TokenTree::Ident(ident) => {
                    if std::mem::take(&mut colons) != 2 {
                        path.clear();
                    }
                    path.push(ident.to_string());
                    if path.len() > 1 {
                        self.add_path(path.clone());
                    }
                }
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                _ => path.clear(),
            }
        }
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_reexport = !matches!(item.vis, syn::Visibility::Inherited);
        self.add_use(Vec::new(), &item.tree, is_reexport);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if item.ident == "tests" {
            return;
        }
        if item.content.is_none() {
            return self.children.push(item.ident.to_string());
        }
        self.depth += 1;
        visit::visit_item_mod(self, item);
        self.depth -= 1;
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter().map(|part| part.ident.to_string());
        self.add_path(segments.collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        // A macro's definition is expanded in, and counts for, the file that calls it.
        if !call.path.is_ident("macro_rules") {
            self.add_tokens(call.tokens.clone());
        }
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
