//! What a tile says of itself. None of these decodes a pixel.

use arrow::array::ArrayRef;
use quadlake_raster::{Grid, Meaning, SampleType, Tile};

use super::planning::{CRS, SRID};
use super::{OF_BAND, OF_TILE};
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

pub(crate) static FAMILY: Family = Family {
    title: "Raster properties",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "RS_Width",
                returns: Returns::Integer,
                about: "The number of columns.",
                example: ("RS_Width(RS_Example())", "3"),
                ..OF_TILE
            },
            kernel: |rows| count(rows, |tile| tile.header.grid.size[0]),
        },
        &Function {
            declaration: Declaration {
                name: "RS_Height",
                returns: Returns::Integer,
                about: "The number of rows.",
                example: ("RS_Height(RS_Example())", "2"),
                ..OF_TILE
            },
            kernel: |rows| count(rows, |tile| tile.header.grid.size[1]),
        },
        &Function {
            declaration: Declaration {
                name: "RS_NumBands",
                returns: Returns::Integer,
                about: "The number of bands.",
                example: ("RS_NumBands(RS_Example())", "1"),
                ..OF_TILE
            },
            kernel: |rows| count(rows, |tile| tile.band_count),
        },
        &Function {
            declaration: Declaration {
                name: "RS_UpperLeftX",
                about: "The x of the outer corner of the first pixel.",
                example: ("RS_UpperLeftX(RS_Example())", "0.0"),
                ..OF_TILE
            },
            kernel: |rows| measure(rows, |grid| grid.place(0.0, 0.0).x),
        },
        &Function {
            declaration: Declaration {
                name: "RS_UpperLeftY",
                about: "The y of the outer corner of the first pixel, which is the southernmost \
                        if south is up.",
                example: ("RS_UpperLeftY(RS_Example())", "20.0"),
                ..OF_TILE
            },
            kernel: |rows| measure(rows, |grid| grid.place(0.0, 0.0).y),
        },
        &Function {
            declaration: Declaration {
                name: "RS_ScaleX",
                about: "The change in x from one column to the next.",
                example: ("RS_ScaleX(RS_Example())", "10.0"),
                ..OF_TILE
            },
            kernel: |rows| measure(rows, |grid| grid.transform[1]),
        },
        &Function {
            declaration: Declaration {
                name: "RS_ScaleY",
                about: "The change in y from one row to the next; negative if north is up.",
                example: ("RS_ScaleY(RS_Example())", "-10.0"),
                ..OF_TILE
            },
            kernel: |rows| measure(rows, |grid| grid.transform[5]),
        },
        &Function {
            declaration: Declaration {
                name: "RS_SkewX",
                about: "The change in x from one row to the next.",
                example: ("RS_SkewX(RS_Example())", "0.0"),
                ..OF_TILE
            },
            kernel: |rows| measure(rows, |grid| grid.transform[2]),
        },
        &Function {
            declaration: Declaration {
                name: "RS_SkewY",
                about: "The change in y from one column to the next.",
                example: ("RS_SkewY(RS_Example())", "0.0"),
                ..OF_TILE
            },
            kernel: |rows| measure(rows, |grid| grid.transform[4]),
        },
        &SRID,
        &CRS,
        &Function {
            declaration: Declaration {
                name: "RS_Footprint",
                aliases: &["RS_ConvexHull"],
                returns: Returns::Geometry,
                about: "The outline of the pixels, as in a table's `geometry` column.",
                example: (
                    "RS_Footprint(RS_Example())",
                    "POLYGON((0 0,30 0,30 20,0 20,0 0))",
                ),
                ..OF_TILE
            },
            kernel: |rows| {
                let tile = tiles(rows);
                rows.map_geometries(|row, out| {
                    tile(row).map(|tile| tile.header.write_footprint(out))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "RS_BandPixelType",
                returns: Returns::Text,
                about: "The type of the stored samples: `uint8` to `uint64`, `int8` to `int64`, \
                        `float32` or `float64`.",
                example: ("RS_BandPixelType(RS_Example(), 1)", "uint8"),
                ..OF_BAND
            },
            kernel: |rows| {
                let (tile, band) = (tiles(rows), rows.integer_or(1, 1));
                rows.map_texts(|row, out| {
                    let tile = tile(row)?;
                    tile.meaning(band(row))?;
                    out.push_str(&tile.header.sample.name());
                    Ok(true)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "RS_BandNoDataValue",
                about: "The sample that marks a pixel with no data; NULL if there is none.",
                example: ("RS_BandNoDataValue(RS_Example(), 1)", "255.0"),
                ..OF_BAND
            },
            kernel: |rows| of_band(rows, |sample, meaning| Some(sample.number(meaning.nodata?))),
        },
        &Function {
            declaration: Declaration {
                name: "RS_BandScale",
                about: "What a sample is multiplied by to give a pixel's value.",
                example: ("RS_BandScale(RS_Example(), 1)", "1.0"),
                ..OF_BAND
            },
            kernel: |rows| of_band(rows, |_, meaning| Some(meaning.scale)),
        },
        &Function {
            declaration: Declaration {
                name: "RS_BandOffset",
                about: "What is added to a sample after its scale.",
                example: ("RS_BandOffset(RS_Example(), 1)", "0.0"),
                ..OF_BAND
            },
            kernel: |rows| of_band(rows, |_, meaning| Some(meaning.offset)),
        },
    ],
};

/// The first argument, by row.
pub(super) fn tiles<'a>(rows: &'a Rows) -> impl Fn(usize) -> Outcome<Tile<'a>> {
    let bytes = rows.bytes(0);
    move |row| Ok(Tile::parse(bytes(row))?)
}

fn count(rows: &Rows, count: fn(&Tile<'_>) -> usize) -> Outcome<ArrayRef> {
    let tile = tiles(rows);
    rows.map_integers(|row| Ok(Some(count(&tile(row)?) as i32)))
}

fn measure(rows: &Rows, measure: fn(&Grid) -> f64) -> Outcome<ArrayRef> {
    let tile = tiles(rows);
    rows.map_doubles(|row| Ok(Some(measure(&tile(row)?.header.grid))))
}

fn of_band(rows: &Rows, number: fn(SampleType, Meaning) -> Option<f64>) -> Outcome<ArrayRef> {
    let (tile, band) = (tiles(rows), rows.integer_or(1, 1));
    rows.map_doubles(|row| {
        let tile = tile(row)?;
        Ok(number(tile.header.sample, tile.meaning(band(row))?))
    })
}
