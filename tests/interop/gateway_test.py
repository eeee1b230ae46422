#!/usr/bin/python3
"""What flit-gateway carries between a gRPC client and Flit servers, and what it does when either misbehaves."""

import itertools
import json
import signal
import unittest

import grpc
from google.protobuf import descriptor_pb2, empty_pb2
from google.protobuf.unknown_fields import UnknownFieldSet

from support import (
    CLI,
    GATEWAY,
    PROBE_PROTO,
    Feed,
    ProgramTest,
    Stub,
    await_standstill,
    frame,
    make_certificate,
    make_file,
    make_key_file,
    post,
    probe,
    read,
    run,
    wait_until,
)

DID_NOT_RUN = ("flit-did-not-run", "true")
SERVING, NOT_SERVING, SERVICE_UNKNOWN = b"\x08\x01", b"\x08\x02", b"\x08\x03"
MEBIBYTE = probe.Sample(blob=bytes(1 << 20))


def field(number, text):
    return bytes([number << 3 | 2, len(text)]) + text.encode()


def fields(message, number):
    """The values of one field, in a message whose type Python does not have."""
    parsed = empty_pb2.Empty.FromString(message)
    return [each.data for each in UnknownFieldSet(parsed) if each.field_number == number]


def ask(server, method, request="{}"):
    """Calls a server directly."""
    result = run(CLI, "call", "--connect", server.address, "probe.Probe/" + method, "-d", request)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def ask_stats(server):
    return json.loads(run(CLI, "stats", "--json", "--connect", server.address).stdout)


class GatewayTest(ProgramTest):
    def open(self, server_flags=(), gateway_flags=()):
        self.server = self.start_server(*server_flags)
        self.attach(self.server.address, *gateway_flags)

    def attach(self, connect, *flags):
        self.gateway = self.start_gateway(connect, *flags)
        self.channel = self.connect(self.gateway.address)
        self.stub = Stub(self.channel, probe, "Probe")

    def count(self, name):
        return self.stub.Inspect(probe.Order()).counts[name]

    def await_count(self, name, value):
        wait_until(lambda: self.count(name) == value)

    def feed(self, *requests):
        feed = Feed(*requests)
        self.addCleanup(feed.close)
        return feed

    def health(self, service=""):
        return self.channel.unary_unary("/grpc.health.v1.Health/Check")(field(1, service))


