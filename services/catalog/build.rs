fn main() {
    // `sqlx::migrate!` embeds the folder, but cannot tell Cargo that a file was added to it.
    println!("cargo::rerun-if-changed=migrations");
}
