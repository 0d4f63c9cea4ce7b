//! A static file server on loopback, and a Julia registry laid out for it.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response};

use super::{Package, commit_all, tool, write};

pub struct Server {
    pub url: String,
    pub root: PathBuf,
    downloads: Arc<Mutex<Vec<String>>>,
    /// By the start of a path: the token that it takes. The first that fits counts.
    pub tokens: Arc<Mutex<Vec<(&'static str, &'static str)>>>,
    server: Arc<tiny_http::Server>,
}

impl Server {
    pub fn start(root: PathBuf) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let downloads = Arc::<Mutex<Vec<String>>>::default();
        let (incoming, log, folder) = (Arc::clone(&server), Arc::clone(&downloads), root.clone());
        let tokens = Arc::<Mutex<Vec<(&str, &str)>>>::default();
        let wanted = Arc::clone(&tokens);
        std::thread::spawn(move || {
            for request in incoming.incoming_requests() {
                let token = wanted.lock().unwrap().iter().copied().find(|(start, _)| request.url().starts_with(start));
                let has = |token| request.headers().iter().any(|header| header.value == *format!("Bearer {token}"));
                if token.is_some_and(|(_, token)| !has(token)) {
                    let _ = request.respond(Response::empty(401));
                    continue;
                }
                log.lock()
                    .unwrap()
                    .extend((*request.method() == tiny_http::Method::Get).then(|| request.url().to_owned()));
                let _ = match fs::read(folder.join(request.url()[1..].split('?').next().unwrap())) {
                    Ok(bytes) => {
                        let tag = Header::from_bytes("ETag", blake3::hash(&bytes).to_string()).unwrap();
                        request.respond(Response::from_data(bytes).with_header(tag))
                    }
                    Err(_) => request.respond(Response::empty(404)),
                };
            }
        });
        Self { url: format!("http://{}", server.server_addr()), root, downloads, tokens, server }
    }

    /// How many downloads there were of paths that start with `prefix`.
    pub fn downloads(&self, prefix: &str) -> usize {
        self.downloads.lock().unwrap().iter().filter(|path| path.starts_with(prefix)).count()
    }

    /// Commits `folder`, serves it at `<prefix>/<its tree hash>`, and gives that hash.
    pub fn publish(&self, folder: &Path, prefix: &str) -> String {
        commit_all(folder);
        let tree = tool(folder, "git", &["rev-parse", "HEAD^{tree}"]);
        let tarball = self.root.join(prefix).join(&tree);
        fs::create_dir_all(tarball.parent().unwrap()).unwrap();
        tool(folder, "git", &["archive", "--format=tar.gz", "--output", tarball.to_str().unwrap(), &tree]);
        tree
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// Makes `server` a Pkg server for `packages`. Gives the registry's folder, which is a repository.
pub fn publish_registry(server: &Server, packages: &[Package]) -> PathBuf {
    publish_named_registry(server, "General", packages)
}

/// As [`publish_registry`]. The server lists only the last registry that it was given.
pub fn publish_named_registry(server: &Server, title: &str, packages: &[Package]) -> PathBuf {
    let folder = if title == "General" { "registry" } else { title };
    let (registry, uuid) = (server.root.with_file_name(folder), Package::uuid(folder));
    let append = |file: &str, text: String| {
        fs::create_dir_all(registry.join(file).parent().unwrap()).unwrap();
        fs::File::options()
            .create(true)
            .append(true)
            .open(registry.join(file))
            .unwrap()
            .write_all(text.as_bytes())
            .unwrap();
    };
    append("Registry.toml", format!("name = \"{title}\"\nuuid = \"{uuid}\"\n[packages]\n"));
    for package in packages {
        let Package { name, version, yanked, julia, .. } = package;
        let (id, repository) = (Package::uuid(name), server.root.with_file_name("repositories").join(name));
        if !registry.join(name).exists() {
            append("Registry.toml", format!("{id} = {{ name = \"{name}\", path = \"{name}\" }}\n"));
            append(
                &format!("{name}/Package.toml"),
                format!("name = \"{name}\"\nuuid = \"{id}\"\nrepo = \"file://{}\"\n", repository.display()),
            );
        }
        package.write(&repository);
        let tree = server.publish(&repository, &format!("package/{id}"));
        append(
            &format!("{name}/Versions.toml"),
            format!("[\"{version}\"]\ngit-tree-sha1 = \"{tree}\"\nyanked = {yanked}\n"),
        );
        for (prefix, deps, more) in
            [("", &package.deps, format!("julia = \"{julia}\"\n")), ("Weak", &package.weakdeps, String::new())]
        {
            let (uuids, ranges): (String, String) = deps
                .iter()
                .map(|(name, range)| {
                    (format!("{name} = \"{}\"\n", Package::uuid(name)), format!("{name} = \"{range}\"\n"))
                })
                .unzip();
            append(&format!("{name}/{prefix}Deps.toml"), format!("[\"{version}\"]\n{uuids}"));
            append(&format!("{name}/{prefix}Compat.toml"), format!("[\"{version}\"]\n{ranges}{more}"));
        }
    }
    let tree = server.publish(&registry, &format!("registry/{uuid}"));
    write(server.root.join("registries"), format!("/registry/{uuid}/{tree}\n"));
    registry
}
