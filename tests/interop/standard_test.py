#!/usr/bin/python3
"""The cases of gRPC's interoperability test description, against a Flit service behind the gateway."""

import gzip
import unittest

import grpc

from support import Feed, ProgramTest, Stub, frame, make_certificate, make_key_file, post, read, standard

REQUEST_SIZES = (27182, 8, 1828, 45904)
RESPONSE_SIZES = (31415, 9, 2653, 58979)
INITIAL = ("x-grpc-test-echo-initial", "test_initial_metadata_value")
TRAILING = ("x-grpc-test-echo-trailing-bin", b"\xab\xab\xab")
GZIP = grpc.Compression.Gzip


def zeros(size):
    return standard.Payload(body=bytes(size))


def large_request(**fields):
    return standard.SimpleRequest(response_size=314159, payload=zeros(271828), **fields)


def wish(*sizes, **fields):
    return standard.StreamingOutputCallRequest(response_parameters=[{"size": size} for size in sizes], **fields)


def inputs(*sizes):
    return (standard.StreamingInputCallRequest(payload=zeros(size)) for size in sizes)


class Cases:
    """A subclass's `open` starts the programs, and gives a function that opens a channel."""

    def setUp(self):
        self.new_channel = self.open()
        self.channel = self.new_channel()
        self.stub = Stub(self.channel, standard, "TestService")

    def test_empty_unary(self):
        self.assertEqual(self.stub.EmptyCall(standard.Empty()), standard.Empty())

    def test_large_unary(self):
        self.assertEqual(self.stub.UnaryCall(large_request()).payload, zeros(314159))

    def test_client_compressed_unary(self):
        for compression in (GZIP, None):
            self.assertEqual(self.stub.UnaryCall(large_request(), compression=compression).payload, zeros(314159))

    def test_client_streaming(self):
        self.assertEqual(self.stub.StreamingInputCall(inputs(*REQUEST_SIZES)).aggregated_payload_size, 74922)

    def test_server_streaming(self):
        responses = self.stub.StreamingOutputCall(wish(*RESPONSE_SIZES))
        self.assertEqual([response.payload for response in responses], [zeros(size) for size in RESPONSE_SIZES])

    def test_ping_pong(self):
        feed = Feed()
        responses = self.stub.FullDuplexCall(feed)
        for request_size, response_size in zip(REQUEST_SIZES, RESPONSE_SIZES):
            feed.add(wish(response_size, payload=zeros(request_size)))
            self.assertEqual(next(responses).payload, zeros(response_size))
        feed.close()
        self.assertEqual(list(responses), [])

    def test_empty_stream(self):
        self.assertEqual(list(self.stub.FullDuplexCall(iter(()))), [])

    def test_custom_metadata(self):
        _, unary = self.stub.UnaryCall.with_call(large_request(), metadata=(INITIAL, TRAILING))
        duplex = self.stub.FullDuplexCall(iter([wish(314159, payload=zeros(271828))]), metadata=(INITIAL, TRAILING))
        self.assertEqual(len(list(duplex)), 1)
        for call in (unary, duplex):
            self.assertEqual(call.initial_metadata().count(INITIAL), 1)
            self.assertEqual(call.trailing_metadata().count(TRAILING), 1)

    def test_status_code_and_message(self):
        status = {"code": 2, "message": "test status message"}
        self.assert_rpc_fails(
            "UNKNOWN", "^test status message$", self.stub.UnaryCall, standard.SimpleRequest(response_status=status)
        )
        self.assert_rpc_fails(
            "UNKNOWN", "^test status message$", list, self.stub.FullDuplexCall(iter([wish(response_status=status)]))
        )

    def test_special_status_message(self):
        text = "\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n"
        error = self.assert_rpc_fails(
            "UNKNOWN", "test", self.stub.UnaryCall, standard.SimpleRequest(response_status={"code": 2, "message": text})
        )
        self.assertEqual(error.details(), text)

    def test_unimplemented_method(self):
        self.assert_rpc_fails("UNIMPLEMENTED", "UnimplementedCall", self.stub.UnimplementedCall, standard.Empty())

    def test_unimplemented_service(self):
        stub = Stub(self.channel, standard, "UnimplementedService")
        self.assert_rpc_fails("UNIMPLEMENTED", "UnimplementedService", stub.UnimplementedCall, standard.Empty())

    def test_cancel_after_begin(self):
        feed = Feed()
        self.addCleanup(feed.close)
        call = self.stub.StreamingInputCall.future(feed)
        call.cancel()
        self.assertEqual(call.code(), grpc.StatusCode.CANCELLED)

    def test_cancel_after_first_response(self):
        feed = Feed(wish(31415, payload=zeros(27182)))
        self.addCleanup(feed.close)
        responses = self.stub.FullDuplexCall(feed)
        self.assertEqual(next(responses).payload, zeros(31415))
        responses.cancel()
        self.assert_rpc_fails("CANCELLED", ".", next, responses)

    def test_timeout_on_sleeping_server(self):
        feed = Feed(wish(payload=zeros(27182)))
        self.addCleanup(feed.close)
        self.assert_rpc_fails("DEADLINE_EXCEEDED", ".", next, self.stub.FullDuplexCall(feed, timeout=0.001))

    def test_concurrent_large_unary(self):
        calls = [self.stub.UnaryCall.future(large_request()) for _ in range(self.concurrent_calls)]
        for call in calls:
            self.assertEqual(call.result().payload, zeros(314159))

    def test_rpc_soak(self):
        for _ in range(10):
            self.test_large_unary()

    def test_channel_soak(self):
        for _ in range(10):
            with self.new_channel() as channel:
                response = Stub(channel, standard, "TestService").UnaryCall(large_request())
                self.assertEqual(response.payload, zeros(314159))


