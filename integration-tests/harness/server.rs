//! A running `quadlake serve`.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use quadlake_rpc::Channel;

use super::{Target, quadlake};

/// Killed when dropped.
pub struct Server {
    /// `grpc://127.0.0.1:PORT`
    pub url: String,
    process: Child,
    folder: PathBuf,
}

impl Server {
    pub(super) fn start(mut command: Command, folder: &Path) -> Self {
        let mut server = Self {
            url: String::new(),
            process: command.stdout(Stdio::piped()).spawn().unwrap(),
            folder: folder.into(),
        };
        let mut line = String::new();
        BufReader::new(server.process.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        let url = line
            .split_whitespace()
            .find(|word| word.starts_with("grpc://"));
        server.url = url.expect("the server did not start").into();
        server
    }

    pub async fn channel(&self) -> Channel {
        Channel::connect(&self.url).await.unwrap()
    }

    pub fn process_id(&self) -> u32 {
        self.process.id()
    }

    pub fn terminate(mut self) -> ExitStatus {
        terminate(&mut self.process)
    }
}

impl Target for Server {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = quadlake(&self.folder, &["--server", &self.url]);
        command.args(args);
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if the process has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Sends SIGTERM, and waits for the process to end.
pub fn terminate(process: &mut Child) -> ExitStatus {
    let id = process.id().to_string();
    let kill = Command::new("sh")
        .args(["-c", "kill -TERM $0", &id])
        .status();
    assert!(kill.unwrap().success());
    process.wait().unwrap()
}
