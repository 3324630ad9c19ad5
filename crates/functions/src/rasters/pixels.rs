//! Functions that read a tile's pixels, or make a tile.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Builder, ListBuilder};
use arrow::datatypes::DataType;
use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{self, Kind, Wkb};
use quadlake_raster::{BandReader, Colours, Coverage, Grid, Ground, Header, Meaning, Pixels};
use quadlake_raster::{Raster, Rule, SampleType};

use super::accessors::tiles;
use super::pairs::{Zones, by_tile};
use super::{BAND, OF_BAND, OF_TILE, RASTER};
use crate::framework::Parameter::{Boolean, Geometry};
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

/// As doubles they take 1 GB, and no memory pool counts a function's result.
const MAX_LISTED_PIXELS: usize = 1 << 27;

pub(crate) static FAMILY: Family = Family {
    title: "Raster pixels",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "RS_Example",
                parameters: &[],
                returns: Returns::RasterIn(32631),
                about: "A tile to try functions on: in EPSG:32631, from 0 0 to 30 20, with the \
                        rows 1 1 2 and 5 nodata 2. [rasters.md](rasters.md) loads real ones.",
                example: ("RS_Width(RS_Example())", "3"),
                ..OF_TILE
            },
            kernel: |rows| {
                rows.map_geometries(|_, out| {
                    example().encode(None, out);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "RS_Value",
                parameters: &[RASTER, ("point", Geometry), BAND],
                planar: true,
                about: "The value of the pixel at a point, with scale and offset applied; NULL \
                        outside the tile, and where there is no data. A point on the edge between \
                        two pixels belongs to the later column or row. Bands count from 1.",
                example: ("RS_Value(RS_Example(), ST_Point(5, 5))", "5.0"),
                ..OF_BAND
            },
            kernel: values,
        },
        &Function {
            declaration: Declaration {
                name: "RS_BandAsArray",
                returns: Returns::Other("list of double", || {
                    DataType::new_list(DataType::Float64, true)
                }),
                about: "The values of all pixels, row by row, as `RS_Value` gives them.",
                example: (
                    "RS_BandAsArray(RS_Example())",
                    "[1.0, 1.0, 2.0, 5.0, NULL, 2.0]",
                ),
                ..OF_BAND
            },
            kernel: lists,
        },
        &Function {
            declaration: Declaration {
                name: "RS_Band",
                optional: 0,
                returns: Returns::Raster,
                about: "A tile of only that band; NULL if it has no data.",
                example: ("RS_NumBands(RS_Band(RS_Example(), 1))", "1"),
                ..OF_BAND
            },
            kernel: |rows| {
                let (tile, band) = (tiles(rows), rows.integer_or(1, 1));
                rows.map_geometries(|row, out| {
                    tile(row)?.only_band(band(row))?.encode(None, out);
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "RS_Clip",
                parameters: &[RASTER, ("zone", Geometry), ("touched", Boolean)],
                returns: Returns::Raster,
                planar: true,
                about: "The pixels whose centres are in the polygons of `zone`, or with `touched` \
                        all that they cover a part of. The tile shrinks to the box of those, and \
                        its other pixels have no data. NULL if none with data is left.",
                example: (
                    "RS_BandAsArray(RS_Clip(RS_Example(), ST_MakeEnvelope(0, 0, 12, 20)))",
                    "[1.0, 5.0]",
                ),
                ..OF_BAND
            },
            kernel: clip,
        },
    ],
};

pub(crate) fn example() -> Raster {
    let grid = Grid {
        transform: [0.0, 10.0, 0.0, 20.0, 0.0, -10.0],
        offset: [0, 0],
        size: [3, 2],
    };
    let meaning = Meaning {
        nodata: Some(255),
        ..Meaning::PLAIN
    };
    Raster {
        header: Header {
            grid,
            image: grid.size,
            ground: Ground::Plane { metres: 1.0 },
            sample: SampleType::U8,
            colours: Colours::Values,
            has_alpha: false,
        },
        bands: vec![(meaning, Pixels::of(&[1u8, 1, 2, 5, 255, 2]))],
        mask: None,
        palette: Vec::new(),
    }
}

/// The rows in which no argument is null, and the number of all.
fn valid_rows(rows: &Rows) -> Outcome<(Vec<usize>, usize)> {
    let mut valid = Vec::new();
    let all = rows.map_booleans(|row| {
        valid.push(row);
        Ok(true)
    })?;
    Ok((valid, all.len()))
}

fn values(rows: &Rows) -> Outcome<ArrayRef> {
    let (tile, point, band) = (rows.bytes(0), rows.bytes(1), rows.integer_or(2, 1));
    let (valid, count) = valid_rows(rows)?;
    let mut values = vec![None; count];
    by_tile(
        valid,
        |row| (tile(row), band(row)),
        |tile, band, own_rows| {
            let reader = BandReader::new(tile, band)?;
            let mut sample = reader.sampler();
            for row in own_rows {
                values[row] = place(point(row))?.map_or(Ok(None), &mut sample)?;
            }
            Ok(())
        },
    )?;
    rows.map_doubles(|row| Ok(values[row]))
}

/// `None` for an empty geometry.
#[inline]
fn place(point: &[u8]) -> Outcome<Option<Coord>> {
    if let Some(place) = wkb::point_xy(point) {
        return Ok(Some(place));
    }
    match Wkb::parse(point)? {
        point if point.kind() == Kind::Point => Ok(point.coords().iter().next()),
        other if other.is_empty() => Ok(None),
        other => Err(format!("it takes a point, not a {}", other.kind().name()).into()),
    }
}

fn lists(rows: &Rows) -> Outcome<ArrayRef> {
    let (tile, band) = (tiles(rows), rows.integer_or(1, 1));
    let (valid, count) = valid_rows(rows)?;
    let sizes = valid
        .iter()
        .map(|&row| Ok(tile(row)?.header.grid.pixel_count()));
    let pixels: usize = sizes.sum::<Outcome<_>>()?;
    if pixels > MAX_LISTED_PIXELS {
        return Err(
            "the lists for one batch of rows are larger than 1 GB; select fewer tiles".into(),
        );
    }
    let mut lists = ListBuilder::new(Float64Builder::with_capacity(pixels));
    for row in 0..count {
        let is_valid = valid.binary_search(&row).is_ok();
        if is_valid {
            lists
                .values()
                .extend(BandReader::new(&tile(row)?, band(row))?.values()?);
        }
        lists.append(is_valid);
    }
    Ok(Arc::new(lists.finish()))
}

fn clip(rows: &Rows) -> Outcome<ArrayRef> {
    let (tile, zone, touched) = (rows.bytes(0), rows.bytes(1), rows.boolean_or(2, false));
    let (valid, count) = valid_rows(rows)?;
    let mut clipped = vec![Vec::new(); count];
    let (mut zones, mut coverage) = (Zones::default(), Coverage::default());
    by_tile(
        valid,
        |row| (tile(row), 1),
        |tile, _, own_rows| {
            let whole = Raster::decode(tile)?;
            for row in own_rows {
                let rule = if touched(row) {
                    Rule::Exact
                } else {
                    Rule::Centre
                };
                if let Some(part) = whole.clipped(zones.get(zone(row))?, rule, &mut coverage) {
                    part.encode(None, &mut clipped[row]);
                }
            }
            Ok(())
        },
    )?;
    rows.map_geometries(|row, out| {
        out.extend(std::mem::take(&mut clipped[row]));
        Ok(())
    })
}
