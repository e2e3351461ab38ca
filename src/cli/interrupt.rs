//! Lets a command that runs Canaries once finish their `always` steps when a signal ends it.

use std::io;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::{Error, process, stderr};
use crate::engine::Environment;

/// Resolves to the number of the signal that ends the command.
pub(super) struct Interrupt(BoxFuture<'static, u8>);

impl Interrupt {
    /// With nothing to clean up, no signal is caught, so each ends the process at once.
    pub(super) fn new(cleans_up: bool) -> io::Result<Interrupt> {
        if !cleans_up {
            return Ok(Interrupt(std::future::pending().boxed()));
        }
        let (ending, hangup) = (process::ending_signal()?, process::hangup_signal()?);
        let first = async move {
            tokio::select! {
                number = ending => number,
                number = hangup => number,
            }
        };
        Ok(Interrupt(first.boxed()))
    }

    /// Awaits `work`. A signal cancels it, and the error is returned once its runs have cleaned up.
    pub(super) async fn run(
        &mut self,
        environment: &Environment,
        work: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let number = tokio::select! {
            () = work => return Ok(()),
            number = &mut self.0 => number,
        };
        // SIGHUP does not count as a second signal, because a terminal that closes can send two.
        let second = process::ending_signal()?;
        stderr::print("cleaning up: a second signal ends this, and may leave things behind");
        tokio::select! {
            () = environment.cleanups.finish() => {}
            _ = second => {}
        }
        Err(Error::Interrupted(number))
    }

    pub(super) async fn sleep(&mut self, duration: Duration) -> Result<(), Error> {
        match tokio::time::timeout(duration, &mut self.0).await {
            Ok(number) => Err(Error::Interrupted(number)),
            Err(_) => Ok(()),
        }
    }
}
