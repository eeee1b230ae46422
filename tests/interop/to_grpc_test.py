#!/usr/bin/python3
"""flit-gateway --to-grpc, between flit-cli and a server written with Python's gRPC."""

import concurrent.futures
import json
import signal
import subprocess
import threading
import unittest

import grpc

from support import (
    CLI,
    GATEWAY,
    PATIENCE,
    PROBE_PROTO,
    ProgramTest,
    make_certificate,
    make_key_file,
    probe,
    read,
    run,
    wait_until,
)


class PythonServer:
    def __init__(self, address="127.0.0.1:0", credentials=None):
        self.hanging, self.released, self.ended = (threading.Event() for _ in range(3))
        self.echoed = 0
        codec = (probe.Sample.FromString, lambda message: message.SerializeToString())
        methods = {
            "Echo": grpc.unary_unary_rpc_method_handler(self.echo, *codec),
            "Fail": grpc.unary_unary_rpc_method_handler(self.fail, *codec),
            "Hang": grpc.unary_unary_rpc_method_handler(self.hang, *codec),
            "Chat": grpc.stream_stream_rpc_method_handler(lambda samples, _: samples, *codec),
            "Flood": grpc.unary_stream_rpc_method_handler(lambda sample, _: iter([sample] * sample.count), *codec),
            "Upload": grpc.stream_unary_rpc_method_handler(lambda each, _: probe.Sample(count=len(list(each))), *codec),
        }
        self.server = grpc.server(
            concurrent.futures.ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("probe.Probe", methods)]
        )
        port = (
            self.server.add_secure_port(address, credentials) if credentials else self.server.add_insecure_port(address)
        )
        self.address = f"127.0.0.1:{port}"
        self.server.start()

    def stop(self):
        self.released.set()
        self.server.stop(0).wait()

    def echo(self, sample, context):
        self.echoed += 1
        context.send_initial_metadata([each for each in context.invocation_metadata() if each.key != "user-agent"])
        context.set_trailing_metadata([("hours-left", str(min(round(context.time_remaining() / 3600), 99)))])
        return sample

    def fail(self, _, context):
        # A server cannot make the gateway say that the call did not run.
        mark = b"\x0a\x0cflit.handler"
        context.set_trailing_metadata(
            [("flit-did-not-run", "true"), ("grpc-status-details-bin", b"\x1a" + bytes([len(mark)]) + mark)]
        )
        context.abort(grpc.StatusCode.UNAVAILABLE, "half done")

    def hang(self, _, context):
        context.add_callback(self.ended.set)
        self.hanging.set()
        self.released.wait()
        return probe.Nothing()


