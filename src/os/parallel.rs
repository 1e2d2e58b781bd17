//! Spreading work over the cores.

use std::sync::mpsc;

const MOST_THREADS: usize = 8;

fn threads() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// Cuts `items` into a share for each core. A few are not worth a second process.
pub fn split<T>(items: &[T]) -> Vec<&[T]> {
    items.chunks(items.len().div_ceil(threads()).max(4)).collect()
}

/// Maps `items` through `work` and hands the results to `consume` in order, holding few at once.
/// Each thread takes `batch` items at a time, and has a state of its own from `prepare`.
pub fn in_parallel<T: Sync, S: Send, R: Send, E>(
    items: &[T],
    batch: usize,
    prepare: impl Fn() -> S,
    work: impl Fn(&mut S, &T) -> R + Sync,
    mut consume: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let batches = items.len().div_ceil(batch);
    if batches < 2 {
        let mut state = prepare();
        return items.iter().try_for_each(|item| consume(work(&mut state, item)));
    }
    let threads = threads().min(batches);
    std::thread::scope(|scope| {
        let start = |first| {
            let (sender, results) = mpsc::sync_channel::<Vec<R>>(4);
            let (mut state, work) = (prepare(), &work);
            scope.spawn(move || {
                let mut mine = items.chunks(batch).skip(first).step_by(threads);
                mine.try_for_each(|batch| {
                    sender
                        .send(batch.iter().map(|item| work(&mut state, item)).collect())
                        .map_err(drop)
                })
            });
            results
        };
        let results: Vec<_> = (0..threads).map(start).collect();
        let batches = results.iter().cycle().take(batches).map_while(|results| results.recv().ok());
        batches.flatten().try_for_each(&mut consume)
    })
}

/// As [`in_parallel`], collecting the results.
pub fn map_in_parallel<T: Sync, S: Send, R: Send>(
    items: &[T],
    batch: usize,
    prepare: impl Fn() -> S,
    work: impl Fn(&mut S, &T) -> R + Sync,
) -> Vec<R> {
    let mut results = Vec::with_capacity(items.len());
    let Ok(()) = in_parallel(items, batch, prepare, work, |result| {
        results.push(result);
        Ok::<_, std::convert::Infallible>(())
    });
    results
}

/// Maps `items` through `work` on a second thread, while this one goes on producing them.
pub fn map_alongside<T: Send, R: Send>(
    mut items: impl Iterator<Item = T>,
    batch: usize,
    work: impl FnMut(T) -> R + Send,
) -> Vec<R> {
    std::thread::scope(|scope| {
        let (sender, batches) = mpsc::channel::<Vec<T>>();
        let worker = scope.spawn(|| batches.into_iter().flatten().map(work).collect());
        let next =
            || Some(Vec::from_iter(items.by_ref().take(batch))).filter(|next| !next.is_empty());
        let _ = std::iter::from_fn(next).try_for_each(move |next| sender.send(next));
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
