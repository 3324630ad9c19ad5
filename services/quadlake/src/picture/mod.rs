//! Maps, as SVG or PNG.

mod canvas;
mod colours;
mod raster;
mod result;

use std::io::{Write, stderr};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use quadlake_formats::OutputFile;
use quadlake_geometry::Bbox;
use resvg::{tiny_skia, usvg};

pub use canvas::{Canvas, Paint};
pub use result::draw_result;

/// A PNG has this many pixels for each unit of the SVG.
const PNG_SCALE: f32 = 1.5;

/// Whether the file's extension is that of a picture.
pub fn is_picture(path: &Path) -> bool {
    has_extension(path, "png") || has_extension(path, "svg")
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Writes an SVG as it is, or as a PNG, and says so.
pub fn save(svg: String, path: &Path, what: &str) -> Result<()> {
    let bytes = if has_extension(path, "png") {
        render(&svg)?.encode_png()?
    } else {
        svg.into_bytes()
    };
    write(&bytes, path, what)
}

/// Like [`save`], with an image in a frame of the picture.
fn save_with_image(
    svg: String,
    (image, frame): (&tiny_skia::Pixmap, Bbox),
    path: &Path,
    what: &str,
) -> Result<()> {
    if has_extension(path, "png") {
        let mut pixels = render(&svg)?;
        let [x, y] =
            [frame.xmin, frame.ymin].map(|units| (units as f32 * PNG_SCALE).round() as i32);
        pixels.draw_pixmap(
            x,
            y,
            image.as_ref(),
            &Default::default(),
            Default::default(),
            None,
        );
        return write(&pixels.encode_png()?, path, what);
    }
    let element = format!(
        r#"<image x="{}" y="{}" width="{}" height="{}" preserveAspectRatio="none" href="data:image/png;base64,{}"/></svg>"#,
        frame.xmin,
        frame.ymin,
        frame.width(),
        frame.height(),
        BASE64_STANDARD.encode(image.encode_png()?),
    );
    save(svg.replace("</svg>", &element), path, what)
}

fn write(bytes: &[u8], path: &Path, what: &str) -> Result<()> {
    let write = || {
        let mut output = OutputFile::create(path)?;
        output.file.write_all(bytes)?;
        output.commit()
    };
    write().with_context(|| format!("cannot write {}", path.display()))?;
    Ok(writeln!(stderr(), "Drew {what} in {}.", path.display())?)
}

fn render(svg: &str) -> Result<tiny_skia::Pixmap> {
    let resolvers = usvg::Resolvers {
        font: &BuiltInFont,
        ..Default::default()
    };
    let tree = usvg::Tree::from_str(svg, &Default::default(), &resolvers)?;
    let [width, height] =
        [tree.size().width(), tree.size().height()].map(|side| (side * PNG_SCALE) as u32);
    let mut pixels = tiny_skia::Pixmap::new(width, height).context("the picture has no size")?;
    resvg::render(
        &tree,
        tiny_skia::Transform::from_scale(PNG_SCALE, PNG_SCALE),
        &mut pixels.as_mut(),
    );
    Ok(pixels)
}

/// Gives the same picture everywhere, also in a container that has no fonts.
struct BuiltInFont;

impl usvg::FontResolver for BuiltInFont {
    fn select_font(&self, _: &usvg::Font) -> Option<usvg::FontKey> {
        Some(usvg::FontKey(0))
    }

    fn select_fallback(
        &self,
        _: char,
        _: &usvg::Font,
        _: &[usvg::FontKey],
    ) -> Option<usvg::FontKey> {
        None
    }

    fn load(&self, _: usvg::FontKey) -> Option<usvg::FontData> {
        Some(usvg::FontData {
            data: Arc::new(dejavu::sans::regular()),
            index: 0,
        })
    }
}
