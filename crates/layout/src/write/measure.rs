//! Reads the boxes and types of a column of WKB.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float32Array, NullBufferBuilder, RecordBatch, StructArray,
};
use parquet::geospatial::statistics::GeospatialStatistics;
use quadlake_geometry::Bbox;
use quadlake_geometry::field::Edges;
use quadlake_geometry::wkb::{self, Kind, Wkb};

use super::error::{Result, WriteError};
use super::schema::covering_fields;

/// A set of geometry types: a byte for each of XY, Z, M and ZM, with a bit for each kind.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct TypeSet(u32);

impl TypeSet {
    const POINTS: u32 = 0x0101_0101 << Kind::Point as u32;

    /// The type of valid WKB, if its header is little-endian ISO.
    #[inline]
    fn of(wkb: &[u8]) -> Option<Self> {
        let [1, code @ ..] = *wkb.first_chunk::<5>()? else {
            return None;
        };
        Self::of_code(u32::from_le_bytes(code))
    }

    #[inline]
    fn of_code(code: u32) -> Option<Self> {
        (code < 4000 && code % 1000 < 8).then(|| Self(1 << (code / 1000 * 8 + code % 1000)))
    }

    #[inline]
    pub fn add(&mut self, wkb: &[u8]) {
        self.0 |= Self::of(wkb).unwrap_or_default().0;
    }

    fn has_heights(self) -> bool {
        self.0 & 0xff00_ff00 != 0
    }

    pub fn has_measures(self) -> bool {
        self.0 >> 16 != 0
    }

    /// The one kind and whether it has Z, if GeoParquet's native encodings can hold the types.
    pub fn native(self) -> Option<(Kind, bool)> {
        let (dimensions, kind) = self.members().next()?;
        let fits =
            self.0.is_power_of_two() && !self.has_measures() && kind != Kind::GeometryCollection;
        fits.then_some((kind, dimensions == 1))
    }

    fn members(self) -> impl Iterator<Item = (usize, Kind)> {
        let all = (0..4).flat_map(|dimensions| Kind::ALL.map(|kind| (dimensions, kind)));
        all.filter(move |&(dimensions, kind)| self.0 >> (dimensions * 8 + kind as usize) & 1 == 1)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// As Parquet's statistics list them.
    pub fn iso_codes(self) -> impl Iterator<Item = i32> {
        self.members()
            .map(|(dimensions, kind)| dimensions as i32 * 1000 + kind as i32)
    }

    /// As GeoParquet's metadata lists them.
    pub fn names(self) -> impl Iterator<Item = String> {
        let suffixes = ["", " Z", " M", " ZM"];
        self.members()
            .map(move |(dimensions, kind)| format!("{kind}{}", suffixes[dimensions]))
    }
}

const NO_HEIGHTS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];
const ANY_HEIGHTS: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];

/// What one or more geometries amount to.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    /// The box of the vertices.
    pub bbox: Bbox,
    /// The least and the greatest Z. Only whole columns have it measured.
    pub heights: [f64; 2],
    pub types: TypeSet,
    pub empty_count: u64,
}

impl Default for Contents {
    fn default() -> Self {
        Self {
            bbox: Bbox::EMPTY,
            heights: NO_HEIGHTS,
            types: TypeSet::default(),
            empty_count: 0,
        }
    }
}

impl Contents {
    /// From a column's entry in the `geo` metadata. What that leaves open may be anything.
    pub fn declared(column: &serde_json::Value) -> Self {
        let names = column["geometry_types"].as_array().map_or(&[][..], |v| v);
        let is_named = |one: &TypeSet| one.names().any(|name| names.contains(&name.into()));
        let singles = (0..32).map(|bit| TypeSet(1 << bit));
        let types = singles.filter(|one| names.is_empty() || is_named(one));
        let bbox = <Vec<f64> as serde::Deserialize>::deserialize(&column["bbox"]);
        let (bbox, heights) = match bbox.unwrap_or_default()[..] {
            [x, y, xmax, ymax] => (Bbox::new(x, y, xmax, ymax), ANY_HEIGHTS),
            [x, y, z, xmax, ymax, zmax] => (Bbox::new(x, y, xmax, ymax), [z, zmax]),
            _ => (Bbox::PLANE, ANY_HEIGHTS),
        };
        Self {
            bbox,
            heights,
            types: TypeSet(types.map(|one| one.0).sum()),
            empty_count: 0,
        }
    }

    /// From the statistics that were written for a row group, if they say all that is needed.
    pub fn of_statistics(statistics: &GeospatialStatistics) -> Option<Self> {
        let Some(codes) = statistics.geospatial_types() else {
            return Some(Self::default());
        };
        let singles = codes
            .iter()
            .map(|code| TypeSet::of_code(code.cast_unsigned()));
        let types = TypeSet(singles.flatten().fold(0, |all, one| all | one.0));
        let own = statistics.bounding_box()?;
        Some(Self {
            bbox: Bbox::new(
                own.get_xmin(),
                own.get_ymin(),
                own.get_xmax(),
                own.get_ymax(),
            ),
            heights: match own.get_zmin().zip(own.get_zmax()) {
                Some(heights) => heights.into(),
                None if types.has_heights() => ANY_HEIGHTS,
                None => NO_HEIGHTS,
            },
            types,
            empty_count: 0,
        })
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_heights(other.heights);
        self.merge_flat(other);
    }

