//! GeoTIFFs that this crate writes, read back by it.

use std::io::{self, Cursor};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use quadlake_geometry::crs::Crs;
use quadlake_raster::{
    Cutting, GeoTiff, Mosaic, Pixels, Raster, Result, SampleType, Storage, Tile,
};
use rand::prelude::*;

use crate::support::{encoded, random_raster, raster};

struct InMemory(Bytes);

impl Storage for InMemory {
    fn name(&self) -> &str {
        "memory.tif"
    }

    fn size(&self) -> u64 {
        self.0.len() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let [start, end] = [range.start, range.end].map(|place| place.min(self.size()) as usize);
        Ok(self.0.slice(start..end))
    }

    fn neighbour(&self, _: &str) -> io::Result<Option<Arc<dyn Storage>>> {
        Ok(None)
    }
}

fn write(tiles: &[Vec<u8>], crs: Option<&Crs>) -> Result<Vec<u8>> {
    let (mut mosaic, mut file) = (Mosaic::new()?, Cursor::new(Vec::new()));
    tiles.iter().try_for_each(|tile| mosaic.add(tile))?;
    quadlake_raster::write_geotiff(&mosaic, crs, &mut file)?;
    Ok(file.into_inner())
}

fn open(file: Vec<u8>, side: usize) -> Result<Arc<GeoTiff>> {
    let cutting = Cutting {
        tile_size: Some(side),
        ..Cutting::default()
    };
    GeoTiff::open(Arc::new(InMemory(file.into())), &cutting).map(Arc::new)
}

fn cut(tiff: &Arc<GeoTiff>) -> Result<Vec<Vec<u8>>> {
    let windows = (0..tiff.parts()).flat_map(|part| tiff.clone().cut(part));
    Ok(windows.collect::<Result<Vec<_>>>()?.concat())
}

#[test]
fn tiles_of_any_size_make_the_same_image() {
    let (mut rng, crs) = (StdRng::seed_from_u64(1), Crs::from_epsg(3035).unwrap());
    for sample in SampleType::ALL {
        let mut whole = random_raster(&mut rng, sample, if sample.size() == 1 { 300 } else { 60 });
        whole.bands.push(whole.bands[0].clone());
        whole.bands[1].0.scale = 0.1;
        let count = whole.header.grid.pixel_count();
        whole.mask = Some((0..count).map(|pixel| (pixel % 3 > 0).into()).collect());
        if sample.is_float() {
            // A tile of nothing but NaNs would be dropped, and with it their bits.
            whole.bands[0]
                .1
                .view_mut::<u8>()
                .iter_mut()
                .for_each(|byte| *byte &= 0x3f);
        }
        let file = write(&[encoded(&whole)], Some(&crs)).unwrap();
        let small = cut(&open(file, 37).unwrap()).unwrap();
        let tiff = open(write(&small, Some(&crs)).unwrap(), 512).unwrap();
        let [tile] = &cut(&tiff).unwrap()[..] else {
            panic!("{sample:?} is not one tile")
        };
        assert!(
            Raster::decode(&Tile::parse(tile).unwrap()).unwrap() == whole,
            "{sample:?}"
        );
    }
}

#[test]
fn a_crs_with_no_code_is_the_same_afterwards() {
    let tile = [encoded(&raster(
        SampleType::U8,
        [1, 1],
        None,
        Pixels::of(&[1u8]),
    ))];
    let base = |shift: &str| {
        format!(
            r#"GEOGCS["x",DATUM["unknown",SPHEROID["GRS80",6378137,298.257222101]{shift}],PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]]"#
        )
    };
    let albers = r#"PROJECTION["Albers_Conic_Equal_Area"],PARAMETER["standard_parallel_1",43],PARAMETER["standard_parallel_2",48],PARAMETER["latitude_of_center",34],PARAMETER["longitude_of_center",-120],PARAMETER["false_easting",600000],PARAMETER["false_northing",0],UNIT["metre",1]"#;
    for text in [
        format!(r#"PROJCS["x",{},{albers}]"#, base("")),
        format!(
            r#"PROJCS["x",{},{albers}]"#,
            base(",TOWGS84[1,2,3,0.1,0.2,0.3,4]")
        ),
        "+proj=tmerc +lon_0=1.23 +k=0.99 +datum=WGS84 +units=us-ft".into(),
        "EPSG:4269".into(),
    ] {
        let crs = Crs::parse(&text).unwrap();
        let tiff = open(write(&tile, Some(&crs)).unwrap(), 256).unwrap();
        assert_eq!(tiff.crs(), Some(&crs), "{text}");
    }
}

#[test]
fn tiles_that_make_no_one_image_are_refused() {
    let one = raster(SampleType::U8, [2, 1], None, Pixels::of(&[1u8, 2]));
    let refusal = |change: fn(&mut Raster)| {
        let mut other = one.clone();
        change(&mut other);
        write(&[encoded(&one), encoded(&other)], None)
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(|other| other.header.grid.offset[0] = 1).contains("overlap"));
    assert!(refusal(|other| other.header.grid.transform[0] += 0.5).contains("one grid"));
    assert!(refusal(|other| other.header.grid.transform[1] *= 2.0).contains("one grid"));
    assert!(refusal(|other| other.header.sample = SampleType::I8).contains("differ"));
    assert!(refusal(|other| other.header.grid.offset = [1 << 30; 2]).contains("trillion"));
    assert!(write(&[encoded(&one), encoded(&one)], None).is_ok());
}

#[test]
fn a_damaged_file_is_an_error_or_other_pixels() {
    let mut rng = StdRng::seed_from_u64(2);
    let tile = encoded(&raster(
        SampleType::U8,
        [3, 2],
        Some("9"),
        Pixels::of(&[1u8, 2, 3, 4, 5, 9]),
    ));
    let crs = Crs::parse("+proj=tmerc +lon_0=1.23 +datum=WGS84").unwrap();
    let whole = write(&[tile], Some(&crs)).unwrap();
    let mut refused = 0;
    for _ in 0..300 {
        let mut file = whole.clone();
        file[rng.random_range(0..whole.len())] = rng.random();
        refused += usize::from(open(file, 256).and_then(|tiff| cut(&tiff)).is_err());
    }
    assert!(refused > 50, "{refused}");
    assert!(open(whole[..whole.len() / 2].to_vec(), 256).is_err());
}