class ToGrpc(ProgramTest):
    def start_python(self, *arguments):
        server = PythonServer(*arguments)
        self.addCleanup(server.stop)
        return server

    def open(self, *flags, credentials=None):
        self.server = self.start_python("127.0.0.1:0", credentials)
        self.attach(self.server.address, *flags)

    def attach(self, connect, *flags):
        self.gateway = self.start_gateway(connect, "--to-grpc", "--proto", PROBE_PROTO, *flags)

    def command(self, method, *flags):
        return [CLI, "call", "--connect", self.gateway.address, "probe.Probe/" + method, *flags]

    def call(self, method, data, *flags):
        result = run(*self.command(method, "-d", data, *flags))
        self.assertEqual(result.returncode, 0, result.stderr)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def is_serving(self):
        return run(CLI, "health", "--connect", self.gateway.address).returncode == 0

    def begin_hanging(self):
        client = subprocess.Popen(
            self.command("Hang", "--timeout", "1h"), stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        self.addCleanup(client.kill)
        self.assertTrue(self.server.hanging.wait(PATIENCE))
        return client

    def test_all_four_kinds(self):
        self.open()
        self.assertEqual(self.call("Echo", '{"text": "a"}'), [{"text": "a"}])
        self.assertEqual(self.call("Flood", '{"count": 3}'), [{"count": 3}] * 3)
        self.assertEqual(self.call("Upload", "{} {}"), [{"count": 2}])
        self.assertEqual(self.call("Chat", '{"count": 1} {"count": 2}'), [{"count": 1}, {"count": 2}])

    def test_metadata_and_deadline(self):
        self.open()
        result = run(
            *self.command(
                "Echo",
                "-v",
                "--timeout",
                "5h",
                "-H",
                "tenant: blue",
                "-H",
                "name: caf\u00e9",
                "-H",
                "grpc-timeout: 1n",
                "-H",
                "te: nonsense",
            )
        )
        self.assertEqual(result.stderr.decode().splitlines(), ["name-bin: Y2Fmw6k=", "tenant: blue", "hours-left: 5"])

    def test_error_may_have_run(self):
        self.open()
        self.assert_exits(run(*self.command("Fail", "-v")), 1, "^flit-cli: UNAVAILABLE: half done$")

    def test_cancellation_reaches_the_server(self):
        self.open()
        client = self.begin_hanging()
        client.send_signal(signal.SIGINT)
        self.assertIn(b"CANCELLED", client.communicate()[1])
        self.assertTrue(self.server.ended.wait(PATIENCE))

    def test_dead_server_and_its_return(self):
        self.open()
        wait_until(self.is_serving)
        self.server.stop()
        wait_until(lambda: not self.is_serving())
        self.assert_exits(run(*self.command("Echo")), 1, r"UNAVAILABLE \(did not run\)")
        self.assert_exits(run(*self.command("Chat")), 1, r"UNAVAILABLE \(did not run\)")
        self.start_python(self.server.address)
        wait_until(self.is_serving)
        self.assertEqual(self.call("Echo", "{}"), [{}])

    def test_several_servers_share_the_calls(self):
        servers = [self.start_python() for _ in range(2)]
        self.attach(",".join(server.address for server in servers))
        wait_until(lambda: self.call("Echo", "{}") and all(server.echoed for server in servers))

    def test_follows_the_health_service_if_told(self):
        server = self.start_server()
        self.attach(self.start_gateway(server.address).address, "--grpc-health")
        wait_until(self.is_serving)
        self.call("SetServing", '{"count": 0}')
        wait_until(lambda: not self.is_serving())

    def test_tls_and_keys(self):
        keys, (certificate, key), (stranger, _) = make_key_file(), make_certificate(), make_certificate()
        self.open(
            "--key-file",
            keys,
            "--tls-ca",
            certificate,
            "--tls-cert",
            certificate,
            "--tls-key",
            key,
            credentials=grpc.ssl_server_credentials([(read(key), read(certificate))], read(certificate), True),
        )
        self.assertEqual(self.call("Echo", "{}", "--key-file", keys), [{}])
        self.assert_exits(run(*self.command("Echo")), 1, "UNAUTHENTICATED")
        self.attach(self.server.address, "--tls-ca", stranger, "--tls-cert", certificate, "--tls-key", key)
        self.assert_exits(run(*self.command("Echo")), 1, "UNAVAILABLE")

    def test_stop_lets_calls_finish(self):
        self.open("--grace", "1h")
        client = self.begin_hanging()
        self.gateway.process.send_signal(signal.SIGTERM)
        wait_until(lambda: not self.is_serving())
        self.server.released.set()
        self.assertEqual(client.communicate(), (b"{}\n", b""))

    def test_stop_cancels_what_outlasts_the_grace(self):
        self.open()
        client = self.begin_hanging()
        chat = subprocess.Popen(
            self.command("Chat", "-d", "@"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        chat.stdin.write(b"{}")
        self.assertEqual(chat.stdout.readline(), b"{}\n")
        self.gateway.stop()
        self.assertIn(b"UNAVAILABLE: the gateway is shutting down", client.communicate()[1])
        self.assertIn(b"UNAVAILABLE", chat.communicate()[1])
        self.assertTrue(self.server.ended.wait(PATIENCE))

    def test_server_without_reflection_needs_files(self):
        result = run(GATEWAY, "--to-grpc", "--listen", "127.0.0.1:0", "--connect", self.start_python().address)
        self.assert_exits(result, 1, "UNIMPLEMENTED.*--proto or --protoset")

    def test_waits_for_reflection_and_follows_it(self):
        """The gRPC server here is a gateway, since Debian's Python gRPC has no reflection."""
        inner = self.start_gateway(self.start_server("--standard-only").address)
        inner_flags = ("--listen", inner.address)
        inner.stop()
        self.gateway = self.start_gateway(inner.address, "--to-grpc")
        self.gateway.await_log("waiting for a gRPC server")

        def services():
            return run(CLI, "list", "--connect", self.gateway.address).stdout.decode().split()

        inner = self.start_gateway(self.start_server("--standard-only").address, *inner_flags)
        self.assertEqual(services(), ["grpc.health.v1.Health", "grpc.testing.TestService"])
        inner.stop()
        wait_until(lambda: not self.is_serving())
        self.start_gateway(self.start_server().address, *inner_flags)
        wait_until(lambda: "probe.Probe" in services())
        self.assertEqual(self.call("Echo", "{}"), [{}])


if __name__ == "__main__":
    unittest.main()
