//! The types of pixel values, and arrays of them.

use bytemuck::Pod;

/// Evaluates an expression with `$name` as the Rust type of a [`SampleType`].
macro_rules! with_sample {
    ($sample:expr, $name:ident => $body:expr) => {
        with_sample!($sample, $name, $body, U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32,
                     U64 u64, I64 i64, F32 f32, F64 f64)
    };
    ($sample:expr, $name:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $sample {
            $($crate::SampleType::$variant => {
                type $name = $rust;
                $body
            })*
        }
    };
}

/// Evaluates an expression with `$name` as the unsigned integer of so many bytes.
macro_rules! with_word {
    ($size:expr, $name:ident => $body:expr) => {
        with_word!($size, $name, $body, 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
    ($size:expr, $name:ident, $body:expr, $($bytes:pat => $rust:ty),*) => {
        match $size {
            $($bytes => {
                type $name = $rust;
                $body
            })*
        }
    };
}

/// The numbers are those of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SampleType {
    U8 = 0,
    I8 = 1,
    U16 = 2,
    I16 = 3,
    U32 = 4,
    I32 = 5,
    U64 = 6,
    I64 = 7,
    F32 = 8,
    F64 = 9,
}

impl SampleType {
    pub const ALL: [Self; 10] = {
        use SampleType::*;
        [U8, I8, U16, I16, U32, I32, U64, I64, F32, F64]
    };

    /// In bytes.
    pub fn size(self) -> usize {
        with_sample!(self, T => size_of::<T>())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether it can have a palette, or be an alpha.
    pub(crate) fn can_index(self) -> bool {
        matches!(self, Self::U8 | Self::U16)
    }

    /// As NumPy calls it.
    pub fn name(self) -> String {
        let kind = ["uint", "int", "float"][usize::from(self.tiff_format()) - 1];
        format!("{kind}{}", 8 * self.size())
    }

    /// Its SampleFormat in a TIFF.
    pub(crate) fn tiff_format(self) -> u16 {
        if self.is_float() {
            3
        } else {
            1 + self as u16 % 2
        }
    }

    /// The bits of the value that a text names, if this type has that value.
    pub fn parse(self, text: &str) -> Option<u64> {
        let text = text.trim();
        let number: f64 = text.parse().ok()?;
        let number = match self {
            // Writers round the largest single up as they print it.
            Self::F32 if number.is_finite() => number.clamp(f32::MIN.into(), f32::MAX.into()),
            _ => number,
        };
        with_sample!(self, T => {
            let rounded = T::from_f64(number);
            let fits = T::IS_FLOAT || rounded.to_f64() == number;
            let exact = text.parse::<T>().ok().filter(|_| !T::IS_FLOAT);
            exact.or(fits.then_some(rounded)).map(T::bits)
        })
    }

    /// Text that [`Self::parse`] gives the bits back from.
    pub(crate) fn text(self, bits: u64) -> String {
        match self.is_float() {
            true => format!("{:?}", self.number(bits)).to_lowercase(),
            false => with_sample!(self, T => T::of_bits(bits).to_string()),
        }
    }

    pub fn number(self, bits: u64) -> f64 {
        with_sample!(self, T => T::of_bits(bits).to_f64())
    }
}

pub(crate) trait Sample: Pod + PartialOrd {
    const IS_FLOAT: bool;
    const LEAST: Self;
    const MOST: Self;
    fn to_f64(self) -> f64;
    fn to_i32(self) -> i32;
    fn from_f64(number: f64) -> Self;

    #[inline]
    fn of_bits(bits: u64) -> Self {
        bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<Self>()])
    }

    #[inline]
    fn bits(self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size_of::<Self>()].copy_from_slice(bytemuck::bytes_of(&self));
        u64::from_le_bytes(bytes)
    }
}

macro_rules! samples {
    ($is_float:literal, $least:ident, $most:ident: $($rust:ty),*) => {$(
        impl Sample for $rust {
            const IS_FLOAT: bool = $is_float;
            const LEAST: Self = Self::$least;
            const MOST: Self = Self::$most;

            #[inline]
            fn to_f64(self) -> f64 {
                self as _
            }

            #[inline]
            fn to_i32(self) -> i32 {
                self as _
            }

            #[inline]
            fn from_f64(number: f64) -> Self {
                number as _
            }
        }
    )*};
}
samples!(false, MIN, MAX: u8, i8, u16, i16, u32, i32, u64, i64);
samples!(true, NEG_INFINITY, INFINITY: f32, f64);

/// The values that stand for no data: NaN, and those from `low` to `high`.
#[derive(Clone, Copy)]
pub(crate) struct Void<T> {
    low: T,
    high: T,
}

impl<T: Sample> Void<T> {
    pub fn new(nodata: Option<u64>) -> Self {
        // Files often declare the largest single with fewer digits than their pixels have.
        const NEARLY_LARGEST: f64 = 3.4028e38;
        let is_single = T::IS_FLOAT && size_of::<T>() == 4;
        let (low, high) = match nodata.map(T::of_bits).filter(|own| !own.to_f64().is_nan()) {
            None => (T::MOST, T::LEAST),
            Some(own) if is_single && own.to_f64().is_finite() => match own.to_f64() {
                NEARLY_LARGEST.. => (own, T::from_f64(f32::MAX.into())),
                number if number <= -NEARLY_LARGEST => (T::from_f64(f32::MIN.into()), own),
                _ => (own, own),
            },
            Some(own) => (own, own),
        };
        Self { low, high }
    }

    #[inline]
    pub fn is_data(self, value: T) -> bool {
        (value < self.low) | (value > self.high)
    }
}

/// The samples of one band, row by row, in memory that suits any type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pixels {
    words: Vec<u64>,
    len: usize,
}

impl Pixels {
    pub fn zeroed(bytes: usize) -> Self {
        Self {
            words: vec![0; bytes.div_ceil(8)],
            len: bytes,
        }
    }

    pub fn of<T: Pod>(samples: &[T]) -> Self {
        let mut pixels = Self::zeroed(size_of_val(samples));
        pixels.view_mut().copy_from_slice(samples);
        pixels
    }

    #[inline]
    pub fn view<T: Pod>(&self) -> &[T] {
        &bytemuck::cast_slice(&self.words)[..self.len / size_of::<T>()]
    }

    #[inline]
    pub fn view_mut<T: Pod>(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.len / size_of::<T>()]
    }
}
