//! WASI 0.2 for custom components: clocks, random, a captured stdout and the mounts. They get no
//! environment, arguments or sockets.

mod mounts;

use std::any::Any;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime::component::Linker;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{
    RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks, WasiHttpView,
};

use crate::attempt::Attempt;
use crate::capability::Unit;
use crate::failure::Failure;
use crate::instance::Instance;
use crate::monitor::Monitor;
use crate::types::Error;

/// An instance's WASI state.
pub(crate) struct Wasi {
    context: WasiCtx,
    http: WasiHttpCtx,
    hooks: Box<dyn WasiHttpHooks>,
    directories: mounts::Directories,
}

pub(crate) fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    mounts::link(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)
}

fn builder() -> WasiCtxBuilder {
    let mut builder = WasiCtxBuilder::new();
    builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(1 << 20);
    builder
}

impl Wasi {
    pub fn for_call(call: &Arc<Attempt>, units: &[Unit]) -> Result<Box<dyn Any + Send>, Failure> {
        let rules = &call.invocation.rules;
        let output = Captured(call.invocation.monitor.clone());
        let (mut builder, mut directories) = (builder(), mounts::Directories::default());
        builder.stdout(output.clone()).stderr(output);
        for mount in rules.mounts().map_err(|refusal| call.refuse(&refusal))? {
            let shown = call.files.show(&mount);
            let cannot = |fault: String| {
                Failure::from(Error::Other(format!("cannot mount {shown} (fs.mount): {fault}")))
            };
            if toolcell_fs::real_path(&mount) != mount {
                return Err(cannot("a link in the workspace leads it elsewhere".to_owned()));
            }
            // Both spellings that other tools take work: the absolute path, and the one from the workspace.
            let mut names = vec![mount.to_string_lossy().into_owned(), shown.clone()];
            names.dedup();
            for name in names {
                directories.mounts.insert(name.clone(), mount.clone());
                builder
                    .preopened_dir(&mount, name, FsPerms::ReadOnly)
                    .map_err(|error| cannot(error.to_string()))?;
            }
            call.monitor().read(&shown);
        }
        let hooks = units.iter().find_map(|unit| (unit.wasi_http)(call));
        let (context, hooks) = (builder.build(), hooks.unwrap_or_else(|| Box::new(NoHttp)));
        Ok(Box::new(Self { context, http: WasiHttpCtx::new(), hooks, directories }))
    }

    /// The state that an instance keeps. One that describes itself has none yet, and gets a bare one.
    fn within(kept: &mut Option<Box<dyn Any + Send>>) -> &mut Self {
        let kept = kept.get_or_insert_with(|| Box::new(Self::bare()));
        kept.downcast_mut().expect("only this module makes an instance's WASI state")
    }

    fn bare() -> Self {
        Self {
            context: builder().build(),
            http: WasiHttpCtx::new(),
            hooks: Box::new(NoHttp),
            directories: mounts::Directories::default(),
        }
    }
}

impl WasiView for Instance {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut Wasi::within(&mut self.wasi).context, table: &mut self.table }
    }
}

impl WasiHttpView for Instance {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let Wasi { http, hooks, .. } = Wasi::within(&mut self.wasi);
        WasiHttpCtxView { ctx: http, hooks: &mut **hooks, table: &mut self.table }
    }
}

/// Refuses every request.
struct NoHttp;

type Completion = Box<dyn Future<Output = Result<(), wasmtime_wasi_http::Error>> + Send>;
type Response = Result<(http::Response<WasiBody>, Completion), wasmtime_wasi_http::Error>;

impl WasiHttpHooks for NoHttp {
    fn send_request(
        &mut self,
        _: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Response> + Send> {
        Box::new(async { Err(wasmtime_wasi_http::Error::HttpRequestDenied) })
    }
}

/// Standard output and error, which become the call's output so far.
#[derive(Clone)]
struct Captured(Arc<Monitor>);

impl IsTerminal for Captured {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Captured {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Captured {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.0.emit(&String::from_utf8_lossy(&bytes));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Captured {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Captured {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.emit(&String::from_utf8_lossy(bytes));
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
