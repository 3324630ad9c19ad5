use std::io::{Cursor, Write};

use quadlake_formats::{Access, ReadOptions};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::*;

type Ring = Vec<[f64; 2]>;

fn square(low: f64, high: f64, is_shell: bool) -> Ring {
    let mut ring = vec![
        [low, low],
        [low, high],
        [high, high],
        [high, low],
        [low, low],
    ];
    if !is_shell {
        ring.reverse();
    }
    ring
}

fn polygon(rings: &[Ring]) -> Vec<u8> {
    let starts = (0..rings.len()).map(|ring| 5 * ring);
    let counts = [5, 0, 0, 0, 0, 0, 0, 0, 0, rings.len(), 5 * rings.len()]
        .into_iter()
        .chain(starts);
    let ordinates = rings
        .iter()
        .flatten()
        .flatten()
        .flat_map(|value| value.to_le_bytes());
    counts
        .flat_map(|count| (count as u32).to_le_bytes())
        .chain(ordinates)
        .collect()
}

/// The `.shp`, `.shx` and `.dbf` of three shapes.
pub fn parts() -> [(&'static str, Vec<u8>); 3] {
    // An island with a pond, in a lake: the holes come first, and the pond lies in both shells.
    let nested = [
        square(4.0, 5.0, false),
        square(1.0, 8.0, false),
        square(0.0, 9.0, true),
        square(3.0, 6.0, true),
    ];
    let turned = [square(0.0, 9.0, false), square(1.0, 8.0, false)];
    let mut shp = [&[0, 0, 0x27, 0x0a][..], &[0; 96]].concat();
    let mut shx = shp.clone();
    for (shape, number) in [polygon(&nested), polygon(&turned), vec![0; 4]]
        .into_iter()
        .zip(1..)
    {
        let words = |bytes: usize| (bytes as u32 / 2).to_be_bytes();
        shx.extend([words(shp.len()), words(shape.len())].concat());
        shp.extend([&words(2 * number)[..], &words(shape.len()), &shape].concat());
    }
    let mut dbf = vec![3, 0, 0, 0, 3, 0, 0, 0, 129, 0, 34, 0];
    dbf.resize(32, 0);
    dbf[29] = 0x57;
    for (name, kind, width) in [("NAME", b'C', 5), ("ID", b'N', 20), ("DAY", b'D', 8)] {
        let mut descriptor = [0; 32];
        descriptor[..name.len()].copy_from_slice(name.as_bytes());
        (descriptor[11], descriptor[16]) = (kind, width);
        dbf.extend(descriptor);
    }
    dbf.extend(b"\r Zo\xeb      900719925474099320240229");
    dbf.extend(b" 007  ********************00000000");
    dbf.extend([b' '; 34]);
    [("shp", shp), ("shx", shx), ("dbf", dbf)]
}

pub fn zipped(members: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        archive
            .start_file(name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(&content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[tokio::test]
async fn rings_find_their_shells_and_values_their_types() {
    let folder = Folder::new();
    for (extension, content) in parts() {
        folder.write(&format!("a.{extension}"), content);
    }
    let batch = read(&folder.path(""), &options(&[], None)).await.unwrap();
    assert_eq!(
        columns(&batch),
        ["NAME Utf8", "ID Int64", "DAY Date32", "geometry geometry"]
    );
    assert_eq!(cells(&batch, "NAME"), ["Zoë", "007", "NULL"]);
    assert_eq!(cells(&batch, "ID"), ["9007199254740993", "NULL", "NULL"]);
    assert_eq!(cells(&batch, "DAY"), ["2024-02-29", "NULL", "NULL"]);
    let lake = "(1 1,8 1,8 8,1 8,1 1)";
    let island = "((3 3,3 6,6 6,6 3,3 3),(4 4,5 4,5 5,4 5,4 4))";
    let expected = [
        format!("MULTIPOLYGON(((0 0,0 9,9 9,9 0,0 0),{lake}),{island})"),
        format!("POLYGON((0 0,9 0,9 9,0 9,0 0),{lake})"),
        "NULL".into(),
    ];
    assert_eq!(cells(&batch, "geometry"), expected);

    std::fs::remove_file(folder.path("a.shx")).unwrap();
    assert_eq!(
        read(&folder.path("a.shp"), &options(&[], None))
            .await
            .unwrap(),
        batch
    );
    folder.write("a.cpg", "OEM 850\r\n");
    let batch = read(&folder.path("a.shp"), &options(&[], None))
        .await
        .unwrap();
    assert_eq!(cells(&batch, "NAME")[0], "ZoÙ");
    std::fs::remove_file(folder.path("a.dbf")).unwrap();
    assert_fails(
        read(&folder.path("a.shp"), &options(&[], None)).await,
        &[".dbf file is missing"],
    );
}

#[tokio::test]
async fn an_archive_of_several_needs_a_layer() {
    let members = ["data/lakes", "data/parks", "__MACOSX/data/._lakes"]
        .into_iter()
        .flat_map(|stem| {
            parts().map(|(extension, content)| {
                (format!("{stem}.{}", extension.to_uppercase()), content)
            })
        });
    let folder = Folder::new();
    let path = folder.write("a.zip", zipped(members));
    assert_fails(
        read(&path, &options(&[], None)).await,
        &["--layer: lakes, parks"],
    );
    let parks = ReadOptions {
        layer: Some("parks".into()),
        ..ReadOptions::default()
    };
    assert_eq!(read(&path, &parks).await.unwrap().num_rows(), 3);
}

#[tokio::test]
async fn a_sidecar_must_lie_where_the_client_may_read() {
    let folder = Folder::new();
    let [shp, _, dbf] = parts();
    let path = folder.write("open/a.shp", shp.1);
    std::os::unix::fs::symlink(
        folder.write("closed/a.dbf", dbf.1),
        folder.path("open/a.dbf"),
    )
    .unwrap();
    let files = find(&path, &Access::Under(vec![folder.path("open")]))
        .await
        .unwrap();
    assert_fails(
        read_files(files, &options(&[], None)).await,
        &["a.dbf", "--allow-source"],
    );
}