class Carriage:
    """What must arrive alike through one gateway, and through one in each direction."""

    def test_metadata_arrives_without_the_transports_own(self):
        sent = [("tenant", "blue"), ("tenant", "red"), ("trace-bin", b"\0\xff"), ("empty", "")]
        seen = self.stub.Inspect(probe.Order(), metadata=sent).metadata
        self.assertCountEqual(
            [(entry.key, entry.value) for entry in seen],
            [(key, value.encode() if isinstance(value, str) else value) for key, value in sent],
        )
        self.assertEqual([entry.value for entry in seen if entry.key == "tenant"], [b"blue", b"red"])
        self.assertEqual(list(self.stub.Inspect(probe.Order()).metadata), [])

    def test_too_much_metadata_is_refused(self):
        self.assert_rpc_fails(
            "INVALID_ARGUMENT", "past the limit", self.stub.Echo, probe.Sample(), metadata=[("big", "x" * 20000)]
        )
        self.assertEqual(self.count("echoed"), 0)

    def test_reply_metadata_that_grpc_cannot_carry_as_it_is(self):
        order = probe.Order(
            reply_metadata=[
                {"key": "name", "value": "caf\u00e9\n".encode()},
                {"key": "grpc-status", "value": b"7"},
                {"key": "content-type", "value": b"text/html"},
                {"key": DID_NOT_RUN[0], "value": b"true"},
            ]
        )
        _, call = self.stub.Inspect.with_call(order)
        self.assertEqual(list(call.trailing_metadata()), [("name-bin", "caf\u00e9\n".encode())])

    def test_deadline_arrives_and_none_is_invented(self):
        self.assertAlmostEqual(self.stub.Inspect(probe.Order(), timeout=3000).seconds_left, 3000, delta=200)
        self.assertEqual(self.stub.Inspect(probe.Order()).seconds_left, 0)

    def test_cancellation_reaches_the_handler(self):
        call = self.stub.Hang.future(probe.Sample())
        self.await_count("hanging", 1)
        call.cancel()
        self.await_count("cancelled", 1)

    def test_status_keeps_its_details_and_metadata(self):
        url = "type.googleapis.com/probe.Sample"
        payloads = [{"key": url, "value": b"first"}, {"key": url + "#2", "value": b"second"}]
        order = probe.Order(code=9, text=b"why", payloads=payloads, reply_metadata=[{"key": "a", "value": b"b"}])
        trailers = self.assert_rpc_fails("FAILED_PRECONDITION", "^why$", self.stub.Fail, order).trailing_metadata()
        rich = dict(trailers)["grpc-status-details-bin"]
        self.assertEqual((fields(rich, 1), fields(rich, 2)), ([9], [b"why"]))
        self.assertEqual(
            [fields(detail, 1) + fields(detail, 2) for detail in fields(rich, 3)],
            [[url.encode(), value] for value in (b"first", b"second")],
        )
        self.assertIn(("a", "b"), trailers)
        self.assertNotIn(DID_NOT_RUN, trailers)

    def test_cancelled_upload_is_never_taken_for_whole(self):
        self.stub.Release(probe.Nothing())
        for round in range(1, 51):
            call = self.stub.Upload.future(self.feed(probe.Sample()))
            self.await_count("uploaded", round)
            call.cancel()
        wait_until(lambda: self.count("uploads broken") + self.count("uploads whole") == 50)
        self.assertEqual(self.count("uploads whole"), 0)

    def test_slow_client_holds_back_the_handler_and_no_other_call(self):
        flood = self.stub.Flood(MEBIBYTE)
        stalled_at = await_standstill(lambda: self.count("flooded"))
        self.assertLess(stalled_at, 100)
        counts = [sample.count for sample in itertools.islice(flood, stalled_at + 10)]
        self.assertEqual(counts, list(range(1, stalled_at + 11)))
        flood.cancel()
        self.await_count("floods ended", 1)

    def test_slow_handler_holds_back_the_client(self):
        taken = []

        def requests():
            for number in range(150):
                taken.append(number)
                yield MEBIBYTE

        call = self.stub.Upload.future(requests())
        self.assertLess(await_standstill(lambda: len(taken)), 100)
        self.stub.Release(probe.Nothing())
        self.assertEqual(call.result().count, 150)

    def test_handler_may_finish_before_the_client(self):
        responses = self.stub.Chat(self.feed(probe.Sample(text="one"), probe.Sample(text="stop")))
        self.assertEqual([sample.text for sample in responses], ["one"])

    def test_dead_server_ends_calls_and_streams(self):
        hang = self.stub.Hang.future(probe.Sample())
        chat = self.stub.Chat(self.feed(probe.Sample()))
        next(chat)
        self.await_count("hanging", 1)
        self.server.kill()
        self.assertNotIn(DID_NOT_RUN, self.assert_rpc_fails("UNAVAILABLE", ".", hang.result).trailing_metadata())
        self.assert_rpc_fails("UNAVAILABLE", ".", next, chat)


