use tokio::task::JoinSet;

/// Starts `work` now, so that a download goes on while its reader waits for something else.
/// Dropping the result ends it.
pub fn ahead<T: Send + 'static>(
    work: impl Future<Output = T> + Send + 'static,
) -> impl Future<Output = T> + Send + 'static {
    let mut task = JoinSet::new();
    task.spawn(work);
    async move {
        match task.join_next().await {
            Some(Ok(output)) => output,
            // The runtime is shutting down.
            _ => std::future::pending().await,
        }
    }
}
