use std::sync::Arc;

use arrow::array::Int32Array;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use quadlake_formats::{Access, Error, find_files};
use url::Url;

use crate::support::*;

async fn names(folder: &Folder, source: &str) -> Vec<String> {
    let files = find(&folder.path(source), &Access::Anywhere).await.unwrap();
    let root = folder.path("");
    files
        .iter()
        .map(|file| file.name().replace(&root, ""))
        .collect()
}

#[tokio::test]
async fn folders_and_globs_give_their_data_files_in_order() {
    let folder = Folder::new();
    for name in [
        "b.parquet",
        "a.GEOJSON",
        "x/c.parquet",
        "x/y/d.parquet",
        "x/notes.json",
        "x/_SUCCESS",
        ".tmp/e.parquet",
        "README",
        "z/r [1].json",
    ] {
        folder.write(name, "");
    }
    assert_eq!(
        names(&folder, "").await,
        ["a.GEOJSON", "b.parquet", "x/c.parquet", "x/y/d.parquet"]
    );
    assert_eq!(names(&folder, "*.parquet").await, ["b.parquet"]);
    assert_eq!(names(&folder, "?/*.parquet").await, ["x/c.parquet"]);
    assert_eq!(
        names(&folder, "**/[cd].parquet").await,
        ["x/c.parquet", "x/y/d.parquet"]
    );
    assert_eq!(names(&folder, "x*").await, ["x/c.parquet", "x/y/d.parquet"]);
    assert_eq!(names(&folder, "z").await, ["z/r [1].json"]);
    assert_eq!(names(&folder, "z/r [1].json").await, ["z/r [1].json"]);
    for missing in ["nothing.parquet", "*.fgb", "nowhere/*"] {
        let result = find(&folder.path(missing), &Access::Anywhere).await;
        assert!(matches!(result, Err(Error::NotFound(_))), "{missing}");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn nothing_leads_out_of_an_allowed_folder() {
    use std::os::unix::fs::symlink;

    let folder = Folder::new();
    folder.write("open/good/a.parquet", "");
    folder.write("open2/a.parquet", "");
    let secret = folder.write("closed/a.parquet", "");
    symlink(&secret, folder.path("open/file.parquet")).unwrap();
    symlink(folder.path("closed"), folder.path("open/folder")).unwrap();
    symlink(folder.path("open/good"), folder.path("open/good/loop")).unwrap();
    let access = Access::Under(vec![folder.path("open")]);

    for source in ["open/good", "open/good/*.parquet", "open/good/a.parquet"] {
        assert_eq!(find(&folder.path(source), &access).await.unwrap().len(), 1);
    }
    for source in [
        "closed/a.parquet",
        "closed/missing",
        "open2",
        "open*",
        "*/a.parquet",
        "open/../closed/a.parquet",
        "open/*/../../closed",
        "open/file.parquet",
        "open/folder/a.parquet",
        "open/folder/missing",
        "open/folder/*",
        "open/*/a.parquet",
        "open/f*.parquet",
        "open",
    ] {
        for scheme in ["", "file://", "FILE://"] {
            let result = find(&format!("{scheme}{}", folder.path(source)), &access).await;
            assert!(
                matches!(result, Err(Error::Forbidden(_))),
                "{scheme}{source}: {result:?}"
            );
        }
    }
    let closed = find(&folder.path("open/good"), &Access::Under(Vec::new())).await;
    assert_fails(closed, &["--allow-source"]);
}

#[tokio::test]
async fn objects_are_read_under_an_allowed_prefix_only() {
    let store: Arc<dyn ObjectStore> = Arc::new(InMemory::new());
    for (path, n) in [
        ("in/a.parquet", 1),
        ("in/deep/b.parquet", 2),
        ("inner/c.parquet", 3),
    ] {
        let file = crate::parquet::file(vec![("n", Arc::new(Int32Array::from(vec![n])))], None);
        store.put(&path.into(), file.into()).await.unwrap();
    }
    let access = Access::Under(vec!["s3://bucket/in".into()]);
    let open = |url: &Url| Path::from_url_path(url.path()).map(|path| (store.clone(), path));
    let find = async |source: &str| find_files(&[source.into()], &access, open).await;

    for (source, numbers) in [
        ("s3://bucket/in", &["1", "2"][..]),
        ("s3://bucket/in/a.parquet", &["1"]),
        ("s3://bucket/in/*/?.parquet", &["2"]),
    ] {
        let batch = read_files(find(source).await.unwrap(), &options(&[], None)).await;
        assert_eq!(cells(&batch.unwrap(), "n"), numbers);
    }
    for source in [
        "s3://bucket/inner",
        "s3://bucket/in*",
        "s3://bucket/in/../inner",
        "s3://bucket/in/%2e%2e/inner",
        "s3://bucket/in/..%2finner",
        "s3://bucket2/in",
        "s3://bucket@other/in",
        "gs://bucket/in",
    ] {
        assert!(
            matches!(find(source).await, Err(Error::Forbidden(_))),
            "{source}"
        );
    }
}

#[tokio::test]
async fn a_file_that_changes_while_it_is_read_is_refused() {
    let folder = Folder::new();
    let path = folder.write("a.geojson", r#"{"type":"Point","coordinates":[1,2]}"#);
    let files = find(&path, &Access::Anywhere).await.unwrap();
    folder.write("a.geojson", "{}");
    assert_fails(
        read_files(files, &options(&[], None)).await,
        &["a.geojson", "changed"],
    );
}
