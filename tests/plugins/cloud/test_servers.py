"""The launcher of the servers, which runs beside tests that open many sockets."""

import contextlib
import socket
import unittest

from programs import servers

# Were the ports not held, about 30 of the sockets below would be given one.
RESERVED, SOCKETS = 200, 4000


class ReservedPorts(unittest.TestCase):
    def setUp(self):
        server = servers.Server(self.enterContext(contextlib.ExitStack()))
        self.ports = {server.reserve_port() for _ in range(RESERVED)}

    def test_each_is_given_once(self):
        self.assertEqual(len(self.ports), RESERVED)

    def test_no_other_listener_is_given_one(self):
        for _ in range(SOCKETS):
            with socket.create_server(("127.0.0.1", 0)) as listener:
                self.assertNotIn(listener.getsockname()[1], self.ports)

    def test_the_server_can_listen_on_its_own(self):
        address = ("127.0.0.1", min(self.ports))
        with (
            socket.create_server(address) as listener,
            socket.create_connection(address) as client,
            listener.accept()[0] as accepted,
        ):
            client.sendall(b"x")
            self.assertEqual(accepted.recv(1), b"x")
