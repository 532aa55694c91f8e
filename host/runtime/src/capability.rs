//! A capability: one kind of authority that the host can lend to a guest.

use std::any::Any;
use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use toolcell_lease::LeaseTables;
use toolcell_policy::keys::Key;
use wasmtime::component::Linker;
use wasmtime_wasi_http::WasiHttpHooks;

use crate::attempt::Attempt;
use crate::instance::Instance;

/// All that makes up a capability. The process has one value of the type, which its calls share.
pub trait Capability: Send + Sync + Sized + 'static {
    /// The registry keys that grant it. Each states the type of its value, its effects and its gate. The
    /// registry's parser knows no other keys than those of the listed capabilities and its own.
    const KEYS: &'static [&'static Key];

    /// One call's way in. Everything that the capability does for a guest starts from this, and has
    /// policy judge the request first.
    type Gate<'a>;

    /// Does no work yet, because most servers never use most capabilities.
    fn new(setup: &Setup<'_>) -> Self;

    /// The gate for one call.
    fn gate<'a>(&'a self, attempt: &'a Attempt) -> Self::Gate<'a>;

    /// Adds the host side of its WIT interfaces.
    fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()>;

    /// How a call's `wasi:http` requests are sent, if this capability is the one that sends them.
    fn wasi_http(_attempt: &Arc<Attempt>) -> Option<Box<dyn WasiHttpHooks>> {
        None
    }

    /// Waits for what it has started to end, once the last call has.
    fn shut_down(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// What a capability is made from.
pub struct Setup<'a> {
    /// Where the user's settings are, such as connection profiles.
    pub config_directory: &'a Path,
    /// Where what users have stored is, such as databases.
    pub state_directory: &'a Path,
    /// The place for whatever it keeps between calls.
    pub leases: &'a LeaseTables,
}

type State = dyn Any + Send + Sync;

/// A [`Capability`] without its type, so that several fit in one list.
#[derive(Clone, Copy)]
pub struct Unit {
    /// See [`Capability::KEYS`].
    pub keys: &'static [&'static Key],
    pub(crate) new: fn(&Setup<'_>) -> Arc<State>,
    pub(crate) link: fn(&mut Linker<Instance>) -> wasmtime::Result<()>,
    pub(crate) wasi_http: fn(&Arc<Attempt>) -> Option<Box<dyn WasiHttpHooks>>,
    pub(crate) shut_down: fn(Arc<State>) -> BoxFuture<'static, ()>,
}

impl Unit {
    /// The unit of one capability.
    pub const fn of<C: Capability>() -> Self {
        Self {
            keys: C::KEYS,
            new: |setup| Arc::new(C::new(setup)),
            link: C::link,
            wasi_http: C::wasi_http,
            shut_down: |state| {
                Box::pin(async move {
                    if let Ok(capability) = state.downcast::<C>() {
                        capability.shut_down().await;
                    }
                })
            },
        }
    }
}

impl Attempt {
    /// The process's one value of a capability.
    pub fn capability<C: Capability>(&self) -> &C {
        let mut all = self.shared.capabilities.iter();
        all.find_map(|state| state.downcast_ref())
            .expect("a capability that is linked has been made")
    }

    /// This call's way into a capability.
    pub fn gate<C: Capability>(&self) -> C::Gate<'_> {
        self.capability::<C>().gate(self)
    }
}
