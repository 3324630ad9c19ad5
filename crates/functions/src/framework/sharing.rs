//! Sharing the rows of a slow call with the cores that are idle.
//!
//! A plan runs in parallel by row groups, but one batch of buffers or overlays can be seconds of
//! work. The helpers are new threads, so they have the priority of the query's own.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use arrow::array::ArrayRef;
use parking_lot::Mutex;

use super::{Outcome, Rows};
use crate::algorithm::memory::check_results;

/// The least work that pays for starting a thread.
const WORTH_A_THREAD: Duration = Duration::from_micros(300);
const PIECES: usize = 16;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, Into::into));
/// The threads that are in a call which may be slow.
static BUSY: AtomicUsize = AtomicUsize::new(0);

type Kernel = fn(&Rows) -> Outcome<ArrayRef>;

/// Whether a function's last batch was quick, so that the next need not be tried in pieces.
#[derive(Debug, Default)]
pub(super) struct Pace(AtomicBool);

impl Pace {
    pub fn run(&self, kernel: Kernel, rows: &Rows) -> Outcome<ArrayRef> {
        if rows.len() < 2 {
            return kernel(rows);
        }
        let (was_quick, began) = (self.0.load(Relaxed), Instant::now());
        let (result, threads) = match was_quick {
            true => (kernel(rows)?, 1),
            false => in_pieces(kernel, rows)?,
        };
        if (began.elapsed() * threads < 2 * WORTH_A_THREAD) != was_quick {
            self.0.store(!was_quick, Relaxed);
        }
        Ok(result)
    }
}

struct Busy;

impl Busy {
    fn new() -> Self {
        BUSY.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Relaxed);
    }
}

/// Also gives the number of threads.
fn in_pieces(kernel: Kernel, rows: &Rows) -> Outcome<(ArrayRef, u32)> {
    let _busy = Busy::new();
    let idle = || CORES.saturating_sub(BUSY.load(Relaxed));
    if idle() == 0 {
        return Ok((kernel(rows)?, 1));
    }
    let count = rows.len().min(PIECES);
    let start = |piece: usize| piece * rows.len() / count;
    let began = Instant::now();
    let first = kernel(&rows.slice(0..start(1)))?;
    let worth = (began.elapsed() * (count as u32 - 1)).div_duration_f32(WORTH_A_THREAD) as usize;
    let helpers = idle().min(worth.min(count - 1).saturating_sub(1));
    let mut pieces = vec![first];
    if helpers == 0 {
        pieces.push(kernel(&rows.slice(start(1)..rows.len()))?);
    } else {
        let (next, done) = (AtomicUsize::new(1), Mutex::new(Vec::new()));
        let bytes = AtomicUsize::new(bytes_in(&pieces[0]));
        let work = || {
            while let piece = next.fetch_add(1, Relaxed)
                && piece < count
            {
                let result =
                    kernel(&rows.slice(start(piece)..start(piece + 1))).and_then(|array| {
                        let total = bytes.fetch_add(bytes_in(&array), Relaxed) + bytes_in(&array);
                        check_results(total).map(|()| array)
                    });
                if result.is_err() {
                    next.store(count, Relaxed);
                }
                done.lock().push((piece, result));
            }
        };
        thread::scope(|scope| {
            for busy in (0..helpers).map(|_| Busy::new()) {
                // Without a helper, this thread does all the work.
                _ = thread::Builder::new().spawn_scoped(scope, || drop((work(), busy)));
            }
            work();
        });
        let mut done = done.into_inner();
        done.sort_unstable_by_key(|(piece, _)| *piece);
        for (_, result) in done {
            pieces.push(result?);
        }
    }
    let pieces: Vec<_> = pieces.iter().map(AsRef::as_ref).collect();
    Ok((arrow::compute::concat(&pieces)?, 1 + helpers as u32))
}

/// Of the geometries or texts that an array holds, which may be few of those in its buffers.
fn bytes_in(array: &ArrayRef) -> usize {
    use arrow::array::AsArray;
    let items = array
        .as_list_opt::<i32>()
        .map_or(array, |list| list.values());
    let of_geometries = (items.as_binary_view_opt()).map(|items| items.total_buffer_bytes_used());
    let of_texts = (items.as_string_view_opt()).map(|items| items.total_buffer_bytes_used());
    of_geometries.or(of_texts).unwrap_or(0)
}
