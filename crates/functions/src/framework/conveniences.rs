//! The usual loops of a kernel, over a geometry that is its first argument.

use arrow::array::ArrayRef;
use quadlake_geometry::WkbError;
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};

use super::{Outcome, Rows};

impl Rows {
    /// A geometry argument, by row.
    #[inline]
    pub fn geometry<'a>(
        &'a self,
        argument: usize,
    ) -> impl Fn(usize) -> Result<Wkb<'a>, WkbError> + Copy {
        let bytes = self.bytes(argument);
        #[inline(always)]
        move |row| Wkb::parse(bytes(row))
    }

    /// Like [`Self::map_geometries`], with the row's first argument.
    pub fn edit(
        &self,
        mut write: impl FnMut(usize, &Wkb<'_>, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let geometry = self.geometry(0);
        self.map_geometries(|row, out| write(row, &geometry(row)?, out))
    }

    /// Like [`Self::map_parts`], with the row's first argument.
    pub fn pick<'a>(
        &'a self,
        mut write: impl FnMut(usize, &Wkb<'a>, &mut Vec<u8>) -> Outcome<Option<Wkb<'a>>>,
    ) -> Outcome<ArrayRef> {
        let geometry = self.geometry(0);
        self.map_parts(|row, out| Ok(write(row, &geometry(row)?, out)?.map(|part| part.bytes())))
    }

    /// Like [`Self::edit`], but a geometry that `is_kept` stays as it is, and is not copied.
    pub fn edit_unless(
        &self,
        mut is_kept: impl FnMut(usize, &Wkb<'_>) -> bool,
        mut write: impl FnMut(usize, &Wkb<'_>, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        self.pick(|row, geometry, out| match is_kept(row, geometry) {
            true => Ok(Some(*geometry)),
            false => write(row, geometry, out).map(|()| None),
        })
    }

    /// Like [`Self::edit`], where writing cannot fail.
    pub fn rewrite(
        &self,
        mut write: impl FnMut(usize, &Wkb<'_>, &mut Vec<u8>),
    ) -> Outcome<ArrayRef> {
        self.edit(|row, geometry, out| {
            write(row, geometry, out);
            Ok(())
        })
    }

    /// Like [`Self::edit`], for functions of their first argument alone.
    pub fn transform(
        &self,
        mut write: impl FnMut(&Wkb<'_>, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        self.edit(|_, geometry, out| write(geometry, out))
    }

    /// Like [`Self::edit`], for functions of two geometries alone.
    pub fn combine(
        &self,
        mut write: impl FnMut(&Wkb<'_>, &Wkb<'_>, &mut Vec<u8>) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let other = self.geometry(1);
        self.edit(|row, geometry, out| write(geometry, &other(row)?, out))
    }

    /// `write` appends the text of each row's first argument to an empty string.
    pub fn describe(
        &self,
        mut write: impl FnMut(&Wkb<'_>, &mut String) -> Outcome<()>,
    ) -> Outcome<ArrayRef> {
        let geometry = self.geometry(0);
        self.map_texts(|row, out| write(&geometry(row)?, out).map(|()| true))
    }

    pub fn test(&self, mut test: impl FnMut(&Wkb<'_>) -> bool) -> Outcome<ArrayRef> {
        let geometry = self.geometry(0);
        self.map_booleans(|row| Ok(test(&geometry(row)?)))
    }

    /// Like [`Self::test`], for a test of the kind and dimensions alone.
    pub fn test_type(&self, test: impl Fn(Kind, Dimensions) -> bool) -> Outcome<ArrayRef> {
        let types = self.types();
        self.map_booleans(|row| types(row).map(|(kind, dimensions)| test(kind, dimensions)))
    }

    pub fn count(&self, mut count: impl FnMut(&Wkb<'_>) -> Option<usize>) -> Outcome<ArrayRef> {
        let geometry = self.geometry(0);
        self.map_integers(|row| Ok(count(&geometry(row)?).map(i32::try_from).transpose()?))
    }

    pub fn measure(&self, mut measure: impl FnMut(&Wkb<'_>) -> Option<f64>) -> Outcome<ArrayRef> {
        let geometry = self.geometry(0);
        self.map_doubles(|row| Ok(measure(&geometry(row)?)))
    }

    /// A number for each row's first two arguments.
    pub fn compare(
        &self,
        mut measure: impl FnMut(&Wkb<'_>, &Wkb<'_>) -> Outcome<Option<f64>>,
    ) -> Outcome<ArrayRef> {
        let (a, b) = (self.geometry(0), self.geometry(1));
        self.map_doubles(|row| measure(&a(row)?, &b(row)?))
    }
}
