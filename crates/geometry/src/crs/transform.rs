//! Coordinates from one CRS to another, by the best datum shift for each place.

use proj_core::{
    AreaOfUse, AxisOrder, CoordinateOperationId, CoordinateOperationMetadata, CrsDef,
    GeographicCrsDef, HelmertParams, OperationMethod, SelectionOptions, Transform as Operation,
};

use super::Crs;
use super::terminal::Terminal;
use crate::Coord;
use crate::wkb::{self, Position, Wkb};

/// WGS 84 and ETRS89, which most datums have a shift to.
const PIVOTS: [u32; 2] = [4326, 4258];

/// Why coordinates cannot be taken to another CRS.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum TransformError {
    #[error("the projection, meridian or axes of {0} are not supported")]
    Unsupported(String),
    #[error(
        "no datum shift from {0} to {1} is known that works without a grid, \
         so the error has no bound"
    )]
    NoShift(String, String),
    #[error(
        "the datum shift \"{shift}\" needs a grid that is not installed; \
         without it the result is right to {metres} m"
    )]
    NeedsGrid { shift: String, metres: f64 },
    #[error(
        "longitude {:.4}, latitude {:.4} is outside the area of the datum shift \"{shift}\" and \
         of any other that needs no grid, so the error has no bound", place.x, place.y
    )]
    OutsideArea { place: Coord, shift: String },
    #[error("cannot transform ({} {}): {cause}", point.x, point.y)]
    Point { point: Coord, cause: String },
}

/// The way from one CRS to another. It changes x and y, and leaves Z and M as they are.
#[derive(Default)]
pub struct Transform {
    entry: Option<Box<Terminal>>,
    exit: Option<Box<Terminal>>,
    /// One, or two by way of a pivot where the registry has no direct one.
    legs: Vec<Leg>,
    /// Set if the legs only project, and take the two datums for the same.
    no_shift: Option<TransformError>,
}

struct Leg {
    /// Finds the place of a source coordinate, where that decides between the shifts.
    to_degrees: Option<Operation>,
    /// The best comes first.
    shifts: Vec<Shift>,
    /// Of those with an operation, the one with the largest area. Outside all areas it serves if it
    /// is null, as two datums that coincide do so everywhere, or if any error is accepted.
    widest: usize,
}

struct Shift {
    /// Whether it takes the two datums for the same, as PROJ prefers among equals.
    is_null: bool,
    name: String,
    area: Option<AreaOfUse>,
    /// In metres; infinite where the registry does not say.
    accuracy: f64,
    /// `None` if it needs a grid.
    operation: Option<Operation>,
}

impl Transform {
    pub fn new(from: &Crs, to: &Crs) -> Result<Self, TransformError> {
        if from == to {
            return Ok(Self::default());
        }
        let end =
            |crs| Terminal::of(crs).ok_or_else(|| TransformError::Unsupported(crs.to_string()));
        let ((source, entry), (target, exit)) = (end(from)?, end(to)?);
        let with = |legs, no_shift| Self {
            entry: entry.map(Box::new),
            exit: exit.map(Box::new),
            legs,
            no_shift,
        };
        if source.is_geographic() && source.epsg() != 0 && source.epsg() == target.epsg() {
            return Ok(with(Vec::new(), None));
        }
        let by_way_of = |code: u32| {
            let pivot = proj_core::lookup_epsg(code)?;
            Some(vec![Leg::new(&source, &pivot)?, Leg::new(&pivot, &target)?])
        };
        let direct = Leg::new(&source, &target).map(|leg| vec![leg]);
        let legs = direct.or_else(|| PIVOTS.into_iter().find_map(by_way_of));
        if let Some(legs) = legs {
            return Ok(with(legs, None));
        }
        let no_shift = TransformError::NoShift(from.to_string(), to.to_string());
        let steps = [
            (source.clone(), base_of(&source)),
            (base_of(&target), target.clone()),
        ];
        let projections = steps
            .iter()
            .filter(|(a, b)| a.is_projected() || b.is_projected());
        match projections.map(|(a, b)| Leg::new(a, b)).collect() {
            Some(legs) => Ok(with(legs, Some(no_shift))),
            None => Err(no_shift),
        }
    }

    /// Where the best shift needs a grid, one that is right to `accepted` metres may stand in. If
    /// there is no shift for the place at all, `accepted` must be infinite.
    #[inline]
    pub fn point(&self, point: Coord, accepted: f64) -> Result<Coord, TransformError> {
        if let Some(error) = self.no_shift.as_ref().filter(|_| accepted != f64::INFINITY) {
            return Err(error.clone());
        }
        let mut point = (self.entry.as_ref()).map_or(Ok(point), |entry| entry.enter(point))?;
        for leg in &self.legs {
            point = convert(leg.operation_at(point, accepted)?, point)?;
        }
        self.exit
            .as_ref()
            .map_or(Ok(point), |exit| exit.leave(point))
    }

    /// Appends a geometry with each vertex taken as [`point`](Self::point) takes it. After an error
    /// `out` is unchanged.
    pub fn wkb(
        &self,
        geometry: &Wkb<'_>,
        accepted: f64,
        out: &mut Vec<u8>,
    ) -> Result<(), TransformError> {
        let (start, mut failure) = (out.len(), None);
        wkb::map_vertices(
            geometry,
            geometry.dimensions(),
            out,
            &mut |vertex| match self.point(vertex.xy(), accepted) {
                Ok(Coord { x, y }) => Position { x, y, ..vertex },
                Err(error) => {
                    failure.get_or_insert(error);
                    vertex
                }
            },
        );
        failure.inspect(|_| out.truncate(start)).map_or(Ok(()), Err)
    }
}

