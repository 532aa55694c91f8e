//! Gathers the answers to a batch's requests, which go out together as one array.

use std::collections::HashMap;

use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage};
use serde_json::{Value, json};

use crate::message::{self, INVALID_REQUEST, Parsed};

#[derive(Default)]
pub(super) struct Batches {
    /// The batch of each request that has no answer yet.
    waiting: HashMap<RequestId, u64>,
    open: HashMap<u64, Batch>,
    opened: u64,
}

#[derive(Default)]
struct Batch {
    unanswered: usize,
    answers: Vec<Value>,
}

/// What becomes of a message from the server.
pub(super) enum Routed {
    /// It belongs to no batch.
    Alone,
    /// It is part of a batch. If it was the last part, these are all of them.
    Gathered(Option<Vec<Value>>),
}

impl Batches {
    /// Gives the members that are to be served, and the batch's answers if it needs no more.
    pub fn open(
        &mut self,
        members: Vec<Parsed>,
    ) -> (Vec<ClientJsonRpcMessage>, Option<Vec<Value>>) {
        self.opened += 1;
        let (mut batch, mut messages) = (Batch::default(), Vec::new());
        for member in members {
            match member {
                Ok(ClientJsonRpcMessage::Request(request))
                    if self.waiting.contains_key(&request.id) =>
                {
                    let fault = "a request with that `id` is still open";
                    batch.answers.push(message::error(json!(request.id), INVALID_REQUEST, fault));
                }
                Ok(message) => {
                    if let ClientJsonRpcMessage::Request(request) = &message {
                        self.waiting.insert(request.id.clone(), self.opened);
                        batch.unanswered += 1;
                    }
                    messages.push(message);
                }
                Err(error) => batch.answers.push(error),
            }
        }
        self.open.insert(self.opened, batch);
        (messages, self.take_if_whole(self.opened))
    }

    pub fn route(&mut self, message: &ServerJsonRpcMessage) -> Routed {
        let id = match message {
            ServerJsonRpcMessage::Response(response) => Some(&response.id),
            ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
            _ => None,
        };
        match id.and_then(|id| self.waiting.remove(id)) {
            Some(number) => Routed::Gathered(self.settle(number, Some(json!(message)))),
            None => Routed::Alone,
        }
    }

    /// A request that is cancelled gets no answer, so its batch stops waiting for one.
    pub fn note_cancellation(&mut self, message: &ClientJsonRpcMessage) -> Option<Vec<Value>> {
        let ClientJsonRpcMessage::Notification(sent) = message else { return None };
        let ClientNotification::CancelledNotification(cancelled) = &sent.notification else {
            return None;
        };
        let number = self.waiting.remove(cancelled.params.request_id.as_ref()?)?;
        self.settle(number, None)
    }

    /// The answers that each unfinished batch has, for when the server ends.
    pub fn abandon(&mut self) -> Vec<Vec<Value>> {
        self.waiting.clear();
        let answers = self.open.drain().map(|(_, batch)| batch.answers);
        answers.filter(|answers| !answers.is_empty()).collect()
    }

    fn settle(&mut self, number: u64, answer: Option<Value>) -> Option<Vec<Value>> {
        let batch = self.open.get_mut(&number)?;
        batch.unanswered -= 1;
        batch.answers.extend(answer);
        self.take_if_whole(number)
    }

    /// JSON-RPC has no empty array: a batch without answers gets nothing.
    fn take_if_whole(&mut self, number: u64) -> Option<Vec<Value>> {
        self.open.get(&number).filter(|batch| batch.unanswered == 0)?;
        self.open.remove(&number).map(|batch| batch.answers).filter(|answers| !answers.is_empty())
    }
}
