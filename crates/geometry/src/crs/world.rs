//! The equal-area maps of the world that global rasters come in, which have no EPSG codes.

use std::f64::consts::{FRAC_PI_2, PI, SQRT_2};

use proj_core::Ellipsoid;

use crate::Coord;

/// Where Goode's map changes from the sinusoidal one to Mollweide's: 40° 44' 11.8".
const SEAM: f64 = (40.0 + 44.0 / 60.0 + 11.8 / 3600.0f64).to_radians();
/// The eastern edge and the central meridian of each of its lobes, in degrees.
const NORTHERN_LOBES: &[[f64; 2]] = &[[-40.0, -100.0], [f64::INFINITY, 30.0]];
const SOUTHERN_LOBES: &[[f64; 2]] = &[
    [-100.0, -160.0],
    [-20.0, -60.0],
    [80.0, 20.0],
    [f64::INFINITY, 140.0],
];

/// Its places are in radians, and its points on a sphere of radius 1.
#[derive(Clone, Copy)]
pub(super) enum World {
    Sinusoidal,
    Mollweide,
    Goode,
}

impl World {
    /// As in PROJ, the last two take any ellipsoid for a sphere.
    pub fn named(method: &str, ellipsoid: Ellipsoid) -> Option<Self> {
        match method {
            "Sinusoidal" if ellipsoid.flattening() == 0.0 => Some(Self::Sinusoidal),
            "Mollweide" => Some(Self::Mollweide),
            "Interrupted Goode Homolosine" => Some(Self::Goode),
            _ => None,
        }
    }

    pub fn forward(self, Coord { x, y }: Coord) -> Coord {
        match self {
            Self::Sinusoidal => (x * y.cos(), y).into(),
            Self::Mollweide => {
                let angle = auxiliary_angle(y);
                (x * angle.cos() * SQRT_2 / FRAC_PI_2, angle.sin() * SQRT_2).into()
            }
            Self::Goode => {
                let (part, meridian, shift) = Self::lobe(x, y);
                part.forward((x - meridian, y).into()) + (meridian, shift).into()
            }
        }
    }

    pub fn inverse(self, Coord { x, y }: Coord) -> Coord {
        match self {
            Self::Sinusoidal => (x / y.cos(), y).into(),
            Self::Mollweide => {
                let angle = (y / SQRT_2).asin();
                let sine = (2.0 * angle + (2.0 * angle).sin()) / PI;
                (x * FRAC_PI_2 / SQRT_2 / angle.cos(), sine.asin()).into()
            }
            Self::Goode => {
                let (part, meridian, shift) = Self::lobe(x, y);
                part.inverse((x - meridian, y - shift).into()) + (meridian, 0.0).into()
            }
        }
    }

    /// The map of a part of Goode's, its central meridian, and how far it is moved north.
    fn lobe(x: f64, y: f64) -> (Self, f64, f64) {
        let lobes = if y >= 0.0 {
            NORTHERN_LOBES
        } else {
            SOUTHERN_LOBES
        };
        let own = lobes.iter().find(|[edge, _]| x <= edge.to_radians());
        let meridian = own.map_or(f64::NAN, |[_, meridian]| meridian.to_radians());
        if y.abs() < SEAM {
            return (Self::Sinusoidal, meridian, 0.0);
        }
        let shift = SEAM - Self::Mollweide.forward((0.0, SEAM).into()).y;
        (Self::Mollweide, meridian, shift * y.signum())
    }
}

/// Solves 2a + sin 2a = π sin(latitude) by Newton's method, which crawls near a pole.
fn auxiliary_angle(latitude: f64) -> f64 {
    let (target, mut doubled) = (PI * latitude.sin(), latitude);
    for _ in 0..50 {
        let step = (doubled + doubled.sin() - target) / (1.0 + doubled.cos());
        if !step.is_normal() || step.abs() < 1e-15 {
            break;
        }
        doubled -= step;
    }
    doubled.clamp(-PI, PI) / 2.0
}
