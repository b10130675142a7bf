"""OpenID Connect issuers on loopback."""
import http.server
import json
import pathlib
import sqlite3
import subprocess
import threading
import time

import jwt
import requests
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from . import eventually, free_port

# Debian's package makes its own database from this.
SCHEMA = pathlib.Path("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3")
CLIENT, PASSWORD = "muster", "password"


def key_pair():
    key, pem = rsa.generate_private_key(65537, 2048), serialization.Encoding.PEM
    return {
        "key": key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode(),
        "cert": key.public_key().public_bytes(pem, serialization.PublicFormat.SubjectPublicKeyInfo).decode(),
    }


class Issuer:
    """A real one, Debian's Glewlwyd. The tests play its sign-in page, through its API."""

    def __init__(self, folder, redirect, token_life):
        port, modules = free_port(), "/usr/lib/glewlwyd"
        self.api = f"http://127.0.0.1:{port}/api"
        self.url = self.api + "/oidc"
        with sqlite3.connect(folder / "issuer.db") as database:
            database.executescript(SCHEMA.read_text())
        (folder / "issuer.conf").write_text(
            f"""port={port} bind_address="127.0.0.1" external_url="http://127.0.0.1:{port}" api_prefix="api"
            login_url="login.html" cookie_secure=0 admin_scope="g_admin" profile_scope="g_profile"
            log_mode="file" log_level="DEBUG" log_file="{folder}/issuer.log" hash_algorithm="SHA512"
            user_module_path="{modules}/user" client_module_path="{modules}/client"
            user_auth_scheme_module_path="{modules}/scheme" plugin_module_path="{modules}/plugin"
            database={{type="sqlite3" path="{folder}/issuer.db"}}"""
        )
        self.process = subprocess.Popen(["glewlwyd", "--config-file", folder / "issuer.conf"])
        self.admin = eventually(lambda: self.session("admin"))
        self.configure(redirect, token_life)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def session(self, user):
        session = requests.Session()
        session.trust_env = False
        try:
            session.post(self.api + "/auth", json={"username": user, "password": PASSWORD}).raise_for_status()
        except requests.ConnectionError:
            return None
        return session

    def add(self, path, body):
        reply = self.admin.post(self.api + path, json=body)
        assert reply.ok, reply.text

    def configure(self, redirect, token_life):
        parameters = {
            **key_pair(),
            **dict.fromkeys(["auth-type-code-enabled", "auth-type-refresh-enabled", "auth-type-device-enabled"], True),
            **dict.fromkeys(["pkce-allowed", "pkce-required", "allow-non-oidc", "refresh-token-rolling"], True),
            "iss": self.url,
            "jwt-type": "rsa",
            "jwt-key-size": "256",
            "jwks-show": True,
            "subject-type": "public",
            "access-token-duration": token_life,
            "refresh-token-duration": 3600,
            "refresh-token-one-use": "always",
            "code-duration": 600,
            "device-authorization-expiration": 600,
            "device-authorization-interval": 1,
            "additional-parameters": [
                {"user-parameter": "name", "token-parameter": "group"},
                {"user-parameter": "username", "token-parameter": "user"},
            ],
        }
        self.add("/mod/plugin", {"module": "oidc", "name": "oidc", "parameters": parameters})
        kinds = ["code", "refresh_token", "device_authorization"]
        client = {"client_id": CLIENT, "redirect_uri": [redirect], "authorization_type": kinds, "enabled": True}
        self.add("/client", client)

    def add_user(self, name, group):
        """Its full name stands for its group, since that is a field which tokens can have."""
        self.add("/user", {"username": name, "name": group, "password": PASSWORD, "scope": ["openid"], "enabled": True})

    def consent(self, user, url):
        """Signs in, agrees to what `url` asks, and returns where the browser is sent then."""
        session = self.session(user)
        session.put(f"{self.api}/auth/grant/{CLIENT}", json={"scope": "openid"}).raise_for_status()
        return session.get(url + "&g_continue", allow_redirects=False).headers["Location"]


class StubIssuer(http.server.ThreadingHTTPServer):
    """Publishes a key, and signs whatever claims a test asks for."""

    def __init__(self):
        issuer = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self):
                documents = {
                    "/.well-known/openid-configuration": {"issuer": issuer.url, "jwks_uri": issuer.url + "/keys"},
                    "/keys": {"keys": issuer.published},
                }
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(documents[self.path]).encode())

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.rotate("first", rsa.generate_private_key(65537, 2048), "RS256")
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def rotate(self, name, key, algorithm):
        self.name, self.key, self.algorithm = name, key, algorithm
        public = jwt.algorithms.get_default_algorithms()[algorithm].to_jwk(key.public_key())
        self.published = [{**json.loads(public), "kid": name}]

    def token(self, key=None, algorithm=None, **claims):
        claims = {
            "iss": self.url,
            "aud": "muster",
            "sub": "someone",
            "exp": time.time() + 600,
            "groups": ["team"],
            **claims,
        }
        signed = jwt.encode(
            claims, self.key if key is None else key or None, algorithm or self.algorithm, {"kid": self.name}
        )
        return {"Authorization": f"Bearer {signed}"}
