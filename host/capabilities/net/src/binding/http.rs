//! `toolcell:plugin/http`.

use crate::http::{Request, Response, header_text};
use toolcell_runtime::{Answer, Instance};
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::toolcell::plugin::http;
use super::{Held, Holder, hold};

toolcell_runtime::bindings!("../../../wit", "import toolcell:plugin/http@1.0.0;",
    { default: async | trappable },
    { "toolcell:plugin/http.response": HeldResponse }
);

pub type HeldResponse = Held<Response>;

pub(super) fn link(linker: &mut Linker<Instance>) -> Result<()> {
    http::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
}

impl http::Host for Instance {
    async fn send(&mut self, request: http::Request) -> Answer<Resource<HeldResponse>> {
        let http::Request { method, url, headers, body, follow_redirects } = request;
        let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
        let (call, request) =
            (self.call()?.clone(), Request::new(&method, &url, headers, body.into()));
        let response =
            hold(&call, |gate| async move { request?.send(&gate, follow_redirects).await }).await;
        Ok(response.and_then(|response| self.lend(response)))
    }
}

impl http::HostResponse for Instance {
    async fn status(&mut self, response: Resource<HeldResponse>) -> Result<u16> {
        Ok(self.held(&response)?.status.as_u16())
    }

    async fn url(&mut self, response: Resource<HeldResponse>) -> Result<String> {
        Ok(self.held(&response)?.url.clone())
    }

    async fn headers(&mut self, response: Resource<HeldResponse>) -> Result<Vec<(String, String)>> {
        let headers = self.held(&response)?.headers.iter();
        Ok(headers.map(|(name, value)| (name.to_string(), header_text(value))).collect())
    }

    async fn decode(&mut self, response: Resource<HeldResponse>) -> Result<()> {
        self.held(&response)?.decode();
        Ok(())
    }

    async fn read(&mut self, response: Resource<HeldResponse>) -> Answer<Vec<u8>> {
        let piece = self.held(&response)?.read().await;
        self.answer(piece)
    }

    async fn drop(&mut self, response: Resource<HeldResponse>) -> Result<()> {
        Ok(self.table.delete(response).map(drop)?)
    }
}
