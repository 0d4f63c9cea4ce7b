//! The packages that come with one Julia.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fs_err as fs;
use uuid::Uuid;

use super::project::Project;
use super::release::{Origin, Release};
use super::version::{self, Version};
use crate::fault::Fault;
use crate::toolchain::Toolchain;

/// The standard libraries of any Julia from 1.6 on. A name must be checked before there is a
/// toolchain to ask, and without a registry if it is one of these.
const NAMES: &str = "ArgTools Artifacts Base64 CRC32c CompilerSupportLibraries_jll Dates DelimitedFiles Distributed \
    Downloads FileWatching Future GMP_jll InteractiveUtils JuliaSyntaxHighlighting LLD_jll LLVMLibUnwind_jll \
    LazyArtifacts LibCURL LibCURL_jll LibGit2 LibGit2_jll LibSSH2_jll LibUV_jll LibUnwind_jll Libdl LinearAlgebra \
    Logging MPFR_jll Markdown MbedTLS_jll Mmap MozillaCACerts_jll NetworkOptions OpenBLAS_jll OpenLibm_jll \
    OpenSSL_jll PCRE2_jll Pkg Printf Profile REPL Random SHA Serialization SharedArrays Sockets SparseArrays \
    Statistics StyledStrings SuiteSparse SuiteSparse_jll TOML Tar Test UUIDs Unicode Zlib_jll Zstd_jll dSFMT_jll \
    libLLVM_jll libblastrampoline_jll nghttp2_jll p7zip_jll";

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    NAMES.split_whitespace()
}

pub fn is_name(name: &str) -> bool {
    names().any(|known| known == name)
}

/// One Julia as the resolver sees it.
pub struct Stdlibs {
    pub julia: Version,
    releases: HashMap<Uuid, Arc<Release>>,
    in_system_image: HashSet<Uuid>,
}

impl Stdlibs {
    pub fn read(toolchain: &Toolchain) -> Result<Self, Fault> {
        let julia: Version = toolchain.version.parse()?;
        let in_image: HashSet<_> =
            toolchain.facts.get("system_image").into_iter().flat_map(|names| names.split(' ')).collect();
        let mut stdlibs = Self::of(julia, []);
        let Some(folder) = toolchain.facts.get("stdlib").and_then(|folder| toolchain.installation.on_host(folder))
        else {
            return Ok(stdlibs);
        };
        for child in fs::read_dir(folder)? {
            let folder = child?.path();
            let Some(project) = Project::read(&folder)? else { continue };
            let Some(mut release) = project.release(Origin::Stdlib(folder))? else { continue };
            // Pkg takes a library without a version to have Julia's, and trusts what ships together.
            if release.label.is_none() {
                (release.version, release.label) = (julia, Some(toolchain.version.clone()));
            }
            release.julia = version::any();
            release.dependencies.iter_mut().for_each(|dependency| dependency.versions = version::any());
            stdlibs.in_system_image.extend(in_image.contains(&*release.name).then_some(release.uuid));
            stdlibs.releases.insert(release.uuid, Arc::new(release));
        }
        Ok(stdlibs)
    }

    pub fn of(julia: Version, releases: impl IntoIterator<Item = Release>) -> Self {
        let releases = releases.into_iter().map(|release| (release.uuid, Arc::new(release))).collect();
        Self { julia, releases, in_system_image: HashSet::new() }
    }

    pub fn get(&self, uuid: Uuid) -> Option<&Arc<Release>> {
        self.releases.get(&uuid)
    }

    pub fn named(&self, name: &str) -> Option<&Arc<Release>> {
        self.releases.values().find(|release| &*release.name == name)
    }

    /// Whether it is loaded in every process, asked for or not.
    pub fn is_in_system_image(&self, uuid: Uuid) -> bool {
        self.in_system_image.contains(&uuid)
    }

    /// From Julia 1.13 on, Pkg ignores a bound on a library that cannot be had in another version.
    pub fn waives_bounds_on(&self, uuid: Uuid) -> bool {
        self.julia >= Version::new(1, 13, 0) && self.get(uuid).is_some_and(|shipped| !self.is_upgradable(shipped))
    }

    /// Whether a registry's version may take the place of the one that ships.
    pub fn is_upgradable(&self, release: &Release) -> bool {
        match &*release.name {
            "DelimitedFiles" => self.julia >= Version::new(1, 9, 0),
            "Statistics" => self.julia >= Version::new(1, 11, 0),
            _ => false,
        }
    }
}
