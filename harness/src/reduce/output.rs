//! The files that a reduction leaves, which replace an earlier one's only once it is finished.

use std::io;
use std::path::{Path, PathBuf};

use fs_err as fs;

use crate::fault::Fault;
use crate::host::output::{self, Claim, INTERRUPTED};
use crate::host::tree;
use crate::model::Reduction;
use crate::{report, secret};

const BUG_REPORT: &str = "bug-report.md";

/// The folder for the reduced program and its bug report.
pub struct Output {
    claim: Claim,
    names: [String; 2],
    /// Where they are while the reduction goes on.
    pub meanwhile: PathBuf,
}

impl Output {
    /// Refuses, before any work is done, a folder in which files of those names are the user's.
    pub fn claim(root: &Path, file_name: &str) -> Result<Self, Fault> {
        let claim = Claim::take(root)?;
        // Its name differs from the original's, which may lie in that folder.
        let names = [format!("reduced-{file_name}"), BUG_REPORT.to_owned()];
        let existing = names.iter().map(|name| root.join(name)).find(|file| file.exists());
        let is_ours = fs::read_to_string(root.join(BUG_REPORT)).is_ok_and(|text| text.contains(report::REDUCED_BY_US));
        let meanwhile = match existing {
            None => root.to_owned(),
            Some(_) if is_ours => root.join(INTERRUPTED),
            Some(file) => {
                let problem = format!("{} would be overwritten, and it is not from a reduction", file.display());
                return Err(output::refusal(problem));
            }
        };
        Ok(Self { claim, names, meanwhile })
    }

    pub fn save(&self, reduction: &Reduction) -> io::Result<()> {
        fs::create_dir_all(&self.meanwhile)?;
        for (name, text) in self.names.iter().zip([&reduction.program, &report::bug_report(reduction)]) {
            tree::replace(&self.meanwhile.join(name), &secret::known().mask(text))?;
        }
        Ok(())
    }

    /// Gives the paths of the program and of the bug report.
    pub fn finish(self) -> io::Result<[PathBuf; 2]> {
        let root = self.claim.root();
        if self.meanwhile != root {
            self.names.iter().try_for_each(|name| fs::rename(self.meanwhile.join(name), root.join(name)))?;
            // This fails, rightly, if it holds an interrupted run too.
            let _ = std::fs::remove_dir(&self.meanwhile);
        }
        Ok(self.names.each_ref().map(|name| root.join(name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_bug_report_is_refused_and_an_earlier_reduction_stays_until_the_end() {
        let root = tempfile::tempdir().unwrap();
        let (root, earlier) = (root.path(), root.path().join(BUG_REPORT));
        fs::write(&earlier, "mine").unwrap();
        assert!(Output::claim(root, "p.jl").is_err_and(|fault| fault.describe().contains("not from a reduction")));

        fs::write(&earlier, report::REDUCED_BY_US).unwrap();
        let output = Output::claim(root, "p.jl").unwrap();
        fs::create_dir(&output.meanwhile).unwrap();
        output.names.iter().for_each(|name| fs::write(output.meanwhile.join(name), "new").unwrap());
        assert_eq!(fs::read_to_string(&earlier).unwrap(), report::REDUCED_BY_US);
        assert_eq!(output.finish().unwrap().map(|file| fs::read_to_string(file).unwrap()), ["new"; 2]);
        assert_eq!(fs::read_dir(root).unwrap().count(), 2);
    }
}