    /// NaN is skipped.
    fn add_heights(&mut self, [low, high]: [f64; 2]) {
        self.heights = [self.heights[0].min(low), self.heights[1].max(high)];
    }

    #[inline]
    fn merge_flat(&mut self, other: &Self) {
        self.bbox = self.bbox.union(&other.bbox);
        self.types.0 |= other.types.0;
        self.empty_count += other.empty_count;
    }

    /// Whether a box of vertices holds its whole geometry. A curved edge can bulge out of it.
    pub fn vertices_bound(&self, edges: Edges) -> bool {
        edges == Edges::Planar || self.types.0 & !TypeSet::POINTS == 0
    }

    /// A finite box that holds all the geometries, if one is known.
    pub fn bounds(&self, edges: Edges) -> Option<Bbox> {
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = self.bbox;
        let is_finite = [xmin, ymin, xmax, ymax].into_iter().all(f64::is_finite);
        // Parquet allows a geography no other bounds.
        let globe = Bbox::new(-180.0, -90.0, 180.0, 90.0);
        let is_allowed = edges == Edges::Planar || globe.contains(&self.bbox);
        (is_finite && is_allowed && self.vertices_bound(edges)).then_some(self.bbox)
    }

    /// The least and the greatest Z, if there are any and they are known.
    pub fn height_range(&self) -> Option<[f64; 2]> {
        (self.heights.iter().all(|end| end.is_finite())).then_some(self.heights)
    }
}

/// Checks and measures each geometry of a column that is not null.
#[inline]
pub(super) fn visit(
    batch: &RecordBatch,
    column: usize,
    rows_before: u64,
    mut visitor: impl FnMut(usize, Contents),
) -> Result<()> {
    let invalid = |row: usize, reason: String| WriteError::InvalidGeometry {
        row: rows_before + row as u64 + 1,
        column: batch.schema_ref().field(column).name().clone(),
        reason,
    };
    let geometries = batch.column(column).as_binary::<i32>();
    for row in (0..geometries.len()).filter(|&row| geometries.is_valid(row)) {
        let bytes = geometries.value(row);
        let bbox = wkb::bbox(bytes).map_err(|error| invalid(row, error.to_string()))?;
        let types = TypeSet::of(bytes)
            .ok_or_else(|| invalid(row, "the WKB is not little-endian ISO WKB".into()))?;
        let is_empty = bbox.is_empty();
        let contents = Contents {
            bbox: if is_empty { Bbox::EMPTY } else { bbox },
            heights: NO_HEIGHTS,
            types,
            empty_count: is_empty.into(),
        };
        visitor(row, contents);
    }
    Ok(())
}

/// What a whole column holds. `visitor` sees each geometry that is not null.
pub(super) fn contents(
    batch: &RecordBatch,
    column: usize,
    mut visitor: impl FnMut(usize, Contents),
) -> Result<Contents> {
    let mut all = Contents::default();
    visit(batch, column, 0, |row, contents| {
        all.merge_flat(&contents);
        visitor(row, contents);
    })?;
    if all.types.has_heights() {
        let geometries = batch.column(column).as_binary::<i32>().iter().flatten();
        for geometry in geometries.flat_map(Wkb::parse) {
            geometry.for_each_sequence(|_, coords| {
                (coords.positions()).for_each(|vertex| all.add_heights([vertex.z; 2]));
            });
        }
    }
    Ok(all)
}

/// The covering of a geometry column, null where there is no box, and the column's contents.
pub(super) fn covering(batch: &RecordBatch, column: usize) -> Result<(ArrayRef, Contents)> {
    let rows = batch.num_rows();
    let mut members = [(); 4].map(|()| vec![0.0; rows]);
    let mut has_box = NullBufferBuilder::new(rows);
    let mut next_row = 0;
    let all = contents(batch, column, |row, contents| {
        if contents.empty_count == 0 {
            for (member, value) in members.iter_mut().zip(contents.bbox.to_f32()) {
                member[row] = value;
            }
            if row > next_row {
                has_box.append_n_nulls(row - next_row);
            }
            has_box.append_non_null();
            next_row = row + 1;
        }
    })?;
    if rows > next_row {
        has_box.append_n_nulls(rows - next_row);
    }
    let members = members.map(|values| Arc::new(Float32Array::from(values)) as ArrayRef);
    let covering = StructArray::try_new(covering_fields(), members.into(), has_box.finish())?;
    Ok((Arc::new(covering), all))
}
