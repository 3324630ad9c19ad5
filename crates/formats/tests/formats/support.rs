//! Temporary files, and ways to look at what was read from them.

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use futures::TryStreamExt;
use object_store::ObjectStore;
use quadlake_formats::{
    Access, Dataset, Export, FileFormat, InputFile, ReadOptions, Rejects, Result, as_text,
    find_files, table_schema,
};
use quadlake_geometry::crs::Crs;
use quadlake_geometry::field::GeometryType;
use quadlake_layout::{SortBy, WriteOptions};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        std::fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }
}

pub fn options(geometry_columns: &[&str], crs: Option<&str>) -> ReadOptions {
    ReadOptions {
        geometry_columns: geometry_columns.iter().map(|&name| name.into()).collect(),
        crs: crs.map(|crs| Crs::parse(crs).unwrap()),
        ..ReadOptions::default()
    }
}

pub async fn find(source: &str, access: &Access) -> Result<Vec<InputFile>> {
    let no_store = |_: &_| -> std::io::Result<(Arc<dyn ObjectStore>, _)> {
        Err(std::io::Error::other("this test has no object store"))
    };
    find_files(&[source.into()], access, no_store).await
}

/// All rows, as a new table would hold them.
pub async fn read_files(files: Vec<InputFile>, options: &ReadOptions) -> Result<RecordBatch> {
    let dataset = Dataset::open(files, options).await?;
    let (schema, rows) = (Arc::new(table_schema(dataset.schema())), dataset.rows());
    let batches: Vec<_> = dataset.read(&schema, "the table")?.try_collect().await?;
    let all = concat_batches(&schema, &batches)?;
    let skipped = options
        .rejects
        .as_ref()
        .map_or(0, |rejects| rejects.count());
    assert!(all.num_rows() as u64 + skipped <= rows);
    Ok(all)
}

pub async fn read(source: &str, options: &ReadOptions) -> Result<RecordBatch> {
    read_files(find(source, &Access::Anywhere).await?, options).await
}

/// Reads one file with this name and content.
pub async fn read_content(name: &str, content: impl AsRef<[u8]>) -> Result<RecordBatch> {
    read(&Folder::new().write(name, content), &ReadOptions::default()).await
}

/// The rows that can be read, and the others as they are reported.
pub async fn read_skipping(
    name: &str,
    content: impl AsRef<[u8]>,
) -> Result<(RecordBatch, Vec<serde_json::Value>)> {
    let folder = Folder::new();
    let report = folder.path("rejects");
    let options = ReadOptions {
        rejects: Some(Rejects::new(std::fs::File::create(&report)?)),
        ..ReadOptions::default()
    };
    let batch = read(&folder.write(name, content), &options).await?;
    let lines = std::fs::read_to_string(report)?;
    Ok((
        batch,
        lines
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    ))
}

/// Writes the rows in their order and in several batches, and gives the path.
pub async fn export(folder: &Folder, name: &str, batch: &RecordBatch) -> Result<String> {
    let path = folder.path(name);
    let export = Export {
        format: FileFormat::from_path(path.as_ref())?,
        path: path.clone().into(),
        layout: WriteOptions {
            sort_by: SortBy::None,
            ..WriteOptions::default()
        },
    };
    let half = batch.num_rows() / 2;
    let halves = [
        batch.slice(0, half),
        batch.slice(half, batch.num_rows() - half),
    ];
    let rows: Result<u64> = export
        .write(batch.schema(), futures::stream::iter(halves.map(Ok)))
        .await;
    assert_eq!(rows?, batch.num_rows() as u64);
    Ok(path)
}

/// The cells of a column, with `NULL` for null.
pub fn cells(batch: &RecordBatch, column: &str) -> Vec<String> {
    let index = batch.schema().index_of(column).unwrap();
    let text = as_text(&batch.project(&[index]).unwrap()).unwrap();
    let cells = text[0].iter().map(|cell| cell.unwrap_or("NULL").to_owned());
    cells.collect()
}

/// Each column as `name type`.
pub fn columns(batch: &RecordBatch) -> Vec<String> {
    let fields = batch.schema_ref().fields().iter();
    let described = fields.map(|field| match GeometryType::from_field(field).unwrap() {
        Some(geometry) => format!("{} {geometry}", field.name()),
        None => format!("{} {}", field.name(), field.data_type()),
    });
    described.collect()
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else {
        panic!("no error, but expected one with {parts:?}");
    };
    for part in parts {
        assert!(
            error.to_string().contains(part),
            "{part:?} is not in: {error}"
        );
    }
}
