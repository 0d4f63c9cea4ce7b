//! Julia packages that a test writes for itself.

use std::collections::BTreeMap;
use std::path::Path;

use super::write;

#[derive(Clone, Default)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub yanked: bool,
    /// With their ranges, in the notation that `[compat]` and a registry share.
    pub deps: BTreeMap<String, String>,
    pub weakdeps: BTreeMap<String, String>,
    pub julia: String,
    project: String,
    has_no_project: bool,
    imports: String,
    source: String,
    tests: String,
    files: BTreeMap<String, String>,
}

impl Package {
    pub fn new(name: &str, version: &str) -> Self {
        Self { name: name.to_owned(), version: version.to_owned(), julia: "1".to_owned(), ..Self::default() }
    }

    pub fn uuid(name: &str) -> String {
        match name {
            "Artifacts" => "56f22d72-fd6d-98f1-02f0-08ddc0907c33".to_owned(),
            "LazyArtifacts" => "4af54fe1-eca0-43a8-85a7-787d91b784e3".to_owned(),
            "Test" => "8dfed614-e22c-5e08-85e1-65c5234f0b40".to_owned(),
            "Pkg" => "44cfe95a-1eb2-52ea-b672-e2afdf69b78f".to_owned(),
            _ => uuid::Uuid::from_slice(&blake3::hash(name.as_bytes()).as_bytes()[..16]).unwrap().to_string(),
        }
    }

    /// Lists and loads `name`.
    pub fn uses(mut self, name: &str, range: &str) -> Self {
        self.deps.insert(name.to_owned(), range.to_owned());
        self.imports += &format!("using {name}\n");
        self
    }

    /// Adds the extension `<name><trigger>Ext`.
    pub fn extends(mut self, trigger: &str, range: &str, code: &str) -> Self {
        self.weakdeps.insert(trigger.to_owned(), range.to_owned());
        let (name, extension) = (self.name.clone(), format!("{}{trigger}Ext", self.name));
        self.project += &format!("[extensions]\n{extension} = \"{trigger}\"\n");
        self.file(
            &format!("ext/{extension}.jl"),
            &format!("module {extension}\nusing {name}, {trigger}\n{code}\nend\n"),
        )
    }

    /// Adds `name` to the environment of `test` or `build`, through `[targets]`.
    pub fn needs_for(mut self, target: &str, name: &str) -> Self {
        self.project += &format!("[extras]\n{name} = \"{}\"\n[targets]\n{target} = [\"{name}\"]\n", Self::uuid(name));
        self
    }

    /// Its tests can use Test, and see `BROKEN` as a constant.
    pub fn with_tests(name: &str, tests: &str) -> Self {
        let package = Self::new(name, "1.0.0").needs_for("test", "Test");
        package.tests("using Test; const BROKEN = haskey(ENV, \"BROKEN\")").tests(tests)
    }

    /// Takes `name` from where the inline table `source` says.
    pub fn takes(mut self, name: &str, source: &str) -> Self {
        self.project += &format!("[sources]\n{name} = {{ {source} }}\n");
        self
    }

    pub fn julia(self, range: &str) -> Self {
        Self { julia: range.to_owned(), ..self }
    }

    /// As before Julia 1.0, when only the registry had a package's dependencies.
    pub fn without_project(self) -> Self {
        Self { has_no_project: true, ..self }
    }

    pub fn yanked(self) -> Self {
        Self { yanked: true, ..self }
    }

    pub fn source(mut self, line: &str) -> Self {
        self.source += &format!("{line}\n");
        self
    }

    pub fn tests(mut self, line: &str) -> Self {
        self.tests += &format!("{line}\n");
        self
    }

    pub fn file(mut self, path: &str, text: &str) -> Self {
        self.files.insert(path.to_owned(), text.to_owned());
        self
    }

    pub fn write(&self, folder: &Path) {
        let Self { name, version, imports, source, tests, .. } = self;
        let uuids = |names: &BTreeMap<String, String>| {
            names.keys().map(|name| format!("{name} = \"{}\"\n", Self::uuid(name))).collect::<String>()
        };
        let ranges = self
            .deps
            .iter()
            .chain(&self.weakdeps)
            .filter(|(_, range)| *range != "*")
            .map(|(name, range)| format!("{name} = \"{range}\"\n"));
        let compat = format!("julia = \"{}\"\n{}", self.julia, ranges.collect::<String>());
        let (uuid, deps, weakdeps) = (Self::uuid(name), uuids(&self.deps), uuids(&self.weakdeps));
        let project = format!(
            "name = \"{name}\"\nuuid = \"{uuid}\"\nversion = \"{version}\"\n[deps]\n{deps}[weakdeps]\n{weakdeps}[compat]\n{compat}{}",
            self.project
        );
        if !self.has_no_project {
            write(folder.join("Project.toml"), project);
        }
        write(
            folder.join(format!("src/{name}.jl")),
            format!("module {name}\n{imports}const RELEASE = \"{version}\"\n{source}end\n"),
        );
        write(folder.join("test/runtests.jl"), format!("using {name}\n{tests}"));
        self.files.iter().for_each(|(path, text)| write(folder.join(path), text));
    }
}
