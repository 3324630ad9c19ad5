use std::sync::Arc;

use arrow::array::*;
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Int32Type, TimeUnit};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};

use crate::support::*;

/// A column of each layout.
pub fn sample() -> RecordBatch {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None, Some(-3)]));
    let text = [Some("a"), None, Some("longer than a view holds")];
    let words: ArrayRef = Arc::new(StringArray::from_iter(text));
    let item = Arc::new(Field::new_list_field(DataType::Int32, true));
    let lists = cast(&numbers, &DataType::List(item.clone())).unwrap();
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    map.keys().append_value("k");
    map.values().append_value(1);
    for is_valid in [true, false, true] {
        map.append(is_valid).unwrap();
    }
    let bytes = [Some([1, 2]), None, Some([3, 4])].into_iter();
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(map.finish()),
        Arc::new(NullArray::new(3)),
        Arc::new(StructArray::try_from(vec![("n", numbers.clone())]).unwrap()),
        Arc::new(DictionaryArray::<Int32Type>::from_iter(text)),
        Arc::new(RunArray::<Int32Type>::from_iter(["a", "a", "b"])),
        Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(bytes, 2).unwrap()),
    ];
    for (column, data_type) in [
        (&numbers, DataType::Boolean),
        (&numbers, DataType::Float32),
        (&numbers, DataType::Date32),
        (&numbers, DataType::Decimal128(12, 2)),
        (&numbers, DataType::Timestamp(TimeUnit::Second, None)),
        (&words, DataType::Utf8),
        (&words, DataType::Utf8View),
        (&words, DataType::LargeBinary),
        (&lists, DataType::LargeList(item.clone())),
        (&lists, DataType::ListView(item.clone())),
        (&lists, DataType::FixedSizeList(item, 1)),
    ] {
        columns.push(cast(column, &data_type).unwrap());
    }
    let names = (0..).map(|number| format!("c{number}"));
    RecordBatch::try_from_iter(names.zip(columns)).unwrap()
}

/// The batch twice, as a file and as a stream, with each codec.
pub fn files(batch: &RecordBatch) -> Vec<Vec<u8>> {
    let codecs = [
        None,
        Some(CompressionType::LZ4_FRAME),
        Some(CompressionType::ZSTD),
    ];
    let both = |codec| {
        let options = IpcWriteOptions::try_new(8, false, arrow::ipc::MetadataVersion::V5);
        let options = options.unwrap().try_with_compression(codec).unwrap();
        let schema = batch.schema_ref();
        let mut file =
            FileWriter::try_new_with_options(Vec::new(), schema, options.clone()).unwrap();
        let mut stream = StreamWriter::try_new_with_options(Vec::new(), schema, options).unwrap();
        for _ in 0..2 {
            file.write(batch).unwrap();
            stream.write(batch).unwrap();
        }
        [file.into_inner().unwrap(), stream.into_inner().unwrap()]
    };
    codecs.into_iter().flat_map(both).collect()
}

#[tokio::test]
async fn every_layout_is_read_with_every_codec() {
    let large = Arc::new(Int64Array::from_iter_values((0..300_000).map(|n| n / 1000)));
    let large = RecordBatch::try_from_iter([("n", large as ArrayRef)]).unwrap();
    for batch in [sample(), large] {
        let twice = concat_batches(batch.schema_ref(), [&batch, &batch]).unwrap();
        for file in files(&batch) {
            let read = read_content("a.arrow", file).await.unwrap();
            for (own, given) in read.columns().iter().zip(twice.columns()) {
                assert_eq!(own, &cast(given, own.data_type()).unwrap());
            }
            assert_eq!(read.num_columns(), batch.num_columns());
        }
    }
}

#[tokio::test]
async fn a_buffer_that_claims_a_terabyte_is_refused() {
    let zeros = Arc::new(Int64Array::from(vec![0; 1001]));
    for mut file in files(&RecordBatch::try_from_iter([("n", zeros as ArrayRef)]).unwrap()) {
        let stated = file.windows(8).position(|own| own == 8008u64.to_le_bytes());
        file[stated.unwrap() + 5] = 1;
        assert_fails(read_content("a.arrow", file).await, &["a.arrow", "damaged"]);
    }
}
