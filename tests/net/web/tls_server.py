"""An HTTPS server on loopback that prints its port, and never sends TLS's closing message.

Its arguments are a certificate and its key. Most answers say which connection they came by.
"""

import itertools
import socket
import ssl
import sys
import threading

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(sys.argv[1], sys.argv[2])
LAST_ANSWERS = {
    b"/unframed": b"\r\nall of it",
    b"/short": b"Content-Length: 100\r\n\r\nonly this",
    b"/chunks": b"Transfer-Encoding: chunked\r\n\r\n4\r\nonly\r\n",
}


def serve(plain: socket.socket, number: int) -> None:
    try:
        with context.wrap_socket(plain, server_side=True) as stream, stream.makefile("rb") as lines:
            for count, request in enumerate(lines):
                while lines.readline().strip():
                    pass
                path = request.split()[1]
                if path in LAST_ANSWERS:
                    stream.sendall(b"HTTP/1.1 200 OK\r\n" + LAST_ANSWERS[path])
                    return
                if path == b"/only-first" and count > 0:
                    return
                body = b"connection %d" % number
                stream.sendall(
                    b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
                )
    except OSError:
        pass


with socket.create_server(("127.0.0.1", 0)) as listener:
    print(listener.getsockname()[1], flush=True)
    for number in itertools.count(1):
        threading.Thread(target=serve, args=(listener.accept()[0], number), daemon=True).start()
