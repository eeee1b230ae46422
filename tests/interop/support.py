"""Starts the programs under test, and makes gRPC stubs for the .proto files here."""

import os
import queue
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
import unittest

import grpc
from google.protobuf import symbol_database

SERVER = "tests/interop/server"
GATEWAY = "apps/gateway/flit-gateway"
CLI = "apps/shell/flit-cli"
PROBE_PROTO = "tests/interop/probe.proto"
STANDARD_PROTO = "tests/interop/standard.proto"
PATIENCE = 120

SCRATCH = tempfile.mkdtemp(dir=os.environ.get("TEST_TMPDIR"))
subprocess.run(["protoc", "-Itests/interop", "--python_out", SCRATCH, "probe.proto", "standard.proto"], check=True)
sys.path.append(SCRATCH)
probe = __import__("probe_pb2")
standard = __import__("standard_pb2")


class Stub:
    """Has a callable for each method of a service, as gRPC's generated stubs do."""

    def __init__(self, channel, module, service):
        prototype = symbol_database.Default().GetPrototype
        service = module.DESCRIPTOR.services_by_name[service]
        for method in service.methods:
            kind = "_".join(
                "stream" if streams else "unary" for streams in (method.client_streaming, method.server_streaming)
            )
            setattr(
                self,
                method.name,
                getattr(channel, kind)(
                    f"/{service.full_name}/{method.name}",
                    request_serializer=prototype(method.input_type).SerializeToString,
                    response_deserializer=prototype(method.output_type).FromString,
                ),
            )


class Feed:
    """The requests of a stream, given one at a time."""

    def __init__(self, *requests):
        self._queue = queue.Queue()
        for request in requests:
            self.add(request)

    def add(self, request):
        self._queue.put(request)

    def close(self):
        self._queue.put(None)

    def __iter__(self):
        return self

    def __next__(self):
        request = self._queue.get()
        if request is None:
            raise StopIteration
        return request


class Daemon:
    def __init__(self, command):
        self._log = tempfile.NamedTemporaryFile(dir=SCRATCH)
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=self._log)
        self._was_killed = False

    def log(self):
        with open(self._log.name, errors="replace") as file:
            return file.read()

    def await_log(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.log())
            assert match or not has_ended, self.log()
            return match

        return wait_until(found)

    @property
    def address(self):
        return self.await_log(r"listening on (\S+)\n")[1]

    def kill(self):
        self._was_killed = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Also fails the test for a crash, or a sanitizer's report."""
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(PATIENCE) == 0 or self._was_killed, self.log()

    def close(self):
        try:
            self.stop()
        finally:
            self.kill()
            self._log.close()


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < give_up, "the condition never came to hold"
        time.sleep(0.01)
    return result


def await_standstill(count):
    """Gives the value at which a growing count has stopped."""
    history = []

    def has_stopped():
        history.append(count())
        return history[-1] > 0 and history[-30:] == [history[-1]] * 30

    wait_until(has_stopped)
    return history[-1]


def make_file(name, contents):
    path = os.path.join(tempfile.mkdtemp(dir=SCRATCH), name)
    with open(path, "wb") as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)
    return path


def make_key_file():
    return make_file("keys", f"team {secrets.token_hex(32)}\n")


def make_certificate():
    """Gives the paths of a self-signed certificate for loopback, and of its key."""
    certificate, key = make_file("cert.pem", ""), make_file("key.pem", "")
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            "/CN=" + secrets.token_hex(4),
            "-addext",
            "subjectAltName=IP:127.0.0.1",
            "-out",
            certificate,
            "-keyout",
            key,
        ],
        check=True,
        capture_output=True,
    )
    return certificate, key


def read(path):
    with open(path, "rb") as file:
        return file.read()


def run(*command, stdin=b""):
    return subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE)


class ProgramTest(unittest.TestCase):
    def start(self, *command):
        daemon = Daemon(command)
        self.addCleanup(daemon.close)
        return daemon

    def start_server(self, *flags):
        return self.start(SERVER, *flags)

    def start_gateway(self, connect, *flags):
        return self.start(GATEWAY, "--listen", "127.0.0.1:0", "--grace", "0s", "--connect", connect, *flags)

    def connect(self, address, credentials=None):
        options = [
            ("grpc.enable_http_proxy", 0),
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.max_receive_message_length", -1),
            ("grpc.max_metadata_size", 1 << 16),
        ]
        channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        self.addCleanup(channel.close)
        return channel

    def assert_rpc_fails(self, code, text, function, *arguments, **options):
        with self.assertRaises(grpc.RpcError) as caught:
            function(*arguments, **options)
        self.assertEqual(caught.exception.code(), grpc.StatusCode[code], caught.exception.details())
        self.assertRegex(caught.exception.details(), text)
        return caught.exception

    def assert_exits(self, result, status, reason):
        """Expects one line on stderr, and nothing on stdout."""
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertRegex(result.stderr.decode(), reason)
        self.assertEqual((result.stderr.count(b"\n"), result.stdout), (1, b""), result.stderr)


def frame(message, compressed=False):
    return bytes([compressed]) + len(message).to_bytes(4, "big") + message


def post(address, path, body, *headers):
    """Makes a call in bare HTTP/2. Gives its headers and trailers, and (is compressed, bytes) for each response."""
    head = make_file("head", "")
    flags = [word for header in ("content-type: application/grpc", "te: trailers", *headers) for word in ("-H", header)]
    rest = run(
        "curl",
        "--silent",
        "--noproxy",
        "*",
        "--http2-prior-knowledge",
        "--dump-header",
        head,
        *flags,
        "--data-binary",
        "@-",
        f"http://{address}{path}",
        stdin=body,
    ).stdout
    messages = []
    while rest:
        end = 5 + int.from_bytes(rest[1:5], "big")
        messages.append((rest[0] == 1, rest[5:end]))
        rest = rest[end:]
    return read(head).decode(), messages
