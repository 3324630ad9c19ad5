//! From the caller's schema to the schema of the files.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, IntervalUnit, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{EdgeInterpolationAlgorithm, LogicalType, Type as PhysicalType};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use quadlake_geometry::field::{Edges, GeometryType};

use super::error::{Result, WriteError};
use super::options::{GeoParquetVersion, WriteOptions};

/// The members of a covering, in their order.
pub(super) const COVERING_MEMBERS: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];

pub(super) struct FileSchema {
    /// The caller's columns, in the types that they are stored as.
    pub rows: SchemaRef,
    /// The same without the marks of geometry, and then the coverings.
    pub file: SchemaRef,
    pub parquet: SchemaDescriptor,
    pub geometries: Vec<GeometryColumn>,
    pub version: GeoParquetVersion,
}

pub(super) struct GeometryColumn {
    pub index: usize,
    pub geometry_type: GeometryType,
    /// The name of its covering column.
    pub covering: Option<String>,
}

impl FileSchema {
    pub fn new(schema: &Schema, options: &WriteOptions) -> Result<Self> {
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
                parquet = geometry_parquet_type(&parquet, &geometry_type, options.version)?;
                geometries.push(GeometryColumn {
                    index,
                    geometry_type,
                    covering: None,
                });
            }
            fields.push(stored);
            types.push(parquet);
        }
        let rows = Arc::new(Schema::new(fields.clone()));
        // GDAL ignores the CRS in the `geo` metadata if the Arrow schema marks the column too.
        for geometry in &geometries {
            let metadata = Arc::make_mut(&mut fields[geometry.index]).metadata_mut();
            metadata.retain(|key, _| !key.starts_with("ARROW:extension:"));
        }
        if options.covering {
            for geometry in &mut geometries {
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
            rows,
            file: Arc::new(Schema::new(fields)),
            parquet: SchemaDescriptor::new(Arc::new(root)),
            geometries,
            version: options.version,
        })
    }

    /// Whether the top-level column is a geometry.
    pub fn is_geometry(&self, index: usize) -> bool {
        self.geometries
            .iter()
            .any(|geometry| geometry.index == index)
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
        Union(..) | Interval(IntervalUnit::MonthDayNano) => return None,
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

fn parquet_type(field: &FieldRef) -> Result<TypePtr> {
    let converted = ArrowSchemaConverter::new().convert(&Schema::new([field.clone()]))?;
    Ok(converted.root_schema().get_fields()[0].clone())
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
