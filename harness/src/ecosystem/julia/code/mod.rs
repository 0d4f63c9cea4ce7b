//! Reads the LLVM IR that `driver/code.jl` writes: where it calls the runtime, and why.

mod normalize;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap};

use crate::model::{CallKind, CallSite, SourceLine};

/// By the start of a function's name. The first that fits wins, and anything else is `Other`.
const KINDS: [(CallKind, &[&str]); 4] = [
    (
        CallKind::Throw,
        &[
            "jl_throw",
            "jl_rethrow",
            "jl_error",
            "jl_type_error",
            "jl_bounds_error",
            "jl_undefined_var_error",
            "jl_f_throw",
        ],
    ),
    (
        CallKind::Allocation,
        &[
            "jl_gc_pool_alloc",
            "jl_gc_small_alloc",
            "jl_gc_big_alloc",
            "jl_gc_alloc",
            "jl_alloc_",
            "jl_box_",
            "jl_new_",
            "jl_array_copy",
            "jl_array_grow",
            "jl_genericmemory_copy",
            "jl_f_tuple",
        ],
    ),
    (CallKind::DynamicCall, &["jl_apply_generic", "jl_invoke", "jl_f_"]),
    (CallKind::Other, &["jl_"]),
];

/// These only fetch the thread's state or bind a symbol, and are no use of the runtime themselves.
const PLUMBING: [&str; 3] = ["jl_get_pgcstack", "jl_get_ptls_states", "jl_load_and_lookup"];

/// What a probe's LLVM IR shows: its calls into the runtime, and a text that can be compared between variants.
#[derive(Debug, Default)]
pub struct Code {
    /// The likeliest cause first.
    pub sites: Vec<CallSite>,
    pub unfollowed: Vec<String>,
    /// With all that differs between two equal compilations taken out.
    pub normalized: String,
}

/// The function that is being read.
#[derive(Default)]
struct Function<'a> {
    name: &'a str,
    throws: bool,
    symbols: HashMap<&'a str, &'a str>,
    /// From itself to what was inlined last, at the present instruction.
    frames: Vec<SourceLine>,
    /// The sites of the present basic block.
    block: Vec<CallSite>,
}

pub fn read(text: &str) -> Code {
    let (mut code, mut function, mut sites) = (Code::default(), Function::default(), BTreeSet::new());
    for line in text.lines() {
        if let Some(note) = line.strip_prefix(";;") {
            match note.split('\t').collect::<Vec<_>>()[..] {
                ["function", name, throws] => {
                    function = Function { name, throws: !throws.is_empty(), ..Function::default() }
                }
                ["symbol", address, name] => drop(function.symbols.insert(address, name)),
                ["global", name, within, file, line] if !function.throws => {
                    let frame = SourceLine {
                        function: within.to_owned(),
                        file: file.to_owned(),
                        line: line.parse().unwrap_or(0),
                    };
                    sites.insert(CallSite {
                        kind: CallKind::MutableGlobal,
                        name: name.to_owned(),
                        place: frame,
                        inlined: None,
                    });
                }
                ["unfollowed", name] => code.unfollowed.push(name.to_owned()),
                _ => {}
            }
        } else if let Some(comment) = line.strip_prefix(';') {
            function.follow(comment);
        } else if !line.trim().is_empty() {
            let line = normalize::with_names(line, &function.symbols);
            sites.extend(function.instruction(&line));
            code.normalized.extend(normalize::line(&line).map(|line| line + "\n"));
        }
    }
    // The user's own lines say more than those of Base, whose files have no folder.
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|site| (site.kind, !is_users(&site.place.file)));
    for place in sites.iter_mut().flat_map(|site| site.inlined.iter_mut().chain([&mut site.place])) {
        place.file = place.file.rsplit('/').next().unwrap_or_default().to_owned();
    }
    Code { sites, ..code }
}

fn is_users(file: &str) -> bool {
    file.starts_with(crate::sandbox::SCRATCH)
}

impl Function<'_> {
    /// A comment such as ` │┌ @ int.jl:87 within `+`` has one bar or corner for each level of inlining.
    fn follow(&mut self, comment: &str) {
        let (margin, places) = comment.split_once('@').unwrap_or((comment, ""));
        let depth = margin.matches(['│', '┌']).count();
        if places.is_empty() {
            self.frames.truncate(if margin.contains('└') { depth + 1 } else { usize::MAX });
        } else if let Some(place) = regex!(r"^ (.+?):(\d+) within `(.*?)[`'](?: @ |$)").captures(places) {
            let frame = SourceLine {
                function: place[3].to_owned(),
                file: place[1].to_owned(),
                line: place[2].parse().unwrap_or(0),
            };
            self.frames.resize(depth, SourceLine::default());
            self.frames.push(frame);
        }
    }

    /// Gives the sites of a block once it has ended, since only its end shows whether it throws.
    fn instruction(&mut self, line: &str) -> Vec<CallSite> {
        if let Some(call) = regex!(r"\b(?:call|load) .*?@(jl_\w+)(\(|_got\b)").captures(line)
            && !PLUMBING.iter().any(|name| call[1].starts_with(name))
            && let Some((kind, _)) =
                KINDS.iter().find(|(_, starts)| starts.iter().any(|start| call[1].starts_with(start)))
        {
            let unknown = || SourceLine { function: self.name.to_owned(), ..SourceLine::default() };
            let place = self.frames.first().cloned().unwrap_or_else(unknown);
            let inlined = self.frames.iter().skip(1).rfind(|frame| is_users(&frame.file)).cloned();
            self.block.push(CallSite { kind: *kind, name: call[1].to_owned(), place, inlined });
        }
        let opcode = line.split_whitespace().next().unwrap_or_default();
        if !["br", "ret", "switch", "unreachable"].contains(&opcode) {
            return Vec::new();
        }
        let throws = self.throws || opcode == "unreachable";
        self.block
            .drain(..)
            .map(|site| if throws { CallSite { kind: CallKind::Throw, ..site } } else { site })
            .collect()
    }
}
