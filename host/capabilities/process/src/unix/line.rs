//! The socket between the server and a supervisor.
//!
//! The server sends three bytes, each with a descriptor if there is one: the program's standard input,
//! its console, and the line to its broker. Then it sends the plan as a line of JSON.
//! The supervisor answers with a line for each [`Report`]. Closing the socket is the
//! order to end everything.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::io::FdFlags;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize};

use crate::Exit;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Report {
    /// The program's process id.
    Started(u32),
    /// Why the program did not start.
    Failed(String),
    Exited(Exit),
    /// The programs are being killed for this.
    Exceeded(Excess),
}

/// A limit that a tree of processes has passed, with its value.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Excess {
    MemoryMb(u64),
    Count(u64),
}

pub(crate) fn send_descriptor(
    socket: impl AsFd,
    descriptor: Option<BorrowedFd<'_>>,
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extras = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        extras.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut extras, SendFlags::empty())?;
    Ok(())
}

pub(crate) fn receive_descriptor(socket: impl AsFd) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    rustix::net::recvmsg(
        socket,
        &mut [IoSliceMut::new(&mut [0])],
        &mut extras,
        RecvFlags::empty(),
    )?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = extras.drain().next() else {
        return Ok(None);
    };
    let descriptor = descriptors.next();
    if let Some(descriptor) = &descriptor {
        rustix::io::fcntl_setfd(descriptor, FdFlags::CLOEXEC)?;
    }
    Ok(descriptor)
}
