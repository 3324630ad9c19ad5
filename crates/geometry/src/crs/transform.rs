//! Coordinates from one CRS to another, by the best datum shift for each place.

use proj_core::{
    AreaOfUse, CoordinateOperationId, CoordinateOperationMetadata, CrsDef, GeographicCrsDef,
    HelmertParams, OperationMethod, SelectionOptions, Transform as Operation,
};

use super::Crs;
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
    #[error("cannot transform ({} {}): {cause}", point.x, point.y)]
    Point { point: Coord, cause: String },
}

/// The way from one CRS to another. It changes x and y, and leaves Z and M as they are.
pub struct Transform {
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
    /// Of those with an operation, the one with the largest area; it serves outside all areas.
    widest: Operation,
    widest_accuracy: f64,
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
            return Ok(Self {
                legs: Vec::new(),
                no_shift: None,
            });
        }
        let model = |crs: &Crs| {
            let model = crs.model().and_then(|model| model.horizontal_crs());
            model
                .filter(|model| !model.is_geocentric() && !has_own_meridian(crs))
                .ok_or_else(|| TransformError::Unsupported(crs.to_string()))
        };
        let (source, target) = (model(from)?, model(to)?);
        let by_way_of = |code: u32| {
            let pivot = proj_core::lookup_epsg(code)?;
            Some(vec![Leg::new(&source, &pivot)?, Leg::new(&pivot, &target)?])
        };
        let direct = Leg::new(&source, &target).map(|leg| vec![leg]);
        let legs = direct.or_else(|| PIVOTS.into_iter().find_map(by_way_of));
        if let Some(legs) = legs {
            return Ok(Self {
                legs,
                no_shift: None,
            });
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
            Some(legs) => Ok(Self {
                legs,
                no_shift: Some(no_shift),
            }),
            None => Err(no_shift),
        }
    }

    /// Where the best shift needs a grid, one that is right to `accepted` metres may stand in. If
    /// there is no shift at all, `accepted` must be infinite.
    pub fn point(&self, point: Coord, accepted: f64) -> Result<Coord, TransformError> {
        if let Some(error) = self.no_shift.as_ref().filter(|_| accepted != f64::INFINITY) {
            return Err(error.clone());
        }
        self.legs.iter().try_fold(point, |point, leg| {
            convert(leg.operation_at(point, accepted)?, point)
        })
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
fn base_of(crs: &CrsDef) -> CrsDef {
    let code = crs.base_geographic_crs_epsg().unwrap_or(0);
    CrsDef::Geographic(GeographicCrsDef::new(code, crs.datum().clone(), ""))
}

/// proj-core's registry has systems such as NTF (Paris), but counts from Greenwich all the same.
fn has_own_meridian(crs: &Crs) -> bool {
    let whole = crs.to_projjson();
    let horizontal = whole["components"].get(0).unwrap_or(&whole);
    let geographic = horizontal.get("base_crs").unwrap_or(horizontal);
    let name = geographic["datum"]["prime_meridian"]["name"].as_str();
    name.is_some_and(|name| name != "Greenwich")
}

fn is_null(id: CoordinateOperationId) -> bool {
    match proj_core::lookup_operation(id).map(|operation| operation.method) {
        Some(OperationMethod::Identity) => true,
        Some(OperationMethod::Helmert { params }) => params == HelmertParams::identity(),
        _ => false,
    }
}

fn convert(operation: &Operation, point: Coord) -> Result<Coord, TransformError> {
    match operation.convert((point.x, point.y)) {
        Ok(converted) => Ok(converted.into()),
        Err(error) => Err(TransformError::Point {
            point,
            cause: error.to_string(),
        }),
    }
}

impl Leg {
    fn new(source: &CrsDef, target: &CrsDef) -> Option<Self> {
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
        let usable = shifts.iter().filter(|shift| shift.operation.is_some());
        let widest = usable.min_by(|a, b| b.extent().total_cmp(&a.extent()))?;
        let to_degrees = (shifts.len() > 1 && source.is_projected())
            .then(|| Operation::from_crs_defs(source, &base_of(source)));
        Some(Self {
            to_degrees: to_degrees.transpose().ok()?,
            widest: widest.operation.clone()?,
            widest_accuracy: widest.accuracy,
            shifts,
        })
    }

    fn operation_at(&self, point: Coord, accepted: f64) -> Result<&Operation, TransformError> {
        if self.shifts.len() == 1 {
            return Ok(&self.widest);
        }
        let place = self
            .to_degrees
            .as_ref()
            .map_or(Ok(point), |operation| convert(operation, point))?;
        let place = proj_core::Coord::new(place.x, place.y);
        let mut here = self.shifts.iter().filter(|shift| {
            shift
                .area
                .as_ref()
                .is_none_or(|area| area.contains_point(place))
        });
        let Some(best) = here.next() else {
            return Ok(&self.widest);
        };
        if let Some(operation) = &best.operation {
            return Ok(operation);
        }
        let next = here.find_map(|shift| Some((shift.operation.as_ref()?, shift.accuracy)));
        match next.unwrap_or((&self.widest, self.widest_accuracy)) {
            (operation, metres) if metres <= best.accuracy.max(accepted) => Ok(operation),
            (_, metres) => Err(TransformError::NeedsGrid {
                shift: best.name.clone(),
                metres,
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
