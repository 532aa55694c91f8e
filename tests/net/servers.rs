//! Small servers on loopback: raw, HTTP, TLS and proxies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::harness::{Sandbox, succeed};

/// A server, with a note of each connection or request that it has had.
pub struct Server {
    pub port: u16,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Runs `serve` for each connection. It gets a way to note what it saw.
    pub fn raw(
        serve: impl Fn(TcpStream, &dyn Fn(String)) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let (serve, seen) = (Arc::new(serve), server.seen.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (serve, seen) = (serve.clone(), seen.clone());
                thread::spawn(move || serve(stream, &|note| seen.lock().unwrap().push(note)));
            }
        });
        server
    }

    /// Accepts, and says nothing until the peer hangs up.
    pub fn silent() -> Self {
        Self::raw(|mut stream, _| io::copy(&mut stream, &mut io::sink()).map(drop))
    }

    /// `answer` gets the path, the whole request and the stream to write to.
    pub fn http(
        answer: impl Fn(&str, &str, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self::raw(move |mut stream, note| {
            let mut request = read_head(&mut stream)?;
            let length = request
                .to_lowercase()
                .split_once("content-length: ")
                .map(|(_, rest)| rest.lines().next().unwrap().parse());
            (&stream).take(length.unwrap_or(Ok(0)).unwrap()).read_to_string(&mut request)?;
            note(request.clone());
            answer(request.split(' ').nth(1).unwrap(), &request, &mut stream)
        })
    }

    /// Answers every request with that request.
    pub fn echo() -> Self {
        Self::http(|_, request, stream| {
            respond(stream, "200 OK\r\nContent-Type: text/plain", request)
        })
    }

    /// A proxy that speaks HTTP and SOCKS5, reaches only this machine, and notes the login and the target.
    pub fn proxy() -> Self {
        Self::raw(|mut client, note| {
            let mut first = [0];
            client.peek(&mut first)?;
            let mut forwarded = String::new();
            let (login, target, reply) = if first == [5] {
                let count = bytes(&mut client, 2)?[1];
                bytes(&mut client, count.into())?;
                client.write_all(&[5, 2])?;
                let length = bytes(&mut client, 2)?[1];
                let user = bytes(&mut client, length.into())?;
                let length = bytes(&mut client, 1)?[0];
                let login = [user, b":".to_vec(), bytes(&mut client, length.into())?].concat();
                client.write_all(&[1, 0])?;
                let host = match bytes(&mut client, 5)?[..] {
                    [5, 1, 0, 1, a] => {
                        let rest = bytes(&mut client, 3)?;
                        format!("{a}.{}.{}.{}", rest[0], rest[1], rest[2])
                    }
                    [5, 1, 0, 3, length] => {
                        String::from_utf8(bytes(&mut client, length.into())?).unwrap()
                    }
                    _ => panic!("not a CONNECT to a name or an IPv4 address"),
                };
                let port = bytes(&mut client, 2)?;
                let target = format!("{host}:{}", u16::from_be_bytes([port[0], port[1]]));
                (String::from_utf8(login).unwrap(), target, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0][..])
            } else {
                let head = read_head(&mut client)?;
                let login = head.split_once("Basic ").and_then(|(_, rest)| rest.lines().next());
                let (login, target) =
                    (login.unwrap_or("").to_owned(), head.split(' ').nth(1).unwrap());
                match target.strip_prefix("http://").and_then(|rest| rest.split_once('/')) {
                    Some((authority, _)) => {
                        forwarded = head.replacen(&format!("http://{authority}"), "", 1);
                        (login, authority.to_owned(), &[][..])
                    }
                    None => (login, target.to_owned(), &b"HTTP/1.1 200 OK\r\n\r\n"[..]),
                }
            };
            note(format!("{login} {target}"));
            let target = target.replace("localhost:", "127.0.0.1:");
            assert!(target.starts_with("127.0.0.1:"));
            let mut server = TcpStream::connect(target)?;
            client.write_all(reply)?;
            server.write_all(forwarded.as_bytes())?;
            let (mut from, mut to) = (client.try_clone()?, server.try_clone()?);
            thread::spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write)));
            io::copy(&mut server, &mut client).and(client.shutdown(Shutdown::Write))
        })
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }
}

fn bytes(stream: &mut TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut data = vec![0; count];
    stream.read_exact(&mut data).map(|()| data)
}

fn read_head(stream: &mut TcpStream) -> io::Result<String> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(bytes(stream, 1)?);
    }
    Ok(String::from_utf8_lossy(&head).into_owned())
}

/// `head` is the status and any headers.
pub fn respond(stream: &mut TcpStream, head: &str, body: impl AsRef<[u8]>) -> io::Result<()> {
    write!(stream, "HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.as_ref().len())?;
    stream.write_all(body.as_ref())
}

/// A port that refuses connections for as long as the returned socket lives: it is a client's own end.
pub fn closed_port() -> (u16, TcpStream) {
    let stream = TcpStream::connect(("127.0.0.1", Server::silent().port)).unwrap();
    (stream.local_addr().unwrap().port(), stream)
}

/// A child that is killed when the test ends.
pub struct Daemon(pub Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// OpenSSL's web server, with a certificate for `localhost` from the authority in `ca.pem`.
pub fn tls(sandbox: &Sandbox) -> (u16, Daemon) {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30";
    let steps = [
        "-subj /CN=Other -keyout other.key -out other.pem",
        "-subj /CN=Authority -keyout ca.key -out ca.pem",
        "-subj /CN=localhost -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost",
    ];
    for step in steps {
        succeed(sandbox.program("openssl").args(request.split(' ')).args(step.split(' ')));
    }
    let mut command = sandbox.program("openssl");
    command.args("s_server -accept 127.0.0.1:0 -cert server.pem -key server.key -WWW".split(' '));
    let mut daemon = Daemon(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let mut lines = BufReader::new(daemon.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let port = lines.find_map(|line| line.strip_prefix("ACCEPT 127.0.0.1:")?.parse().ok());
    (port.expect("openssl listens"), daemon)
}

impl Sandbox {
    /// Lets the web tools reach these servers and nothing else. `lines` go in each tool's table.
    pub fn allow_http(&self, servers: &[&Server], lines: &str) -> &Self {
        let origins: Vec<_> = servers.iter().map(|server| server.url("")).collect();
        let table = |tool| format!("[tools.{tool}]\nnet.http = {origins:?}\n{lines}\n");
        self.registry(&["webfetch", "httpreq", "download"].map(table).concat())
    }
}
