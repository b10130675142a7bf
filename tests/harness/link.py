"""What lies between Muster and an API server, on loopback."""
import http.server
import selectors
import socket
import threading


class Link(threading.Thread):
    """A TCP relay. Cut, it closes every connection; stalled, it holds their bytes and passes them on later."""

    def __init__(self, lab):
        super().__init__(daemon=True)
        self.target = ("127.0.0.1", int(lab.server.rsplit(":", 1)[1]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://127.0.0.1:{self.listener.getsockname()[1]}"
        self.up, self.stalled, self.running, self.connections = True, False, True, 0
        self.selector, self.peers = selectors.DefaultSelector(), {}
        self.start()

    def accept(self):
        near = self.listener.accept()[0]
        try:
            far = socket.create_connection(self.target) if self.up else None
        except OSError:
            far = None
        if not far:
            return near.close()
        self.peers.update({near: far, far: near})
        self.connections += 1
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.selector.register(end, selectors.EVENT_READ)

    def forward(self, end):
        """Returns whether it is still open."""
        try:
            data = end.recv(65536)
            self.peers[end].sendall(data)
            return bool(data)
        except OSError:
            return False

    def run(self):
        self.selector.register(self.listener, selectors.EVENT_READ)
        while self.running:
            dead, ready = set(), self.selector.select(0.02)
            if self.stalled:
                threading.Event().wait(0.02)
                continue
            for key, _ in ready:
                if key.fileobj is self.listener:
                    self.accept()
                elif not self.up or not self.forward(key.fileobj):
                    dead |= {key.fileobj, self.peers[key.fileobj]}
            for end in dead if self.up and self.running else list(self.peers):
                self.selector.unregister(end)
                end.close()
                del self.peers[end]


class Throttle(http.server.ThreadingHTTPServer):
    """Passes requests on as the lab's admin, but while it is `on` answers every write with 429.

    `refused` has the paths of those writes.
    `before` is called with the method, path and body of each request that is about to be passed on.
    """

    daemon_threads, request_queue_size = True, 256

    def __init__(self, lab):
        throttle = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def relay(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if throttle.on and self.command != "GET":
                    throttle.refused.append(self.path)
                    return self.wfile.write(b"HTTP/1.1 429 Busy\r\nConnection: close\r\nRetry-After: 1\r\n\r\n")
                throttle.before(self.command, self.path, body)
                headers = {name: self.headers.get(name) for name in ("Content-Type", "Accept")}
                with lab.http.request(
                    self.command, lab.server + self.path, data=body, headers=headers, stream=True
                ) as reply:
                    self.wfile.write(b"HTTP/1.1 %d Relayed\r\nConnection: close\r\n\r\n" % reply.status_code)
                    for chunk in reply.iter_content(None):
                        self.wfile.write(chunk)

            do_GET = do_PUT = do_POST = do_PATCH = do_DELETE = relay

        super().__init__(("127.0.0.1", 0), Handler)
        self.on, self.refused, self.url = False, [], f"http://127.0.0.1:{self.server_port}"
        self.before = lambda method, path, body: None
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, address):
        """A watch's client hangs up."""
