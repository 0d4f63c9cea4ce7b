//! A real S3 server on loopback: SeaweedFS, which `s3.sh` installs and starts.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::{Project, tool, wait_until};

pub const SECRET: &str = "s3-secret-0f-the-tests";
const ID: &str = "S3ID0FTHETESTS";

pub struct S3 {
    server: Child,
    port: u16,
    folder: tempfile::TempDir,
}

impl S3 {
    pub fn start() -> Self {
        let are_free = |first: &u16| (*first..first + 8).all(|port| TcpListener::bind(("127.0.0.1", port)).is_ok());
        let port = std::iter::repeat_with(|| 20_000 + 8 * fastrand::u16(..1000)).find(are_free).unwrap();
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let log = folder.path().join("log");
        let mut server = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/tests/s3.sh"))
            .args([folder.path().to_str().unwrap(), &port.to_string()])
            .envs([("AWS_ACCESS_KEY_ID", ID), ("AWS_SECRET_ACCESS_KEY", SECRET)])
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&log).unwrap())
            .spawn()
            .unwrap();
        wait_until(Duration::from_mins(5), || {
            assert!(server.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&log).unwrap());
            folder.path().join("ready").exists()
        });
        Self { server, port, folder }
    }

    /// Gives `project` the variables that lead to it.
    pub fn serve(&self, project: &mut Project) {
        let endpoint = ("AWS_ENDPOINT_URL_S3", format!("http://127.0.0.1:{}", self.port));
        project.env.extend([
            endpoint,
            ("AWS_ACCESS_KEY_ID", ID.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", SECRET.to_owned()),
        ]);
    }

    /// The names and sizes of the bucket's objects that start with `prefix`.
    pub fn objects(&self, prefix: &str) -> Vec<(String, u64)> {
        let listing = self.request(&format!("?list-type=2&prefix={}", prefix.replace('/', "%2F")), &[]);
        let field = |object: &str, name: &str| {
            object.split(&format!("<{name}>")).nth(1).unwrap().split('<').next().unwrap().to_owned()
        };
        listing
            .split("<Contents>")
            .skip(1)
            .map(|one| (field(one, "Key"), field(one, "Size").parse().unwrap()))
            .collect()
    }

    pub fn overwrite(&self, object: &str) {
        self.request(
            &format!("/{object}"),
            &["--request", "PUT", "--data", "This is not what was stored under this name."],
        );
    }

    pub fn kill(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }

    fn request(&self, path: &str, options: &[&str]) -> String {
        let (user, url) = (format!("{ID}:{SECRET}"), format!("http://127.0.0.1:{}/pkgeval{path}", self.port));
        let signed = [
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--header",
            "x-amz-content-sha256: UNSIGNED-PAYLOAD",
            "--user",
            &user,
        ];
        tool(self.folder.path(), "curl", &[&["-sS", "--fail", "--noproxy", "*", &url], &signed[..], options].concat())
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.kill();
    }
}
