#!/usr/bin/python3
"""flit-cli, against a Flit server."""

import base64
import json
import os
import pty
import re
import signal
import subprocess
import unittest

from support import CLI, PATIENCE, PROBE_PROTO, ProgramTest, make_file, make_key_file, probe, run, wait_until

HOSTILE = "a\x1b[2Jb\x07\x7f\u009b31m\u202e\r\nc"
CONTROLS = "[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]"


def in_base64(text):
    return base64.b64encode(text.encode() if isinstance(text, str) else text).decode()


class CliTest(ProgramTest):
    server_flags = ()

    def setUp(self):
        self.server = self.start_server(*self.server_flags)

    def cli(self, command, *words, stdin=b""):
        return run(CLI, command, "--connect", self.server.address, *words, stdin=stdin)

    def output(self, *words, stdin=b""):
        result = self.cli(*words, stdin=stdin)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout.decode()

    def call(self, method, *words, stdin=b""):
        return [
            json.loads(line) for line in self.output("call", "probe.Probe/" + method, *words, stdin=stdin).splitlines()
        ]

    def count(self, name):
        return self.call("Inspect")[0].get("counts", {}).get(name, 0)

    def spawn(self, method, *words):
        client = subprocess.Popen(
            [CLI, "call", "--connect", self.server.address, "probe.Probe/" + method, *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
        )
        self.addCleanup(client.__exit__, None, None, None)
        self.addCleanup(client.kill)
        return client


class Describing(CliTest):
    def test_list(self):
        self.assertEqual(self.output("list"), "grpc.testing.TestService\nprobe.Probe\n")
        self.assertEqual(
            self.output("list", "probe.Probe").split(),
            sorted(method.full_name for method in probe.DESCRIPTOR.services_by_name["Probe"].methods),
        )
        self.assert_exits(self.cli("list", "grpc.testing.UnimplementedService"), 1, "no service")

    def test_describe(self):
        self.assertIn("rpc Chat(stream .probe.Sample) returns (stream .probe.Sample);", self.output("describe"))
        for symbol, text in (
            ("probe.Probe/Echo", "is a method, with the id"),
            (".probe.Sample", "uint64 big_number = 4;"),
            ("probe.Sample.Colour", "NAVY = 1;"),
            ("probe.Sample.text", "is a field"),
            ("google.protobuf.Timestamp", "int64 seconds = 1;"),
        ):
            self.assertIn(text, self.output("describe", symbol))
        self.assert_exits(self.cli("describe", "probe.Absent"), 1, "no symbol 'probe.Absent'")

    def test_files_need_no_server(self):
        protoset = make_file("set", "")
        subprocess.run(["protoc", "--descriptor_set_out", protoset, PROBE_PROTO], check=True)
        for flags in (
            ["--proto", PROBE_PROTO],
            ["--proto", os.path.abspath(PROBE_PROTO)],
            ["--protoset", protoset],
            ["-I", "tests/interop/", "--proto", "probe.proto"],
            ["-I", "tests", "--proto", PROBE_PROTO],
        ):
            self.assertEqual(run(CLI, "list", *flags).stdout, b"probe.Probe\n", flags)
        self.assert_exits(run(CLI, "list"), 2, "give --connect, --proto or --protoset")

    def test_bad_files(self):
        importer = make_file("a.proto", 'syntax = "proto3"; import "probe.proto"; message A { probe.Sample s = 1; }')
        partial = make_file("set", "")
        subprocess.run(
            ["protoc", "-Itests/interop", "-I", os.path.dirname(importer), "-o", partial, "a.proto"], check=True
        )
        for flags, reason in (
            (["--proto", "absent.proto"], "absent.proto: File not found"),
            (["--proto", importer], "probe.proto: File not found"),
            (["--proto", make_file("b.proto", 'syntax = "proto3";\nmessage {')], "b.proto:2:9: "),
            (["--protoset", PROBE_PROTO], "not a descriptor set"),
            (["--protoset", partial], "probe.proto is imported.*--include_imports"),
        ):
            self.assert_exits(run(CLI, "list", *flags), 2, reason)


class Calling(CliTest):
    def test_json_comes_back_as_it_went(self):
        sample = {
            "text": "caf\u00e9 \U0001f608 " + HOSTILE,
            "blob": "AP8=",
            "count": -1,
            "colour": "NAVY",
            "bigNumber": "18446744073709551615",
            "inner": {"values": [0.1, 1e300]},
            "when": "2020-01-02T03:04:05Z",
            "extra": {"@type": "type.googleapis.com/grpc.testing.EchoStatus", "code": 5},
        }
        self.assertEqual(self.call("Echo", "-d", json.dumps(sample)), [sample])
        self.assertEqual(
            self.call("Echo", "-d", '{"big_number": 18446744073709551615}'), [{"bigNumber": sample["bigNumber"]}]
        )
        self.assertEqual(self.call("Echo"), [{}])
        self.assertEqual(self.call("Echo", "--emit-defaults")[0]["count"], 0)

    def test_file_as_an_editor_saves_it(self):
        text = '\ufeff{\r\n  "count": 1\r\n}\r\n\r\n{"count":\r\n2}'
        self.assertEqual(self.call("Chat", "-d", "@" + make_file("in.json", text)), [{"count": 1}, {"count": 2}])

    def test_bad_json_names_the_field_and_sends_nothing(self):
        for text, reason in (
            ('{"cont": 1}', "cont"),
            ('{"inner": {"count": "x"}}', r"inner\.count"),
            ('{"count": 1.5}', "count"),
            ('{"count": 2147483648}', "count"),
            ('{"colour": "RED"}', "colour"),
            ('{"text": 1}', "text"),
            ('{"blob": "*"}', "blob"),
            ('{"when": "now"}', "when"),
            ('{"inner": 3}', "inner"),
            ('{"count": [1]}', "count"),
            ('{"inner": {"text": oops}}', r"bad JSON at the field inner\.text"),
            ('{"count": 1, "count": 2}', "count: it is given twice"),
            ('{"inner": {"big_number": 1, "bigNumber": 2}}', r"inner\.big_number is given twice"),
            ('{"values": [1, null]}', "values cannot hold a null"),
            ('{"values": [[1, 2], [3]]}', "values cannot hold a list"),
            ('{"values": 1}', "values must be a list"),
            ('{"text": "a"', "bad JSON"),
            ('{"inner":' * 200, "nested more than"),
            ("[]", "not a probe.Sample"),
            ("{} {}", "takes one request"),
            ("{} x", "request 2: bad JSON"),
            ("@absent", "cannot open absent"),
            ("@/", "cannot read"),
            ("@" + make_file("in", "{}".encode("utf-16")), "bad JSON"),
        ):
            with self.subTest(text):
                self.assert_exits(self.cli("call", "probe.Probe/Echo", "-d", text), 2, reason)
        self.assertEqual(self.count("echoed"), 0)

    def test_bad_line_cancels_an_upload(self):
        self.call("Release")
        self.assertEqual(self.call("Upload", "-d", "@", stdin=b"{}\n" * 30000), [{"count": 30000}])
        self.assert_exits(
            self.cli("call", "probe.Probe/Upload", "-d", "@", stdin=b'{}\n{"x": 1}\n'), 2, "request 2: .*x"
        )
        self.assertEqual(self.count("uploads whole"), 1)

    def test_stream_answers_each_line_at_once_and_may_end_first(self):
        client = self.spawn("Chat", "-d", "@")
        for count in (1, 2):
            client.stdin.write(b'{"count": %d}\n' % count)
            self.assertEqual(json.loads(client.stdout.readline()), {"count": count})
        client.stdin.write(b'{"text": "stop"}\n')
        self.assertEqual(client.wait(PATIENCE), 0)

    def test_interrupt_and_closed_pipe_reach_the_server(self):
        for ended, end in enumerate(
            (lambda client: client.send_signal(signal.SIGINT), lambda client: client.stdout.close()), 1
        ):
            client = self.spawn("Flood")
            client.stdout.readline()
            end(client)
            if not client.stdout.closed:
                client.stdout.read()
            self.assertEqual(client.wait(PATIENCE), 1)
            wait_until(lambda: self.count("floods ended") == ended)

    def test_metadata_and_deadline(self):
        order = json.dumps(
            {"replyMetadata": [{"key": "a", "value": in_base64("b")}, {"key": "c-bin", "value": "AP8="}]}
        )
        result = self.cli(
            "call",
            "probe.Probe/Inspect",
            "-d",
            order,
            "-v",
            "--timeout",
            "1h",
            "-H",
            "Tenant: blue: dark",
            "-H",
            "id-bin: AP8=",
        )
        seen = json.loads(result.stdout)
        self.assertEqual(
            seen["metadata"], [{"key": "tenant", "value": in_base64("blue: dark")}, {"key": "id-bin", "value": "AP8="}]
        )
        self.assertAlmostEqual(seen["secondsLeft"], 3600, delta=200)
        self.assertEqual(result.stderr, b"a: b\nc-bin: AP8=\n")
        for method, words in (("Hang", []), ("Upload", ["-d", "{}"])):
            self.assert_exits(
                self.cli("call", "probe.Probe/" + method, "--proto", PROBE_PROTO, "--timeout", "50ms", *words),
                1,
                "DEADLINE_EXCEEDED",
            )
        for header, reason in (("tenant", "not KEY: VALUE"), ("a b: c", "key"), ("a-bin: *", "base64")):
            self.assert_exits(self.cli("call", "probe.Probe/Echo", "-H", header), 2, reason)

    def test_error_with_details(self):
        payloads = [
            {"key": "x/probe.Sample", "value": in_base64(probe.Sample(count=3).SerializeToString())},
            {"key": "x/unknown.Type", "value": "AP8="},
        ]
        result = self.cli(
            "call", "probe.Probe/Fail", "-d", json.dumps({"code": 5, "text": in_base64("gone"), "payloads": payloads})
        )
        self.assertEqual(
            (result.returncode, result.stderr.decode().splitlines()),
            (
                1,
                [
                    'detail x/probe.Sample: {"count":3}',
                    'detail x/unknown.Type: {"@bytes":"AP8="}',
                    "flit-cli: NOT_FOUND: gone",
                ],
            ),
        )
        self.assert_exits(
            self.cli("call", "probe.Probe/Fail", "-d", '{"code": 14, "refuse": true}'),
            1,
            r"UNAVAILABLE \(did not run\)",
        )
        self.assert_exits(self.cli("call", "probe.Probe/Absent"), 1, "no method 'probe.Probe.Absent'")

    def test_response_that_has_no_json_is_not_lost(self):
        other = make_file(
            "other.proto",
            """syntax = "proto3"; package probe; message In { bytes text = 2; }
            message Out { In blob = 2; } service Probe { rpc Echo(In) returns (Out); }""",
        )
        result = self.cli("call", "probe.Probe/Echo", "--proto", other, "-d", '{"text": "/w=="}')
        self.assertEqual((result.returncode, json.loads(result.stdout)), (1, {"@bytes": in_base64(b"\x12\x01\xff")}))

    def test_raw_bytes(self):
        data = bytes(range(256)) * 4000
        self.assertEqual(self.cli("call", "7", "-d", "@", stdin=data).stdout, data)
        self.assertEqual(self.output("call", "probe.Probe.Echo", "--raw", "-d", "\x18\x05"), "\x18\x05")
        self.assert_exits(self.cli("call", "8"), 1, r"UNIMPLEMENTED \(did not run\)")
        self.assert_exits(self.cli("call", "4294967303"), 2, "not a method id")

    def test_servers_text_cannot_steer_the_terminal(self):
        hostile = in_base64(HOSTILE.encode() + b"\x9b")
        order = {
            "code": 2,
            "text": hostile,
            "replyMetadata": [{"key": "a", "value": hostile}],
            "payloads": [{"key": HOSTILE, "value": hostile}],
        }
        for words in (
            ["call", "probe.Probe/Fail", "-v", "-d", json.dumps(order)],
            ["call", "7", "-d", HOSTILE],
            ["stats"],
            ["stats", "--json"],
            ["call", "probe.Probe/Echo", "-d", json.dumps({"text": HOSTILE})],
        ):
            screen, terminal = pty.openpty()
            with subprocess.Popen([CLI, *words, "--connect", self.server.address], stdout=terminal, stderr=terminal):
                os.close(terminal)
                shown = b""
                try:
                    while chunk := os.read(screen, 4096):
                        shown += chunk
                except OSError:
                    os.close(screen)
            self.assertIn("[2J", shown.decode())
            self.assertIsNone(re.search(CONTROLS, shown.decode().replace("\r\n", "\n")), shown)


class Inspecting(CliTest):
    server_flags = ("--method-stats",)

    def test_health(self):
        self.assertEqual(self.output("health"), "serving\n")
        self.call("SetServing")
        self.assert_exits(self.cli("health"), 1, "^not serving$")
        self.assertEqual(json.loads(self.cli("health", "--json").stdout), {"status": "not serving", "threads": 1})
        self.assertEqual(self.call("Echo"), [{}])

    def test_dead_and_stopped_servers(self):
        self.server.address
        self.server.process.send_signal(signal.SIGSTOP)
        for _ in range(2):
            for words in (["health"], ["stats"], ["list"], ["call", "7"]):
                self.assert_exits(self.cli(*words, "--timeout", "200ms"), 1, "DEADLINE_EXCEEDED|UNAVAILABLE")
            self.server.kill()

    def test_stats_show_sessions_and_methods(self):
        self.call("Echo")
        self.cli("call", "probe.Probe/Fail", "-d", '{"code": 2}')
        self.spawn("Hang", "--timeout", "1h")
        wait_until(lambda: self.count("hanging"))
        [thread] = json.loads(self.output("stats", "--json"))["threads"]
        methods = {method["name"]: method for method in thread["methods"]}
        self.assertEqual(
            [
                [methods["probe.Probe." + name][key] for key in ("kind", "active", "started", "succeeded", "failed")]
                for name in ("Echo", "Fail", "Hang", "Chat")
            ],
            [["call", 0, 1, 1, 0], ["call", 0, 1, 0, 1], ["call", 1, 1, 0, 0], ["stream", 0, 0, 0, 0]],
        )
        self.assertEqual(len(thread["incoming"]), thread["figures"]["server_sessions"])
        self.assertGreaterEqual(sum(session["active_calls"] for session in thread["incoming"]), 2)
        self.assertRegex(self.output("stats"), r"probe\.Probe\.Hang +\d+ +call +1 +1 +0 +0")

    def test_stats_reach_every_thread(self):
        peer = self.server.address
        for flags in ([], ["--single-port"]):
            self.server = self.start_server("--threads", "3", "--peer", peer, *flags)
            threads = json.loads(self.output("stats", "--json"))["threads"]
            self.assertEqual([thread["thread"] for thread in threads], [0, 1, 2])
            for thread in threads:
                [session] = thread["outgoing"]
                self.assertEqual([session[key] for key in ("address", "state", "path")], [peer, "connected", "network"])
                self.assertGreater(min(session["rtt_us"], thread["round_trip_us"]), 0)


class Guarded(ProgramTest):
    def check(self, server_flags, right_flags, reason):
        connect = ("--connect", self.start_server(*server_flags).address)
        for words in (["list"], ["describe"], ["stats"], ["call", "probe.Probe/Echo"]):
            self.assert_exits(run(CLI, *words, *connect), 1, reason)
            if right_flags:
                self.assertEqual(run(CLI, *words, *connect, *right_flags).returncode, 0)
        return connect

    def test_keys(self):
        keys = ["--key-file", make_key_file()]
        self.check(keys, keys, "UNAUTHENTICATED")

    def test_interceptor(self):
        self.check(["--token", "open"], ["-H", "token: open"], "PERMISSION_DENIED.*no token")

    def test_switched_off(self):
        connect = self.check(["--secretive"], None, "switched off")
        self.assertEqual(run(CLI, "call", "probe.Probe/Echo", "--proto", PROBE_PROTO, *connect).stdout, b"{}\n")


if __name__ == "__main__":
    unittest.main()
