//! Loads a user's paths, whichever side of the channel has to read them.

use futures::TryStreamExt;
use quadlake_formats::{Dataset, ReadOptions, Rejects, find_files};
use quadlake_rpc::v1::{LoadOptions, LoadProgress, LoadSummary};
use quadlake_rpc::{Error, IngestClient, Result, open_url};

use crate::failure::Failure;
use crate::input::Input;
use crate::{Access, osm, read_options};

/// Where the ingest service runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Server {
    /// In this process, where it can read every path itself.
    Embedded,
    /// Elsewhere. Local paths are read here and streamed; URLs are for the server to open.
    Remote,
}

/// Loads files, folders, globs or URLs into a table. To set bad rows aside in `rejects`, the client
/// reads every source itself.
pub async fn load_paths(
    client: &IngestClient,
    mut options: LoadOptions,
    paths: &[String],
    server: Server,
    rejects: Option<Rejects>,
    mut progress: impl FnMut(LoadProgress),
) -> Result<LoadSummary> {
    let urls = paths.iter().filter(|path| path.contains("://")).count();
    if rejects.is_none() && (server == Server::Embedded || urls == paths.len()) {
        return client.load_sources(options, paths.to_vec(), progress).await;
    }
    if rejects.is_none() && options.in_place {
        // The server is to read them from now on, so it must find them under the same names.
        let absolute = |path: &String| match std::path::absolute(path) {
            Ok(absolute) if !path.contains("://") => absolute.display().to_string(),
            _ => path.clone(),
        };
        let sources = paths.iter().map(absolute).collect();
        return client.load_sources(options, sources, progress).await;
    }
    if rejects.is_none() && urls > 0 {
        return Err(Error::InvalidArgument(
            "with --server, one load takes either local paths or URLs, not both".into(),
        ));
    }
    let files = find_files(paths, &Access::Anywhere, open_url).await;
    let files = files.map_err(Failure::from)?;
    if osm::is_wanted(&options, &files) {
        if rejects.is_some() {
            return Err(osm::not_applicable("--on-error skip").into());
        }
        options.osm.get_or_insert_default();
        let parts = osm::file_parts(files);
        return client.load_files(options, parts, progress).await;
    }
    let reading = ReadOptions {
        rejects,
        ..read_options(&options)?
    };
    let dataset = Dataset::open(files, &reading).await;
    let input = Input::Files(dataset.map_err(Failure::from)?);
    // These have been applied.
    (options.crs, options.files) = (None, None);
    let (schema, total_rows) = (input.schema().clone(), input.rows());
    let batches = input.read(&schema, "the first file")?.err_into();
    let with_total = |so_far| {
        progress(LoadProgress {
            total_rows,
            ..so_far
        })
    };
    client
        .load_batches(options, schema, batches, with_total)
        .await
}
