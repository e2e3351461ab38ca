//! The flags that size the budgets.

use clap::Args;

use crate::budget::Limits;
use crate::spec::{Duration, Size};

#[derive(Args, Clone)]
pub(super) struct RunLimits {
    /// The most memory that one run's values and results may take
    #[arg(
        long,
        global = true,
        env = "CANARYD_MAX_RUN_MEMORY",
        default_value = "256Mi",
        value_name = "SIZE"
    )]
    max_run_memory: Size,
    /// The most work that one run's templates may do. It is counted, and the time is approximate
    #[arg(
        long,
        global = true,
        env = "CANARYD_MAX_RUN_WORK",
        default_value = "30s",
        value_name = "DURATION"
    )]
    max_run_work: Duration,
}

#[derive(Args)]
pub(super) struct NamespaceLimits {
    /// The most memory that all the runs of one untrusted namespace may take
    #[arg(
        long,
        env = "CANARYD_MAX_NAMESPACE_MEMORY",
        default_value = "128Mi",
        value_name = "SIZE"
    )]
    max_namespace_memory: Size,
    /// The most work that all the runs of one untrusted namespace may do in a minute
    #[arg(
        long,
        env = "CANARYD_MAX_NAMESPACE_WORK",
        default_value = "15s",
        value_name = "DURATION"
    )]
    max_namespace_work: Duration,
}

impl RunLimits {
    pub(super) fn limits(&self) -> Limits {
        Limits {
            memory: self.max_run_memory,
            work: self.max_run_work,
        }
    }
}

impl NamespaceLimits {
    pub(super) fn limits(&self) -> Limits {
        Limits {
            memory: self.max_namespace_memory,
            work: self.max_namespace_work,
        }
    }
}
