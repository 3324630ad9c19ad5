//! The files of a load: sources that the server opens, or files that the client sends.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use quadlake_formats::InputFile;
use quadlake_osm::{Files, Input};
use quadlake_rpc::Error;
use quadlake_rpc::v1::load_request::Step;
use quadlake_rpc::v1::{FilePart, LoadRequest};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tonic::Streaming;

use crate::failure::{Failure, Result};
use crate::upload::next_step;

const PART_BYTES: usize = 1 << 20;

pub(super) async fn open(
    sources: Vec<InputFile>,
    requests: Streaming<LoadRequest>,
) -> Result<Files> {
    let input = |file: InputFile| Input::new(file.clone().name(), move || file.reader());
    let inputs = match sources.is_empty() {
        true => receive(requests).await?,
        false => sources.into_iter().map(input).collect(),
    };
    Ok(spawn_blocking(|| Files::open(inputs)).await??)
}

/// Keeps what a client sends in one temporary file, since a load may read it more than once.
async fn receive(mut requests: Streaming<LoadRequest>) -> Result<Vec<Input>> {
    let no_room = quadlake_osm::Error::Scratch;
    let mut file = tokio::fs::File::from(tempfile::tempfile().map_err(no_room)?);
    let (mut found, mut len) = (Vec::<(String, Range<u64>)>::new(), 0);
    let misplaced = || {
        Failure::invalid(
            "OpenStreetMap data comes as `file` messages, of which the first has a name",
        )
    };
    while let Some((step, rest)) = next_step(requests).await? {
        requests = rest;
        let Step::File(FilePart { name, content }) = step else {
            return Err(misplaced());
        };
        found.extend(name.map(|name| (name, len..len)));
        len += content.len() as u64;
        found.last_mut().ok_or_else(misplaced)?.1.end = len;
        file.write_all(&content).await.map_err(no_room)?;
    }
    file.flush().await.map_err(no_room)?;
    let file = Arc::new(file.into_std().await);
    let input = |(name, range): (String, Range<u64>)| {
        let section = Section(file.clone(), range);
        Input::new(&name, move || {
            BufReader::with_capacity(PART_BYTES, section.clone())
        })
    };
    Ok(found.into_iter().map(input).collect())
}

#[derive(Clone)]
struct Section(Arc<File>, Range<u64>);

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(file, rest) = self;
        let wanted = (rest.end - rest.start).min(buffer.len() as u64) as usize;
        let len = file.read_at(&mut buffer[..wanted], rest.start)?;
        rest.start += len as u64;
        Ok(len)
    }
}

/// A client's own files, to send as they are: they are many times smaller than their rows.
pub(crate) fn file_parts(
    files: Vec<InputFile>,
) -> impl Stream<Item = quadlake_rpc::Result<FilePart>> {
    let parts = |file: InputFile| {
        let name = file.name().to_owned();
        let first = FilePart {
            name: Some(name.clone()),
            ..FilePart::default()
        };
        let rest = stream::try_unfold(file.reader(), async |mut reader| {
            let read = move || {
                let mut content = Vec::with_capacity(PART_BYTES);
                let len = reader
                    .by_ref()
                    .take(PART_BYTES as u64)
                    .read_to_end(&mut content)?;
                let part = FilePart {
                    name: None,
                    content: content.into(),
                };
                Ok((len > 0).then_some((part, reader)))
            };
            spawn_blocking(read).await?
        });
        let unreadable =
            move |error: io::Error| Error::FailedPrecondition(format!("{name}: {error}"));
        stream::iter([Ok(first)]).chain(rest.map_err(unreadable))
    };
    stream::iter(files).flat_map(parts)
}
