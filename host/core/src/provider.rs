//! Where tools come from. Dispatch knows a tool only through its [`Provider`].

use std::sync::Arc;

use futures::future::BoxFuture;
use toolcell_runtime::{Failure, Invocation, LoadError, Origin, Outcome, Plugin, Runtime};

/// A source of tools. By the time that it is asked to run one, the call has been coerced, granted,
/// approved and bounded; afterwards its answer is cut and recorded. So a provider only runs.
pub trait Provider: Send + Sync {
    /// Its name and revision.
    fn origin(&self) -> &Arc<Origin>;

    /// Runs one call to its end, under the call's rules and limits. It must end soon after the call's
    /// monitor is stopped.
    fn run(&self, call: Invocation) -> BoxFuture<'_, Result<Outcome, Failure>>;

    /// Whether a call could start without slow preparations, such as compiling.
    fn is_prepared(&self) -> bool;

    /// Makes those preparations.
    fn prepare(&self) -> BoxFuture<'_, Result<(), LoadError>>;

    /// Frees what it holds for the next call, because none is expected soon.
    fn rest(&self);

    /// See [`Origin::name`].
    fn name(&self) -> &str {
        &self.origin().name
    }

    /// See [`Origin::digest`].
    fn digest(&self) -> &str {
        &self.origin().digest
    }

    /// See [`Origin::is_custom`].
    fn is_custom(&self) -> bool {
        self.origin().is_custom
    }
}

/// The tools of a WebAssembly component.
pub(crate) struct Component {
    pub runtime: Arc<Runtime>,
    pub plugin: Arc<Plugin>,
}

impl Provider for Component {
    fn origin(&self) -> &Arc<Origin> {
        &self.plugin.origin
    }

    fn run(&self, call: Invocation) -> BoxFuture<'_, Result<Outcome, Failure>> {
        Box::pin(self.runtime.execute(&self.plugin, call))
    }

    fn is_prepared(&self) -> bool {
        self.runtime.is_compiled(&self.plugin)
    }

    fn prepare(&self) -> BoxFuture<'_, Result<(), LoadError>> {
        Box::pin(self.runtime.warm(&self.plugin))
    }

    fn rest(&self) {
        self.plugin.unload();
    }
}

#[cfg(test)]
mod tests;
