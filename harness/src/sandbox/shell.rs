//! Connects this terminal, or these pipes, to a container.

use std::io::{self, IsTerminal, Read, Write};

use bollard::container::LogOutput;
use bollard::query_parameters::ResizeContainerTTYOptions;
use futures_util::StreamExt;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::io::AsyncWriteExt;
use tokio::signal::unix::{SignalKind, signal};

use super::create::Keyboard;
use super::engine::failed;
use super::stage::Stage;
use super::{Container, Docker, SandboxError};
use crate::host::Host;
use crate::secret::{self, MaskedStream};

impl Docker {
    /// Runs `container` with no time limit, and gives its exit code. Secrets in its output are masked.
    pub fn interact(&self, host: &Host, container: &Container) -> Result<i64, SandboxError> {
        let on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
        let keyboard = if on_terminal { Keyboard::Terminal } else { Keyboard::Pipe };
        let stage = Stage::lay_out(host, container, self.user())?;
        let created = self.create(host, container, &stage, keyboard)?;
        let _raw = on_terminal.then(RawMode::enter).transpose()?;
        host.wait(async {
            let mut attached = self.start(&created.id, keyboard).await?;
            let mut typed = read_keyboard();
            tokio::spawn(async move {
                while let Some(bytes) = typed.recv().await {
                    attached.input.write_all(&bytes).await?;
                    attached.input.flush().await?;
                }
                attached.input.shutdown().await
            });
            let mut resized = signal(SignalKind::window_change())?;
            let [mut stdout, mut stderr] = [(); 2].map(|()| MaskedStream::new(secret::known()));
            self.fit(&created.id).await;
            loop {
                tokio::select! {
                    _ = resized.recv() => self.fit(&created.id).await,
                    frame = attached.output.next() => {
                        let frame = frame.transpose().map_err(failed("read a container's output"))?;
                        let is_over = frame.is_none();
                        let (printed, errors) = match frame {
                            Some(LogOutput::StdErr { message }) => (Default::default(), message),
                            frame => (frame.map(LogOutput::into_bytes).unwrap_or_default(), Default::default()),
                        };
                        // A prompt has no end of line to wait for.
                        relay(&mut stdout, &printed, on_terminal || is_over, io::stdout())?;
                        relay(&mut stderr, &errors, on_terminal || is_over, io::stderr())?;
                        if is_over {
                            return self.exit_code(&created.id).await;
                        }
                    },
                }
            }
        })?
    }

    async fn fit(&self, id: &str) {
        if let Ok(size) = tcgetwinsize(io::stdout()) {
            // This fails for a command that has ended already, which then needs no size.
            let _ = self
                .client
                .resize_container_tty(id, ResizeContainerTTYOptions { h: size.ws_row.into(), w: size.ws_col.into() })
                .await;
        }
    }
}

fn relay(stream: &mut MaskedStream, bytes: &[u8], holds_nothing: bool, mut to: impl Write) -> io::Result<()> {
    let mut masked = Vec::<u8>::new();
    stream.feed(bytes, &mut |bytes| masked.extend(bytes));
    if holds_nothing {
        stream.flush(&mut |bytes| masked.extend(bytes));
    }
    to.write_all(&masked).and_then(|()| to.flush())
}

/// On a thread of its own: the runtime would wait for one more key before it let the process end.
fn read_keyboard() -> tokio::sync::mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = tokio::sync::mpsc::channel(4);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = io::stdin().read(&mut buffer) {
            if sender.blocking_send(buffer[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    receiver
}

struct RawMode(Termios);

impl RawMode {
    fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}