class OneGateway(Carriage, GatewayTest):
    def setUp(self):
        self.open()

    def test_refusal_says_that_the_call_did_not_run(self):
        error = self.assert_rpc_fails(
            "PERMISSION_DENIED", "^no$", self.stub.Fail, probe.Order(code=7, text=b"no", refuse=True)
        )
        self.assertEqual(list(error.trailing_metadata()), [DID_NOT_RUN])

    def test_upload_that_cannot_be_decompressed_is_never_taken_for_whole(self):
        self.stub.Release(probe.Nothing())
        body = frame(MEBIBYTE.SerializeToString()) + frame(b"not gzip", compressed=True)
        for _ in range(50):
            head, _ = post(self.gateway.address, "/probe.Probe/Upload", body, "grpc-encoding: gzip")
            self.assertNotIn("grpc-status: 0", head)
        self.assertGreater(self.count("uploads begun"), 0)
        wait_until(lambda: self.count("uploads broken") + self.count("uploads whole") == self.count("uploads begun"))
        self.assertEqual(self.count("uploads whole"), 0)

    def test_only_a_methods_own_path_reaches_it(self):
        # The last has the id of the server's raw method.
        for path in ("/probe/Probe.Echo", "/probe.Probe.Echo", "/probe.Probe/", "/", "/a/b/c", "/x/KAYalak"):
            self.assert_rpc_fails("UNIMPLEMENTED", "no method", self.channel.unary_unary(path), b"")

    def test_unary_call_without_a_request(self):
        self.assert_rpc_fails("INTERNAL", "sent none", self.channel.stream_unary("/probe.Probe/Echo"), iter(()))

    def test_overload_is_refused_and_passes(self):
        request = probe.Sample(blob=bytes(16 << 20))
        calls = [self.stub.Hang.future(request) for _ in range(18)]
        refused = wait_until(lambda: [call for call in calls if call.done()])[0]
        self.assertIn(
            DID_NOT_RUN,
            self.assert_rpc_fails("RESOURCE_EXHAUSTED", "too many bytes", refused.result).trailing_metadata(),
        )
        ask(self.server, "Release")
        self.assertGreaterEqual([call.code() for call in calls].count(grpc.StatusCode.OK), 16)
        self.assertEqual(self.stub.Echo(request), request)

    def test_health_follows_the_server(self):
        self.assertEqual([self.health(), self.health("probe.Probe")], [SERVING, SERVING])
        self.assert_rpc_fails("NOT_FOUND", "probe.Absent", self.health, "probe.Absent")
        watch = self.channel.unary_stream("/grpc.health.v1.Health/Watch")
        self.assertEqual(next(watch(field(1, "probe.Absent"))), SERVICE_UNKNOWN)
        changes = watch(b"")
        self.assertEqual(next(changes), SERVING)
        for serving, expected in ((0, NOT_SERVING), (1, SERVING)):
            ask(self.server, "SetServing", json.dumps({"count": serving}))
            self.assertEqual([next(changes), self.health()], [expected, expected])
        self.server.kill()
        self.assertEqual(next(changes), NOT_SERVING)

    def test_reflection_in_both_versions(self):
        for version in ("v1", "v1alpha"):
            reflect = self.channel.stream_stream(f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo")
            listed, by_symbol, by_name, absent = reflect(
                iter(
                    [
                        field(7, ""),
                        field(4, "probe.Probe.Echo"),
                        field(3, "google/protobuf/any.proto"),
                        field(4, "absent"),
                    ]
                )
            )
            self.assertEqual(
                [fields(service, 1)[0] for service in fields(fields(listed, 6)[0], 1)],
                [b"grpc.health.v1.Health", b"grpc.testing.TestService", b"probe.Probe"],
            )
            names = [
                [descriptor_pb2.FileDescriptorProto.FromString(file).name for file in fields(fields(answer, 4)[0], 1)]
                for answer in (by_symbol, by_name)
            ]
            self.assertEqual(names[0][0], PROBE_PROTO)
            self.assertCountEqual(names[0][1:], ["google/protobuf/any.proto", "google/protobuf/timestamp.proto"])
            self.assertEqual(names[1], ["google/protobuf/any.proto"])
            self.assertEqual(fields(fields(absent, 7)[0], 1), [5])


class BothDirections(Carriage, GatewayTest):
    def setUp(self):
        self.server = self.start_server()
        self.attach(self.start_gateway(self.start_gateway(self.server.address).address, "--to-grpc").address)


class Deployment(GatewayTest):
    def test_replicas_share_calls_and_outlive_a_death(self):
        servers = [self.start_server() for _ in range(2)]
        self.attach("file:" + make_file("replicas", "".join(server.address + "\n" for server in servers)))
        seen = set()
        wait_until(lambda: seen.add(self.stub.Inspect(probe.Order()).process) or len(seen) == 2)
        call = self.stub.HangSafely.future(probe.Sample())
        [doomed] = wait_until(
            lambda: [each for each in servers if ask(each, "Inspect").get("counts", {}).get("hanging")]
        )
        servers.remove(doomed)
        ask(servers[0], "Release")
        doomed.kill()
        call.result()
        self.assertEqual({self.stub.Inspect(probe.Order()).process for _ in range(20)}, {servers[0].process.pid})

    def test_server_that_comes_late_and_gains_a_service(self):
        first = self.start_server("--standard-only")
        self.attach(first.address)
        self.assert_rpc_fails("UNIMPLEMENTED", "probe.Probe/Echo", self.stub.Echo, probe.Sample())
        first.kill()
        wait_until(lambda: self.health() == NOT_SERVING)
        self.assertIn(
            DID_NOT_RUN, self.assert_rpc_fails("UNAVAILABLE", ".", self.stub.Echo, probe.Sample()).trailing_metadata()
        )
        self.start_server("--listen", first.address)
        wait_until(lambda: self.health() == SERVING)
        self.assertEqual(self.stub.Echo(probe.Sample(count=1)).count, 1)

    def test_replicas_that_differ(self):
        servers = [self.start_server("--standard-only"), self.start_server()]
        self.attach(",".join(server.address for server in servers))
        wait_until(lambda: all(ask_stats(server)["threads"][0]["incoming"][1:] for server in servers))
        for _ in range(50):
            self.assertEqual(self.health("probe.Probe"), SERVING)
            self.assertEqual(self.stub.Echo(probe.Sample(count=1)).count, 1)

    def test_stop_is_quiet(self):
        self.open(gateway_flags=["--threads", "2", "--grace", "5s"])
        self.stub.Echo(probe.Sample())
        self.gateway.stop()
        self.assertNotIn("gRPC:", self.gateway.log())

    def test_server_without_reflection_needs_files(self):
        self.open(["--secretive"])
        self.assertEqual(self.health("probe.Probe"), SERVING)
        self.assert_rpc_fails("UNIMPLEMENTED", "--proto", self.stub.Echo, probe.Sample())
        self.attach(self.server.address, "--proto", PROBE_PROTO)
        self.assertEqual(self.stub.Echo(probe.Sample(count=1)).count, 1)

    def test_servers_interceptor_guards_reflection_too(self):
        self.open(["--token", "open"])
        self.assertEqual(self.health("probe.Probe"), SERVING)
        reflect = self.channel.stream_stream("/grpc.reflection.v1.ServerReflection/ServerReflectionInfo")
        for _ in range(2):
            self.assert_rpc_fails("PERMISSION_DENIED", "no token", self.stub.Echo, probe.Sample())
            self.assert_rpc_fails("PERMISSION_DENIED", "no token", list, reflect(iter([field(7, "")])))
            self.assertEqual(self.stub.Echo(probe.Sample(count=1), metadata=[("token", "open")]).count, 1)

    def test_message_past_the_limit(self):
        self.open(gateway_flags=["--max-message", "64KiB"])
        self.stub.Release(probe.Nothing())
        self.assert_rpc_fails("RESOURCE_EXHAUSTED", "limit of 65536", self.stub.Echo, MEBIBYTE)
        self.assert_rpc_fails(
            "RESOURCE_EXHAUSTED", "limit of 65536", self.stub.Upload, iter([probe.Sample(), MEBIBYTE])
        )
        self.assertEqual([self.count("echoed"), self.count("uploads whole")], [0, 0])

    def test_stop_lets_calls_finish(self):
        self.open(gateway_flags=["--grace", "1h"])
        changes = self.channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
        self.assertEqual(next(changes), SERVING)
        call = self.stub.Hang.future(probe.Sample())
        self.await_count("hanging", 1)
        self.gateway.process.send_signal(signal.SIGTERM)
        self.assertEqual(next(changes), NOT_SERVING)
        ask(self.server, "Release")
        self.assertEqual(call.result(), probe.Nothing())

    def test_stop_cancels_what_outlasts_the_grace(self):
        self.open()
        calls = [self.stub.Hang.future(probe.Sample()), self.stub.Flood(MEBIBYTE), self.stub.Upload.future(self.feed())]
        wait_until(lambda: self.count("hanging") and self.count("flooded") and self.count("uploads begun"))
        self.gateway.stop()
        self.assert_rpc_fails("UNAVAILABLE", ".", calls[0].result)
        wait_until(
            lambda: {"cancelled": 1, "floods ended": 1, "uploads broken": 1}.items()
            <= ask(self.server, "Inspect")["counts"].items()
        )

    def test_clients_need_a_certificate_with_tls_ca(self):
        own, trusted, stranger = (make_certificate() for _ in range(3))
        self.open(gateway_flags=["--tls-cert", own[0], "--tls-key", own[1], "--tls-ca", trusted[0]])

        def echo(*identity):
            credentials = grpc.ssl_channel_credentials(read(own[0]), *map(read, reversed(identity)))
            return Stub(self.connect(self.gateway.address, credentials), probe, "Probe").Echo(probe.Sample(count=1))

        self.assertEqual(echo(*trusted).count, 1)
        self.assert_rpc_fails("UNAVAILABLE", ".", echo, *stranger)
        self.assert_rpc_fails("UNAVAILABLE", ".", echo)
        self.assert_rpc_fails("UNAVAILABLE", ".", self.stub.Echo, probe.Sample())

    def test_bad_command_lines(self):
        self.open()
        (certificate, key), (_, other_key) = make_certificate(), make_certificate()
        for flags, reason in (
            (["--listen", "0.0.0.0:0"], "--tls-cert and --tls-key, or --insecure"),
            (["--listen", "0.0.0.0:0", "--key-file", make_key_file()], "--tls-cert and --tls-key, or --insecure"),
            (["--listen", "0.0.0.0:0", "--tls"], "to serve TLS"),
            (["--listen", "0.0.0.0:0", "--to-grpc", "--tls"], "--key-file, or --insecure"),
            (["--max-message", "0"], "cannot be 0"),
            (["--grpc-health"], "needs --to-grpc"),
            (["--tls-cert", certificate], "go together"),
            (["--tls-cert", key, "--tls-key", key], "does not hold a certificate"),
            (["--tls-cert", certificate, "--tls-key", certificate], "does not hold an unencrypted private key"),
            (["--tls-cert", certificate, "--tls-key", other_key], "is not the key of"),
            (["--proto", make_file("none.proto", 'syntax = "proto3";')], "no service"),
        ):
            self.assert_exits(run(GATEWAY, "--connect", self.server.address, *flags), 2, reason)
        taken = run(GATEWAY, "--connect", self.server.address, "--listen", self.gateway.address)
        self.assertEqual(taken.returncode, 1)
        self.assertIn("cannot listen on " + self.gateway.address, taken.stderr.decode())


if __name__ == "__main__":
    unittest.main()
