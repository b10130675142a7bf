"""Requests for tests that make many thousands: far lighter than `requests`, and not checked against the OpenAPI."""
import http.client
import json


class Caller:
    """One connection to a gateway that serves plain HTTP."""

    def __init__(self, fleet, authorization=None):
        self.http = http.client.HTTPConnection("127.0.0.1", fleet.port, timeout=60)
        self.headers = {"Content-Type": "application/json", "Authorization": f"Bearer {fleet.token}"}
        self.headers.update(authorization or {})

    def begin(self, method, path, body=None, headers=None):
        self.http.request(method, path, body and json.dumps(body).encode(), {**self.headers, **(headers or {})})

    def finish(self):
        reply = self.http.getresponse()
        return reply.status, json.loads(reply.read() or "null")

    def send(self, *request):
        self.begin(*request)
        return self.finish()

    def ok(self, *request):
        status, body = self.send(*request)
        assert status < 300, (request, body)
        return body
