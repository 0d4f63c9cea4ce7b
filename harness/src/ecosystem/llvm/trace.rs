//! Runs a step again with LLVM telling of its passes.

use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use super::transcript::Transcript;
use crate::plan::{FileServer, Finding, Inputs, Job, LogReader, Step};
use crate::sandbox::{Container, Exit};

/// What LLVM is asked for. It names each optional pass in any case.
#[derive(Debug, Clone, Serialize)]
pub enum Trace {
    /// To run only so many of those passes, or all.
    Limit(Option<u32>),
    /// To print the module before each pass on this function, or on any.
    Modules(Option<String>),
}

impl Trace {
    fn options(&self) -> Vec<String> {
        let limit = |limit: i64| format!("-opt-bisect-limit={limit}");
        match self {
            Self::Limit(most) => vec![limit(most.map_or(-1, i64::from))],
            Self::Modules(function) => {
                let filter = function.iter().map(|name| format!("-filter-print-funcs={name}"));
                [limit(-1), "-print-before-all".to_owned(), "-print-module-scope".to_owned()]
                    .into_iter()
                    .chain(filter)
                    .collect()
            }
        }
    }
}

/// The same work as `step`. Its finding has `passes`.
pub fn traced(step: &Step, trace: &Trace) -> Step {
    step.with_job(Arc::new(TracedJob { inner: Arc::clone(&step.job), options: trace.options() }), trace)
}

struct TracedJob {
    inner: Arc<dyn Job>,
    options: Vec<String>,
}

impl Job for TracedJob {
    fn container(&self, step: &Step, inputs: &Inputs) -> Container {
        let mut container = self.inner.container(step, inputs);
        self.inner.add_llvm_options(&mut container, &self.options);
        container
    }

    fn reader<'a>(&'a self, step: &'a Step, inputs: &'a Inputs) -> Box<dyn LogReader + 'a> {
        Box::new(Reader { inner: self.inner.reader(step, inputs), transcript: Transcript::default() })
    }

    fn server(&self, step: &Step) -> Option<Box<dyn FileServer + '_>> {
        self.inner.server(step)
    }
}

struct Reader<'a> {
    inner: Box<dyn LogReader + 'a>,
    transcript: Transcript,
}

impl LogReader for Reader<'_> {
    fn feed(&mut self, bytes: &[u8], log: &mut dyn FnMut(&[u8])) {
        self.transcript.feed(bytes, &mut |rest| self.inner.feed(rest, log));
    }

    fn conclude(mut self: Box<Self>, exit: &Exit, outputs: &Path) -> io::Result<Finding> {
        self.feed(b"\n", &mut |_| {});
        let (passes, texts) = self.transcript.finish();
        Ok(Finding { passes: Some(Box::new(passes)), texts, ..self.inner.conclude(exit, outputs)? })
    }
}
