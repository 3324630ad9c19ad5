//! From the caller's schema to the schema of the files.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{
    ConvertedType, EdgeInterpolationAlgorithm, LogicalType, Type as PhysicalType,
};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use quadlake_geometry::field::{Edges, GeometryType};
use quadlake_geometry::native;
use quadlake_geometry::wkb::Kind;

use super::codec::Codec;
use super::error::{Result, WriteError};
use super::measure::TypeSet;
use super::options::{GeoParquetVersion, SortBy, WriteOptions};
use crate::{intervals, leaves};

/// The members of a covering, in their order.
pub(super) const COVERING_MEMBERS: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];

pub(super) struct FileSchema {
    /// The column that gets bloom filters.
    pub key: Option<usize>,
    /// The column that the rows are sorted by, if it was named.
    pub sort_column: Option<usize>,
    pub name_tag: u64,
    /// The caller's columns, in the types that they are stored as.
    pub rows: SchemaRef,
    /// The same as the encoder takes them, without the marks of geometry, and then the coverings.
    pub file: SchemaRef,
    pub parquet: SchemaDescriptor,
    pub geometries: Vec<GeometryColumn>,
    /// Never `Oldest`.
    pub version: GeoParquetVersion,
    pub codec: Codec,
}

pub(super) struct GeometryColumn {
    pub index: usize,
    pub geometry_type: GeometryType,
    /// The name of its covering column.
    pub covering: Option<String>,
    /// Its kind and whether it has Z, if it is stored as x and y.
    pub native: Option<(Kind, bool)>,
}

impl FileSchema {
    pub fn new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
        Self::for_types(schema, options, &[])
    }

    /// `held` gives the types in each geometry column, as far as they are known.
    pub fn for_types(schema: &Schema, options: &WriteOptions, held: &[TypeSet]) -> Result<Self> {
        let native_of = |position: usize, edges: Edges| {
            let native = held.get(position)?.native().filter(|_| options.native);
            // The range of x and y does not bound a curved edge.
            native.filter(|&(kind, _)| edges == Edges::Planar || kind == Kind::Point)
        };
        let has_measures = held.iter().any(|types| types.has_measures());
        // Only 1.1 has native columns, and only 2.0 has M.
        let needs_native = !has_measures || held.iter().any(|types| types.native().is_some());
        let version = match options.version {
            _ if options.native && needs_native => GeoParquetVersion::V1_1,
            GeoParquetVersion::Oldest if has_measures => GeoParquetVersion::V2_0,
            GeoParquetVersion::Oldest => GeoParquetVersion::V1_1,
            version => version,
        };
        if schema.fields().is_empty() {
            return Err(WriteError::InvalidInput("there are no columns".into()));
        }
        let mut fields = Vec::new();
        let mut types = Vec::new();
        let mut geometries = Vec::new();
        for (index, field) in schema.fields().iter().enumerate() {
            let invalid =
                |why| WriteError::InvalidInput(format!("column \"{}\": {why}", field.name()));
            let unsupported = || WriteError::UnsupportedType {
                column: field.name().clone(),
                data_type: field.data_type().clone(),
            };
            if schema.fields()[..index]
                .iter()
                .any(|other| other.name() == field.name())
            {
                return Err(invalid("another column has the same name".into()));
            }
            let mut stored = stored_field(field).ok_or_else(unsupported)?;
            let mut parquet = parquet_type(&stored).map_err(|_| unsupported())?;
            let geometry_type =
                GeometryType::from_field(field).map_err(|e| invalid(e.to_string()))?;
            if let Some(geometry_type) = geometry_type {
                if !matches!(stored.data_type(), DataType::Binary | DataType::LargeBinary) {
                    return Err(invalid(format!(
                        "WKB must be binary, not {}",
                        field.data_type()
                    )));
                }
                stored = Arc::new(Field::clone(&stored).with_data_type(DataType::Binary));
                let native = native_of(geometries.len(), geometry_type.edges);
                parquet = match native {
                    Some((kind, has_z)) => parquet_type(
                        &Field::clone(&stored).with_data_type(native::data_type(kind, has_z)),
                    )?,
                    None => geometry_parquet_type(&parquet, &geometry_type, version)?,
                };
                geometries.push(GeometryColumn {
                    index,
                    geometry_type,
                    covering: None,
                    native,
                });
            }
            fields.push(stored);
            types.push(parquet);
        }
        let rows = Arc::new(Schema::new(fields.clone()));
        for field in fields.iter_mut().filter(|field| intervals::is_in(field)) {
            *field = Arc::new(intervals::field_as_bytes(field));
        }
        // GDAL ignores the CRS in the `geo` metadata if the Arrow schema marks the column too.
        for geometry in &geometries {
            let field = Arc::make_mut(&mut fields[geometry.index]);
            (field.metadata_mut()).retain(|key, _| !key.starts_with("ARROW:extension:"));
            if let Some((kind, has_z)) = geometry.native {
                field.set_data_type(native::data_type(kind, has_z));
            }
        }
        if options.covering {
            for geometry in geometries.iter_mut().filter(|own| own.native.is_none()) {
                let name = covering_name(&fields, geometry.index);
                let field = Arc::new(Field::new_struct(&name, covering_fields(), true));
                types.push(parquet_type(&field)?);
                fields.push(field);
                geometry.covering = Some(name);
            }
        }
        let root = Type::group_type_builder("schema")
            .with_fields(types)
            .build()?;
        Ok(Self {
            key: (options.key.as_ref()).and_then(|name| schema.index_of(name).ok()),
            sort_column: match &options.sort_by {
                SortBy::Column(name) => schema.index_of(name).ok(),
                _ => None,
            },
            name_tag: options.name_tag,
            rows,
            file: Arc::new(Schema::new(fields)),
            parquet: SchemaDescriptor::new(Arc::new(root)),
            geometries,
            version,
            codec: options.codec,
        })
    }

    /// Whether the top-level column is a geometry in WKB.
    pub fn is_wkb(&self, index: usize) -> bool {
        self.geometries
            .iter()
            .any(|geometry| geometry.index == index && geometry.native.is_none())
    }
}

