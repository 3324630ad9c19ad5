//! One image of a TIFF, and where its strips or tiles are.

use std::ops::Range;
use std::sync::Arc;

use tiff_reader::{Ifd, OpenOptions, RasterLayout, TiffError, TiffFile};

use super::MASK;
use super::storage::{Source, Storage};
use crate::{Error, Result, SampleType};

/// The largest strip or tile that is decoded whole.
const MAX_BLOCK_BYTES: usize = 256 << 20;
/// Most files have their tags within this.
const HEAD_BYTES: u64 = 64 << 10;
const YCBCR: u16 = 6;

pub(super) struct Image {
    pub file: Arc<TiffFile>,
    pub source: Arc<Source>,
    pub index: usize,
    pub layout: RasterLayout,
    /// The columns and rows of a strip or tile.
    pub block: [usize; 2],
    /// The bytes of each, band after band if those are apart. Empty if it was never written.
    pub blocks: Vec<Range<u64>>,
}

impl Image {
    /// The first image of a file.
    pub fn open(storage: Arc<dyn Storage>) -> Result<Self> {
        let source = Arc::new(Source::new(storage));
        let _head = source.fetch(std::iter::once(0..HEAD_BYTES).collect())?;
        let options = OpenOptions {
            block_cache_bytes: 0,
            block_cache_slots: 0,
            ..OpenOptions::default()
        };
        let file = TiffFile::from_source_with_options(source.clone(), options)?;
        let image = Self::new(Arc::new(file), source, 0)?;
        if image.others_of_kind(0).next().is_some() {
            return Err(Error::invalid(
                "it has several pages; save each as a file, as by gdal_translate -sds",
            ));
        }
        Ok(image)
    }

    fn new(file: Arc<TiffFile>, source: Arc<Source>, index: usize) -> Result<Self> {
        let ifd = file.ifd(index)?;
        let layout = layout(ifd)?;
        let (block, starts, lengths) = match ifd.tile_width().zip(ifd.tile_height()) {
            Some(size) => (size.into(), ifd.tile_offsets(), ifd.tile_byte_counts()),
            None => (
                [ifd.width(), ifd.rows_per_strip().min(ifd.height())],
                ifd.strip_offsets(),
                ifd.strip_byte_counts(),
            ),
        };
        let places = starts
            .into_iter()
            .flatten()
            .zip(lengths.into_iter().flatten());
        let blocks = places.map(|(start, len)| {
            start..if start == 0 {
                0
            } else {
                start.saturating_add(len)
            }
        });
        let image = Self {
            file,
            source,
            index,
            layout,
            block: block.map(|side| side as usize),
            blocks: blocks.collect(),
        };
        if layout.width.min(layout.samples_per_pixel) == 0
            || image.block.contains(&0)
            || image.blocks_in_plane().checked_mul(image.planes()) != Some(image.blocks.len())
        {
            return Err(Error::invalid("its strips or tiles do not fit its size"));
        }
        if image
            .blocks
            .iter()
            .any(|block| block.end > image.source.storage.size())
        {
            return Err(Error::invalid("the file is cut short"));
        }
        Ok(image)
    }

    /// The later images of the same size that have this NewSubfileType, or that of a page.
    fn others_of_kind(&self, kind: u16) -> impl Iterator<Item = usize> {
        const PAGE: u16 = 2;
        let ifds = self.file.ifds().iter().enumerate().skip(1);
        ifds.filter_map(move |(index, ifd)| {
            let own = ifd.tag(tiff_reader::constants::TAG_NEW_SUBFILE_TYPE);
            let own = own.and_then(|tag| tag.value.as_u16()).unwrap_or(0) & !PAGE;
            let size = [ifd.width(), ifd.height()].map(|side| side as usize);
            (own == kind && size == self.size()).then_some(index)
        })
    }

    /// GDAL's mask, in the file or beside it.
    pub fn mask(&self) -> Result<Option<Self>> {
        let storage = &self.source.storage;
        let mask = match self.others_of_kind(MASK).next() {
            Some(index) => Self::new(self.file.clone(), self.source.clone(), index)?,
            None => match storage.neighbour(&format!("{}.msk", storage.name()))? {
                Some(beside) => Self::open(beside)?,
                None => return Ok(None),
            },
        };
        if mask.size() != self.size() || mask.pixel_bytes() != 1 {
            return Err(Error::invalid("its mask is not one band of its size"));
        }
        Ok(Some(mask))
    }

    pub fn ifd(&self) -> &Ifd {
        &self.file.ifds()[self.index]
    }

    pub fn size(&self) -> [usize; 2] {
        [self.layout.width, self.layout.height]
    }

    pub fn pixel_bytes(&self) -> usize {
        self.layout.samples_per_pixel * self.layout.bytes_per_sample
    }

    /// How many sets of blocks the bands are kept in.
    pub fn planes(&self) -> usize {
        match self.layout.planar_configuration {
            1 => 1,
            _ => self.layout.samples_per_pixel,
        }
    }

    /// What a pixel takes in one plane.
    pub fn plane_bytes(&self) -> usize {
        self.pixel_bytes() / self.planes()
    }

    pub fn has_halves(&self) -> bool {
        (self.layout.sample_format, self.layout.bits_per_sample)
            == (SampleType::F32.tiff_format(), 16)
    }

    pub fn sample(&self) -> Result<SampleType> {
        let size = if self.has_halves() {
            4
        } else {
            self.layout.bytes_per_sample
        };
        let is_own =
            |own: &SampleType| (own.tiff_format(), own.size()) == (self.layout.sample_format, size);
        let found = SampleType::ALL.into_iter().find(is_own);
        found.ok_or_else(|| Error::invalid("its type of samples is not supported"))
    }

    pub fn blocks_in_plane(&self) -> usize {
        self.layout.width.div_ceil(self.block[0]) * self.layout.height.div_ceil(self.block[1])
    }

    /// What a block of all bands takes once it is decoded.
    pub fn block_bytes(&self) -> usize {
        (self.block[0] * self.block[1]).saturating_mul(self.pixel_bytes())
    }

    pub fn is_ycbcr(&self) -> bool {
        self.ifd().photometric_interpretation() == Some(YCBCR)
    }

    /// Refuses blocks that [`Self::read`] would need too much memory for.
    pub fn check_block_size(&self) -> Result<()> {
        if self.block_bytes() <= MAX_BLOCK_BYTES {
            return Ok(());
        }
        Err(Error::invalid(
            "its blocks are over 256 MB each; cut them with gdal_translate -co TILED=YES",
        ))
    }
}

fn layout(ifd: &Ifd) -> Result<RasterLayout> {
    match ifd.raster_layout() {
        Err(TiffError::UnsupportedBitsPerSample(16))
            if (1..=2).contains(&ifd.planar_configuration()) =>
        {
            Ok(RasterLayout {
                width: ifd.width() as usize,
                height: ifd.height() as usize,
                samples_per_pixel: ifd.samples_per_pixel().into(),
                bits_per_sample: 16,
                bytes_per_sample: 2,
                sample_format: SampleType::F32.tiff_format(),
                planar_configuration: ifd.planar_configuration(),
                predictor: ifd.predictor(),
            })
        }
        layout => Ok(layout?),
    }
}