/// Longitude and latitude on the datum of a CRS.
pub(super) fn base_of(crs: &CrsDef) -> CrsDef {
    let code = crs.base_geographic_crs_epsg().unwrap_or(0);
    CrsDef::Geographic(GeographicCrsDef::new(code, crs.datum().clone(), ""))
}

fn is_null(id: CoordinateOperationId) -> bool {
    match proj_core::lookup_operation(id).map(|operation| operation.method) {
        Some(OperationMethod::Identity) => true,
        Some(OperationMethod::Helmert { params }) => params == HelmertParams::identity(),
        _ => false,
    }
}

pub(super) fn convert(operation: &Operation, point: Coord) -> Result<Coord, TransformError> {
    match operation.convert((point.x, point.y)) {
        Ok(converted) => Ok(converted.into()),
        Err(error) => Err(TransformError::Point {
            point,
            cause: error.to_string(),
        }),
    }
}

impl Leg {
    /// To or from WGS 84, by the shift that a definition gives itself, as with TOWGS84.
    fn declared(source: &CrsDef, target: &CrsDef) -> Option<Self> {
        let fits = |own: &CrsDef, other: &CrsDef| {
            own.datum().declares_shift() && other.epsg() == PIVOTS[0]
        };
        if !fits(source, target) && !fits(target, source) {
            return None;
        }
        let text = |crs: &CrsDef| {
            proj_wkt::to_wkt(&crs.clone().with_axis_order(AxisOrder::EastNorth)).ok()
        };
        let only = Shift {
            is_null: false,
            name: "TOWGS84".into(),
            area: None,
            accuracy: 0.0,
            operation: Some(
                proj_wkt::transform_from_crs_strings(&text(source)?, &text(target)?).ok()?,
            ),
        };
        Some(Self {
            to_degrees: None,
            widest: 0,
            shifts: vec![only],
        })
    }

    fn new(source: &CrsDef, target: &CrsDef) -> Option<Self> {
        if let Some(declared) = Self::declared(source, target) {
            return Some(declared);
        }
        let mut candidates = proj_core::operation_candidates_between(source, target).ok()?;
        candidates.retain(|candidate| !candidate.deprecated);
        // The operation with no code changes no datum, and so holds everywhere.
        if let Some(same_datum) = candidates.iter().find(|candidate| candidate.id.is_none()) {
            candidates = vec![same_datum.clone()];
        }
        let shift = |candidate: CoordinateOperationMetadata| {
            let options = candidate.id.map_or_else(SelectionOptions::new, |id| {
                SelectionOptions::new().with_operation(id)
            });
            let operation = (!candidate.uses_grids)
                .then(|| Operation::from_crs_defs_with_selection_options(source, target, options));
            Some(Shift {
                is_null: candidate.id.is_none_or(is_null),
                name: candidate.name,
                area: candidate.area_of_use,
                accuracy: candidate
                    .accuracy
                    .map_or(f64::INFINITY, |accuracy| accuracy.meters),
                operation: operation.transpose().ok()?,
            })
        };
        let mut shifts: Vec<Shift> = candidates.into_iter().filter_map(shift).collect();
        for equals in shifts.chunk_by_mut(|a, b| a.accuracy == b.accuracy) {
            equals.sort_by(|a, b| {
                a.extent()
                    .total_cmp(&b.extent())
                    .then(b.is_null.cmp(&a.is_null))
            });
        }
        let usable = (0..shifts.len()).filter(|&at| shifts[at].operation.is_some());
        let widest = usable.min_by(|&a, &b| shifts[b].extent().total_cmp(&shifts[a].extent()))?;
        let to_degrees = (source.is_projected()
            && !matches!(shifts[..], [Shift { is_null: true, .. }]))
        .then(|| Operation::from_crs_defs(source, &base_of(source)));
        Some(Self {
            to_degrees: to_degrees.transpose().ok()?,
            widest,
            shifts,
        })
    }

    fn operation_at(&self, point: Coord, accepted: f64) -> Result<&Operation, TransformError> {
        if let [
            Shift {
                is_null: true,
                operation: Some(only),
                ..
            },
        ] = &self.shifts[..]
        {
            return Ok(only);
        }
        let place = self
            .to_degrees
            .as_ref()
            .map_or(Ok(point), |operation| convert(operation, point))?;
        let holds = |area: &AreaOfUse| area.contains_point(proj_core::Coord::new(place.x, place.y));
        let mut here = (self.shifts.iter()).filter(|shift| shift.area.as_ref().is_none_or(holds));
        let (best, widest) = (here.next(), &self.shifts[self.widest]);
        let usable = best
            .into_iter()
            .chain(here)
            .find(|shift| shift.operation.is_some());
        let (shift, metres) = match usable {
            Some(shift) => (shift, shift.accuracy),
            None if widest.is_null => (widest, widest.accuracy),
            None => (widest, f64::INFINITY),
        };
        let usual = match usable.is_some() || widest.is_null {
            true => best.map_or(metres, |best| best.accuracy),
            false => 0.0,
        };
        match (&shift.operation, best) {
            (Some(operation), _) if metres <= usual.max(accepted) => Ok(operation),
            (_, Some(best)) if usable.is_some() || widest.is_null => {
                Err(TransformError::NeedsGrid {
                    shift: best.name.clone(),
                    metres,
                })
            }
            _ => Err(TransformError::OutsideArea {
                place,
                shift: widest.name.clone(),
            }),
        }
    }
}

impl Shift {
    /// In square degrees.
    fn extent(&self) -> f64 {
        self.area.as_ref().map_or(f64::INFINITY, |area| {
            let width = area.east - area.west;
            (if width < 0.0 { width + 360.0 } else { width }) * (area.north - area.south)
        })
    }
}