pub(super) fn covering_fields() -> Fields {
    Fields::from_iter(COVERING_MEMBERS.map(|name| Field::new(name, DataType::Float32, false)))
}

/// A name that no column has, in any letter case.
fn covering_name(fields: &[FieldRef], geometry: usize) -> String {
    let mut name = format!("{}_bbox", fields[geometry].name());
    while fields
        .iter()
        .any(|field| field.name().to_lowercase() == name.to_lowercase())
    {
        name.push('_');
    }
    name
}

fn stored_field(field: &FieldRef) -> Option<FieldRef> {
    let data_type = stored_type(field.data_type())?;
    Some(Arc::new(Field::clone(field).with_data_type(data_type)))
}

/// The type without Arrow's in-memory encodings, which Parquet does not keep and which would tie a
/// gathered row to its whole source batch. `None` if Parquet cannot hold the type.
fn stored_type(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match data_type {
        Union(..) => return None,
        FixedSizeBinary(..=0) | FixedSizeList(_, ..=0) => return None,
        Utf8View => Utf8,
        BinaryView => Binary,
        Dictionary(_, values) => stored_type(values)?,
        RunEndEncoded(_, values) => stored_type(values.data_type())?,
        List(item) | ListView(item) => List(stored_field(item)?),
        LargeList(item) | LargeListView(item) => LargeList(stored_field(item)?),
        FixedSizeList(item, length) => FixedSizeList(stored_field(item)?, *length),
        Map(entries, is_sorted) => Map(stored_field(entries)?, *is_sorted),
        Struct(members) => Struct(members.iter().map(stored_field).collect::<Option<_>>()?),
        plain => plain.clone(),
    })
}

/// With the annotations that Arrow's own conversion leaves out.
fn parquet_type(field: &Field) -> Result<TypePtr> {
    let converted = ArrowSchemaConverter::new()
        .convert(&Schema::new(vec![intervals::field_as_bytes(field)]))?;
    let mut own_leaves = leaves::of_arrow(field).into_iter();
    let mut annotation = |_: &Type| {
        let leaf = own_leaves.next()?;
        match (leaf.extension_type_name(), leaf.data_type()) {
            (_, &intervals::WHOLE) => Some((None, ConvertedType::INTERVAL)),
            (Some("arrow.uuid"), DataType::FixedSizeBinary(16)) => {
                Some((Some(LogicalType::Uuid), ConvertedType::NONE))
            }
            (Some("arrow.json"), DataType::Utf8 | DataType::LargeUtf8) => {
                Some((Some(LogicalType::Json), ConvertedType::JSON))
            }
            _ => None,
        }
    };
    Ok(leaves::annotate(
        &converted.root_schema().get_fields()[0],
        &mut annotation,
    )?)
}

/// `converted` with the logical type of the version, and with a CRS that needs no registry to read.
fn geometry_parquet_type(
    converted: &Type,
    geometry_type: &GeometryType,
    version: GeoParquetVersion,
) -> Result<TypePtr> {
    let crs = match &geometry_type.crs {
        None => Some("srid:0".into()),
        // This is the default, but DuckDB takes a CRS that is left out for an unknown one.
        Some(crs) if crs.is_wgs84() => Some("OGC:CRS84".into()),
        Some(crs) => Some(crs.to_projjson().to_string()),
    };
    let logical = match geometry_type.edges {
        Edges::Planar => LogicalType::geometry(crs),
        Edges::Spherical => LogicalType::geography(crs, None),
        Edges::Vincenty => LogicalType::geography(crs, Some(EdgeInterpolationAlgorithm::VINCENTY)),
        Edges::Thomas => LogicalType::geography(crs, Some(EdgeInterpolationAlgorithm::THOMAS)),
        Edges::Andoyer => LogicalType::geography(crs, Some(EdgeInterpolationAlgorithm::ANDOYER)),
        Edges::Karney => LogicalType::geography(crs, Some(EdgeInterpolationAlgorithm::KARNEY)),
    };
    let info = converted.get_basic_info();
    let built = Type::primitive_type_builder(info.name(), PhysicalType::BYTE_ARRAY)
        .with_repetition(info.repetition())
        .with_id(info.has_id().then(|| info.id()))
        .with_logical_type((version == GeoParquetVersion::V2_0).then_some(logical))
        .build()?;
    Ok(Arc::new(built))
}