class Cleartext(Cases, ProgramTest):
    """Python can neither see nor set one message's compression, so those cases use bare HTTP/2."""

    concurrent_calls = 1000

    def open(self):
        self.address = self.start_gateway(self.start_server().address).address
        return lambda: self.connect(self.address)

    def call(self, method, body, *headers):
        head, messages = post(self.address, "/grpc.testing.TestService/" + method, body, *headers)
        self.assertIn("grpc-status: 0", head)
        return messages

    def test_client_compressed_streaming(self):
        first, second = (request.SerializeToString() for request in inputs(27182, 45904))
        [(_, total)] = self.call(
            "StreamingInputCall", frame(gzip.compress(first), True) + frame(second), "grpc-encoding: gzip"
        )
        self.assertEqual(standard.StreamingInputCallResponse.FromString(total).aggregated_payload_size, 73086)

    def test_server_compressed_unary(self):
        for wanted in (True, False):
            request = large_request(response_compressed={"value": wanted}).SerializeToString()
            [(compressed, response)] = self.call("UnaryCall", frame(request), "grpc-accept-encoding: gzip")
            self.assertEqual(compressed, wanted)
            response = gzip.decompress(response) if compressed else response
            self.assertEqual(standard.SimpleResponse.FromString(response).payload, zeros(314159))

    def test_server_compressed_streaming(self):
        """A Flit handler chooses for the whole stream."""
        for wanted in (True, False):
            request = wish(31415, 92653)
            request.response_parameters[0].compressed.value = wanted
            messages = self.call(
                "StreamingOutputCall", frame(request.SerializeToString()), "grpc-accept-encoding: gzip"
            )
            self.assertEqual([compressed for compressed, _ in messages], [wanted, wanted])
            bodies = [gzip.decompress(body) if wanted else body for _, body in messages]
            self.assertEqual(
                [standard.StreamingOutputCallResponse.FromString(body).payload for body in bodies],
                [zeros(31415), zeros(92653)],
            )


class TlsAndKeys(Cases, ProgramTest):
    concurrent_calls = 50

    def open(self):
        keys = make_key_file()
        certificate, key = make_certificate()
        gateway = self.start_gateway(
            self.start_server("--key-file", keys, "--threads", "2").address,
            "--threads",
            "2",
            "--key-file",
            keys,
            "--tls-cert",
            certificate,
            "--tls-key",
            key,
        )
        return lambda: self.connect(gateway.address, grpc.ssl_channel_credentials(read(certificate)))


class ThroughBothDirections(Cases, ProgramTest):
    """From gRPC to Flit, back to gRPC, and to Flit again."""

    concurrent_calls = 50

    def open(self):
        inner = self.start_gateway(self.start_server().address)
        outer = self.start_gateway(self.start_gateway(inner.address, "--to-grpc", "--threads", "2").address)
        return lambda: self.connect(outer.address)


if __name__ == "__main__":
    unittest.main()
