//! Remote names that are not UTF-8.
//!
//! To SFTP a name or a handle is bytes, but russh-sftp holds it as text and replaces what does not
//! decode. So the packets are rewritten on their way. As with local names, a byte that is not UTF-8 is
//! spelt as U+EF00 plus its value, and is understood again in that form.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream};
use toolcell_runtime::{parse_name, spell_name};

use crate::dial::Stream;
use crate::ssh::wire::Wire;

/// OpenSSH's packets are at most 256 KiB, and spelling a byte takes up to three.
pub(super) const MAX_PACKET_BYTES: u32 = 1 << 20;

// The kinds of packet, from draft-ietf-secsh-filexfer-02. Each request from OPEN to RENAME starts with
// a path or a handle.
const OPEN: u8 = 3;
const RENAME: u8 = 18;
const HANDLE: u8 = 102;
const NAME: u8 = 104;

fn unspell(text: &[u8]) -> Vec<u8> {
    parse_name(&String::from_utf8_lossy(text))
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// A path or a handle as it goes into the data of an extension, which is not rewritten.
pub(super) fn encoded(text: &str) -> Vec<u8> {
    framed(&parse_name(text))
}

/// Stands between russh-sftp and a channel, until either ends.
pub(super) fn translated(channel: impl Stream + 'static) -> DuplexStream {
    let (near, far) = tokio::io::duplex(MAX_PACKET_BYTES as usize);
    tokio::spawn(async move {
        let ((requests, to_client), (replies, to_server)) =
            (tokio::io::split(far), tokio::io::split(channel));
        // Either side's end or error ends the session, which its requests then report.
        tokio::select! {
            _ = relay(requests, to_server, request) => {}
            _ = relay(replies, to_client, reply) => {}
        }
    });
    near
}

/// `rewrite` gets a packet's kind and what follows its id. It gives none to leave the packet alone.
async fn relay(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    rewrite: fn(u8, Wire) -> Option<Vec<u8>>,
) -> io::Result<()> {
    let mut buffer = Vec::new();
    loop {
        let length = from.read_u32().await?;
        if !(5..=MAX_PACKET_BYTES).contains(&length) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let end = 4 + length as usize;
        if buffer.len() < end {
            buffer = vec![0; end];
        }
        let packet = &mut buffer[..end];
        packet[..4].copy_from_slice(&length.to_be_bytes());
        from.read_exact(&mut packet[4..]).await?;
        match rewrite(packet[4], Wire(&packet[9..])) {
            Some(body) => to.write_all(&framed(&[&packet[4..9], &body].concat())).await?,
            None => to.write_all(packet).await?,
        }
    }
}

fn request(kind: u8, mut body: Wire) -> Option<Vec<u8>> {
    let names = match kind {
        RENAME => vec![body.string()?, body.string()?],
        OPEN..RENAME => vec![body.string()?],
        _ => return None,
    };
    if names.iter().all(|name| name.is_ascii()) {
        return None;
    }
    let names: Vec<_> = names.iter().map(|name| framed(&unspell(name))).collect();
    Some([&names.concat(), body.0].concat())
}

fn reply(kind: u8, mut body: Wire) -> Option<Vec<u8>> {
    const EXTENDED: u32 = 1 << 31;
    /// The flag of each attribute, and its length.
    const ATTRIBUTES: [(u32, usize); 4] = [(1, 8), (2, 8), (4, 4), (8, 8)];
    if kind == HANDLE {
        return Some(framed(spell_name(body.string()?).as_bytes()));
    } else if kind != NAME {
        return None;
    }
    let count = body.count()?;
    let mut rewritten = count.to_be_bytes().to_vec();
    for _ in 0..count {
        let (name, long_name, flags) = (body.string()?, body.string()?, body.count()?);
        let present = ATTRIBUTES.iter().filter(|(flag, _)| flags & flag != 0);
        rewritten.extend([framed(spell_name(name).as_bytes()), framed(long_name)].concat());
        rewritten.extend((flags & !EXTENDED).to_be_bytes());
        rewritten.extend(body.take(present.map(|(_, length)| length).sum())?);
        // russh-sftp would take extended attributes for the next name, so they are dropped.
        if flags & EXTENDED != 0 {
            for _ in 0..body.count()? {
                body.string().and(body.string())?;
            }
        }
    }
    Some(rewritten)
}
