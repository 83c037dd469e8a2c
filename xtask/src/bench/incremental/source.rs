//! A large source file, and edits to functions that a seed draws from it.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;

use crate::Result;

/// What the edits use. It takes the first line, where new functions go too.
const PRELUDE: &str = "static volatile int probe; static const char *volatile probe_text;";

pub struct Source {
    path: PathBuf,
    lines: Vec<String>,
    /// Each function of the file, with the line on which its body starts, from 0.
    functions: Vec<(String, usize)>,
    random: Rng,
}

impl Source {
    pub fn write(path: PathBuf, text: &str) -> Result<Self> {
        let source = Self {
            path,
            lines: Vec::from_iter([PRELUDE].into_iter().chain(text.lines()).map(String::from)),
            functions: Vec::new(),
            random: Rng::with_seed(1),
        };
        source.save().map(|()| source)
    }

    /// Finds the functions, in the text of the file's IR with line tables.
    pub fn find_functions(&mut self, ir: &str) -> Result {
        let name = self.path.file_name().unwrap_or_default().display();
        let named = format!("!DIFile(filename: \"{name}\"");
        let files = ir.lines().filter(|line| line.contains(&named));
        let files = Vec::from_iter(files.filter_map(|line| line.split(' ').next()));
        let subprograms = ir
            .lines()
            .filter(|it| it.contains("distinct !DISubprogram("));
        self.functions = Vec::from_iter(subprograms.filter_map(|node| {
            let field = |key: &str| node.split(key).nth(1)?.split([',', '"']).next();
            let (name, line) = (
                field("(name: \"")?,
                field(" scopeLine: ")?.parse::<usize>().ok()?,
            );
            let text = self.lines.get(line.checked_sub(1)?)?;
            // Lambdas, macros and what the compiler writes itself have no such brace.
            let opens = text.trim() == "{" || text.trim_end().ends_with("){");
            let is_plain = !name.starts_with("operator") && !node.contains("DIFlagArtificial");
            (files.contains(&field(" file: ")?) && opens && is_plain)
                .then(|| (name.into(), line - 1))
        }));
        self.functions.sort();
        self.functions.dedup_by_key(|(_, line)| *line);
        self.random.shuffle(&mut self.functions);
        match self.functions.len() {
            0..100 => Err(format!("too few functions were found in {name}").into()),
            _ => Ok(()),
        }
    }

    /// Adds a statement to the next function, and gives its name. One edit in five adds a string,
    /// and one in five a function. With `shifts`, the edit adds a line too.
    pub fn edit(&mut self, shifts: bool) -> Result<String> {
        let (name, line) = self.functions.pop().ok_or("no function is left")?;
        let number = self.functions.len();
        let action = match number % 5 {
            0 => format!("probe_text = \"edit {number}\";"),
            1 => {
                let body = format!("{{ probe = x * {number}; }}");
                self.lines[0] +=
                    &format!(" __attribute__((noinline)) static void added{number}(int x) {body}");
                format!("added{number}(probe);")
            }
            _ => "probe = 0;".into(),
        };
        let gap = if shifts { "\n" } else { " " };
        self.lines[line] += &format!("{gap}if (probe == {number}) {action}");
        self.save().map(|()| name)
    }

    /// Adds a line with the local `edited`, which holds 41, to a function. Gives the number of the
    /// line that follows it.
    pub fn add_local(&mut self, function: &str) -> Result<usize> {
        let found = self.functions.iter().find(|(name, _)| name == function);
        let &(_, line) = found.ok_or_else(|| format!("there is no `{function}`"))?;
        self.lines[line] += "\nint edited = probe + 41;\nprobe = edited - 41;";
        self.save()?;
        Ok(self.lines[..=line].join("\n").lines().count())
    }

    fn save(&self) -> Result {
        Ok(fs::write(&self.path, self.lines.join("\n") + "\n")?)
    }
}
