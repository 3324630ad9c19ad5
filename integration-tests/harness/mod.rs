//! Temporary warehouses, and the processes that run on them.

mod run;
mod server;

use std::path::{Path, PathBuf};
use std::process::Command;

pub use run::Run;
pub use server::{Server, terminate};
use tempfile::TempDir;

/// Where commands go: straight to a warehouse, or to a server.
pub trait Target {
    /// `quadlake` with these arguments, aimed at the target but not yet started.
    fn command(&self, args: &[&str]) -> Command;

    fn run(&self, args: &[&str]) -> Run {
        Run::of(self.command(args), "")
    }

    /// The lines of a query's CSV result, without the header.
    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        let csv = self.run(&["sql", "--format", "csv", sql]).success();
        csv.lines().skip(1).map(String::from).collect()
    }
}

/// A temporary folder. Commands run in it, and so use the default warehouse inside it.
pub struct Lake {
    folder: TempDir,
}

impl Lake {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn warehouse(&self) -> PathBuf {
        self.path("quadlake-data")
    }

    /// Writes a file, which commands can then name as `name`.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    /// Starts `quadlake serve` with these arguments on a free port, and waits until it is ready.
    pub fn serve(&self, args: &[&str]) -> Server {
        self.serve_at("127.0.0.1:0", args)
    }

    pub fn serve_at(&self, address: &str, args: &[&str]) -> Server {
        let mut command = self.command(&["serve", "--listen", address]);
        command.args(args);
        Server::start(command, self.folder.path())
    }
}

impl Target for Lake {
    fn command(&self, args: &[&str]) -> Command {
        quadlake(self.folder.path(), args)
    }
}

/// The binary under test, deaf to the settings of whoever runs the tests.
fn quadlake(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quadlake"));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("QUADLAKE_") {
            command.env_remove(name);
        }
    }
    command.current_dir(folder).args(args);
    command
}

/// A GeoJSON file of `count` points: the one with `id` n lies at (n / 100, n / 200).
pub fn points_geojson(count: u32) -> String {
    let features = (0..count).map(|id| {
        let coordinates = [f64::from(id) / 100.0, f64::from(id) / 200.0];
        serde_json::json!({
            "type": "Feature",
            "properties": {"id": id, "name": format!("point {id}")},
            "geometry": {"type": "Point", "coordinates": coordinates},
        })
    });
    serde_json::json!({"type": "FeatureCollection", "features": features.collect::<Vec<_>>()})
        .to_string()
}
