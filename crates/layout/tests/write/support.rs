//! Made-up tables, and a write whose files are read back.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int64Array, RecordBatch};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Int64Type, Schema};
use object_store::memory::InMemory;
use object_store::{ObjectStore, ObjectStoreExt};
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData};
use quadlake_geometry::field::GeometryType;
use quadlake_geometry::wkb::{Dimensions, Writer};
use quadlake_geometry::{Bbox, wkt};
use quadlake_layout::{FileSummary, RowGroupSummary, WriteError, WriteOptions, write_table};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// A table of the columns `id`, which is the row's number, and `geometry`.
pub fn table_of(geometry_type: &GeometryType, geometries: BinaryArray) -> RecordBatch {
    let ids = Int64Array::from_iter_values(0..geometries.iter().len() as i64);
    let schema = Schema::new(vec![
        Field::new("id", DataType::Int64, false),
        geometry_type.to_field("geometry", DataType::Binary),
    ]);
    let columns: Vec<ArrayRef> = vec![Arc::new(ids), Arc::new(geometries)];
    RecordBatch::try_new(Arc::new(schema), columns).unwrap()
}

pub fn rectangles(boxes: &[Bbox]) -> RecordBatch {
    let wkb = |bbox| {
        let mut bytes = Vec::new();
        Writer::new(&mut bytes, Dimensions::Xy).rectangle(bbox);
        Some(bytes)
    };
    table_of(&GeometryType::default(), boxes.iter().map(wkb).collect())
}

/// An empty text stands for null.
pub fn from_wkt(texts: &[&str]) -> BinaryArray {
    let wkb = |text: &&str| {
        let mut bytes = Vec::new();
        wkt::parse(text, &mut bytes).unwrap();
        bytes
    };
    texts
        .iter()
        .map(|text| (!text.is_empty()).then(|| wkb(text)))
        .collect()
}

/// Small squares in towns of very different sizes, in random order.
pub fn buildings(count: usize) -> Vec<Bbox> {
    let mut rng = StdRng::seed_from_u64(7);
    let towns: Vec<[f64; 2]> = (0..40)
        .map(|_| [(); 2].map(|()| rng.random_range(-5e5..5e5)))
        .collect();
    let building = |_| {
        let town = towns[(rng.random::<f64>().powi(4) * 40.0) as usize];
        let [x, y] =
            town.map(|centre| centre + rng.random_range(-3e3..3e3) + rng.random_range(-3e3..3e3));
        Bbox::new(x, y, x + 5.0, y + 5.0)
    };
    (0..count).map(building).collect()
}

pub fn options(row_group_rows: usize, memory_limit: usize) -> WriteOptions {
    WriteOptions {
        row_group_rows,
        memory_limit,
        ..WriteOptions::default()
    }
}

pub struct Written {
    pub files: Vec<FileSummary>,
    pub metadata: Vec<Arc<ParquetMetaData>>,
    /// All rows in file order, with their coverings.
    pub rows: RecordBatch,
}

impl Written {
    pub fn groups(&self) -> impl Iterator<Item = &RowGroupSummary> {
        self.files.iter().flat_map(|file| &file.row_groups)
    }

    pub fn ids(&self) -> Vec<usize> {
        let ids = self.rows.column(0).as_primitive::<Int64Type>();
        ids.values().iter().map(|&id| id as usize).collect()
    }

    pub fn geo(&self) -> serde_json::Value {
        let mut pairs = self.metadata[0]
            .file_metadata()
            .key_value_metadata()
            .unwrap()
            .iter();
        let geo = pairs.find(|pair| pair.key == "geo").unwrap();
        serde_json::from_str(geo.value.as_ref().unwrap()).unwrap()
    }
}

/// Streams the table in batches of mixed sizes.
pub async fn try_write(
    store: Arc<dyn ObjectStore>,
    table: &RecordBatch,
    options: WriteOptions,
) -> Result<Vec<FileSummary>, WriteError> {
    let mut start = 0;
    let batches = [3, 0, 700, 2100].into_iter().cycle().map_while(|size| {
        let left = table.num_rows() - start;
        let batch = table.slice(start, size.min(left));
        start += batch.num_rows();
        (left > 0).then_some(Ok(batch))
    });
    let batches = futures::stream::iter(batches);
    write_table(store, &"table".into(), table.schema(), batches, options).await
}

pub async fn write(table: &RecordBatch, options: WriteOptions) -> Written {
    let store = Arc::new(InMemory::new());
    let files = try_write(store.clone(), table, options).await.unwrap();
    let (mut metadata, mut batches) = (Vec::new(), Vec::new());
    for file in &files {
        let bytes = store.get(&file.path).await.unwrap().bytes().await.unwrap();
        assert_eq!(bytes.len() as u64, file.bytes);
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
        let reader = ParquetRecordBatchReaderBuilder::try_new_with_options(bytes, options).unwrap();
        metadata.push(reader.metadata().clone());
        batches.extend(reader.build().unwrap().map(Result::unwrap));
    }
    let rows = concat_batches(batches[0].schema_ref(), &batches).unwrap();
    assert_eq!(rows.num_rows(), table.num_rows());
    Written {
        files,
        metadata,
        rows,
    }
}
