"""What the conformance suite cannot see: the server's own disk, and servers that differ."""

import contextlib
import os
import shutil
import signal
import stat
import sys
import threading
import unittest
from pathlib import Path

import sshd
from fixture import WithServer, wait_until
from programs import BUILD, needs

sys.path.insert(0, str(BUILD / "python"))

only_as_root = unittest.skipUnless(os.getuid() == 0, "it needs files of a second user")


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


class WithFiles(WithServer):
    def setUp(self):
        super().setUp()
        self.files = self.connect()

    def connect(self, timeout=None, **more):
        needs((BUILD / "python/mortise").exists(), "set MORTISE_BUILD_PYTHON")
        import mortise

        options = self.server.options() | more
        named = {f"sftp:{name}": str(value) for name, value in options.items()}
        return mortise.FileSystem(named, timeout=timeout)

    def logins(self):
        return self.server.log().count("Accepted")


class Writing(WithFiles):
    def test_a_file_that_is_replaced_keeps_its_mode_and_is_private_meanwhile(self):
        path = self.put("file", b"old", 0o640)
        with self.files.open(f"{self.uri}/file", "wb") as file:
            file.write(b"new")
            (draft,) = self.remote.glob(".mortise-draft-*")
            self.assertEqual(mode_of(draft), 0o600)
        self.assertEqual((path.read_bytes(), mode_of(path)), (b"new", 0o640))

    def test_a_file_that_is_made_private_during_a_write_stays_so(self):
        with self.files.open(f"{self.uri}/file", "wb"):
            path = self.put("file", b"secret", 0o600)
        self.assertEqual((path.read_bytes(), mode_of(path)), (b"", 0o600))

    def test_a_new_file_gets_the_servers_umask(self):
        self.files.write_bytes(f"{self.uri}/file", b"")
        self.assertEqual(mode_of(self.remote / "file"), 0o644)

    def test_a_read_only_file_is_not_replaced(self):
        path = self.put("file", b"old", 0o444)
        with self.assertRaises(PermissionError):
            self.files.write_bytes(f"{self.uri}/file", b"new")
        self.assertEqual((path.read_bytes(), self.names()), (b"old", ["file"]))

    @only_as_root
    def test_a_group_that_cannot_be_kept_gives_its_rights_to_no_other(self):
        path = self.put("file", b"old", 0o660)
        os.chown(path, sshd.UID, 12345)
        self.files.write_bytes(f"{self.uri}/file", b"new")
        self.assertEqual((path.stat().st_gid, mode_of(path)), (sshd.GID, 0o600))

    def test_a_fifo_is_neither_read_nor_replaced(self):
        os.mkfifo(self.remote / "fifo", 0o666)
        for mode in ["rb", "wb", "ab"]:
            with self.assertRaisesRegex(OSError, "not a regular file"):
                self.files.open(f"{self.uri}/fifo", mode)

    def test_two_appenders_that_both_found_no_file_lose_nothing(self):
        large = os.urandom(5 << 20)
        with self.files.open(f"{self.uri}/log", "ab") as second:
            second.write(large)
            with self.files.open(f"{self.uri}/log", "ab") as first:
                first.write(b"first")
        self.assertEqual((self.remote / "log").read_bytes(), b"first" + large)

    def test_a_writer_does_not_add_to_a_file_that_has_replaced_its_own(self):
        file = self.files.open(f"{self.uri}/log", "wb")
        file.write(b"mine")
        file.sync()
        path = self.put("log", b"another's")
        file.write(b"more")
        self.assertRaisesRegex(OSError, "another writer", file.close)
        self.assertEqual(path.read_bytes(), b"another's")

    def test_a_stale_draft_is_hidden_and_does_not_keep_its_directory(self):
        self.put(".mortise-draft-0123456789abcdef", b"left by a killed process")
        self.assertEqual(self.files.listdir(self.uri), [])
        with self.assertRaisesRegex(ValueError, "unfinished"):
            self.files.write_bytes(f"{self.uri}/.mortise-draft-{'0' * 16}", b"")
        self.files.rmdir(self.uri)
        self.assertFalse(self.remote.exists())

    def test_a_link_is_not_copied_or_moved_onto_its_own_target(self):
        path = self.put("file", b"the only copy")
        (self.remote / "link").symlink_to("file")
        for command in [["mv"], ["cp", "-P"]]:
            ends = [f"{self.uri}/link", self.server.uri(path)]
            self.assertIn("same file", self.tool(*command, *ends, status=1))
        self.assertEqual(path.read_bytes(), b"the only copy")


class Reading(WithFiles):
    def test_a_reader_never_gives_another_files_bytes_after_a_drop(self):
        self.put("a", b"aaaa")
        self.put("b", b"bbbb")
        with self.files.open(
            f"{self.uri}/a", "rb", buffering=0, access="random"
        ) as first:
            self.server.drop_connections()
            with self.files.open(
                f"{self.uri}/b", "rb", buffering=0, access="random"
            ) as second:
                self.assertRaisesRegex(ConnectionError, "open it again", first.read)
                self.assertEqual(second.read(), b"bbbb")

    def test_many_readers_share_one_connection(self):
        self.put("file", b"content")
        before = self.logins()
        uri = f"{self.uri}/file"
        readers = [self.enterContext(self.files.open(uri, "rb")) for _ in range(100)]
        self.assertEqual({reader.read() for reader in readers}, {b"content"})
        self.assertEqual(self.logins(), before + 1)

    def test_a_child_does_not_read_a_file_that_has_replaced_its_parents(self):
        self.put("file", b"old")
        with self.files.open(
            f"{self.uri}/file", "rb", buffering=0, access="random"
        ) as reader:
            self.put("next", b"newer").rename(self.remote / "file")
            if (child := os.fork()) == 0:
                try:
                    self.assertRaisesRegex(OSError, "has changed", reader.read)
                    os._exit(0)
                finally:
                    os._exit(1)
            self.assertEqual(os.waitpid(child, 0)[1], 0)
            self.assertEqual(reader.read(), b"old")

    def test_a_file_whose_size_is_given_as_0_is_read_to_its_end(self):
        content = self.files.read_bytes(self.server.uri("/proc/version"))
        self.assertEqual(content, Path("/proc/version").read_bytes())

    def test_a_directory_that_cannot_be_searched_does_not_look_empty(self):
        self.put("file", b"")
        self.remote.chmod(0o444)
        self.assertRaises(PermissionError, self.files.listdir, self.uri)

    def test_a_server_that_falls_silent_is_given_up(self):
        files = self.connect(stall_timeout_ms=300)
        self.put("file", b"content")
        reader = None
        while not reader:  # On a busy machine, the limit may pass earlier too.
            with contextlib.suppress(ConnectionError):
                reader = files.open(
                    f"{self.uri}/file", "rb", buffering=0, access="random"
                )
        for pid in sshd.family(self.server.pid)[1:]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        self.addCleanup(self.server.drop_connections)
        with reader:
            self.assertRaisesRegex(ConnectionError, "stall_timeout_ms", reader.read)


class WithoutExtensions(WithFiles):
    subsystem = "internal-sftp -P posix-rename,fsync,lsetstat,hardlink,statvfs,limits"

    def test_new_files_are_written_appended_to_and_moved(self):
        self.files.write_bytes(f"{self.uri}/a", b"one")
        with self.files.open(f"{self.uri}/a", "ab") as file:
            file.write(b" two")
        self.files.move(f"{self.uri}/a", f"{self.uri}/b")
        self.assertEqual(self.files.listdir(self.uri), ["b"])
        self.assertEqual(self.files.read_bytes(f"{self.uri}/b"), b"one two")

    def test_a_file_is_replaced_in_steps_only_if_that_is_allowed(self):
        path = self.put("file", b"old", 0o600)
        with self.assertRaisesRegex(OSError, "atomic=false"):
            self.files.write_bytes(f"{self.uri}/file", b"new")
        self.assertEqual((path.read_bytes(), self.names()), (b"old", ["file"]))
        self.connect(atomic="false").write_bytes(f"{self.uri}/file", b"new")
        self.assertEqual((path.read_bytes(), self.names()), (b"new", ["file"]))
        self.assertEqual(mode_of(path), 0o600)

    def test_no_symlink_is_made(self):
        with self.assertRaisesRegex(OSError, "lacks the extension"):
            self.files.symlink("target", f"{self.uri}/link")
        self.assertEqual(self.names(), [])


class Faults(WithFiles):
    subsystem = "exec /usr/bin/python3 -IS {folder}/faulty_server.py"

    def faulty(self, fault, **options):
        shutil.copy(Path(__file__).with_name("faulty_server.py"), self.server.folder)
        (self.server.folder / "fault").write_text(fault)
        return self.connect(**options)

    def test_short_reads_are_completed(self):
        content = os.urandom(100_000)
        self.put("file", content)
        files = self.faulty("reads are short")
        self.assertEqual(files.read_bytes(f"{self.uri}/file"), content)

    def test_a_reply_that_cannot_be_right_is_an_error(self):
        self.put("file", b"content")
        for fault, words in [
            ("data is too long", "impossible length"),
            ("data is empty", "impossible length"),
            ("data is cut short", "impossible length"),
            ("reads end early", "shorter"),
            ("reads say OK", "wrong kind"),
            ("size is negative", "impossible size"),
            ("id is wrong", "not asked"),
            ("shell prints a greeting", "not SFTP.*Welcome"),
        ]:
            with self.subTest(fault), self.assertRaisesRegex(OSError, words):
                self.faulty(fault).read_bytes(f"{self.uri}/file")

    def test_a_listing_cannot_lead_out_of_its_directory(self):
        self.put("victim", b"")
        for fault in ["name ../out", "name ", "name a\0b", "count is too large"]:
            with self.subTest(fault), self.assertRaisesRegex(OSError, "server sent"):
                self.faulty(fault).listdir(self.uri)

    def test_a_name_that_comes_twice_is_listed_once(self):
        self.put("victim", b"")
        self.assertEqual(self.faulty("names come twice").listdir(self.uri), ["victim"])

    def test_an_append_that_fails_leaves_the_bytes_of_another(self):
        path = self.put("log", b"old ")
        files = self.faulty(f"writes fail as another appends to {path}")
        with (
            self.assertRaises(OSError) as caught,
            files.open(f"{self.uri}/log", "ab") as file,
        ):
            file.write(b"a longer record of ours")
        self.assertEqual(caught.exception.reason, "OUTCOME_UNKNOWN")
        self.assertEqual(path.read_bytes(), b"old theirs")

    def test_a_commit_survives_the_loss_of_its_rename(self):
        for fault in ["rename is lost", "reply to rename is lost"]:
            for mode in ["xb", "wb"]:
                with self.faulty(fault).open(f"{self.uri}/file", mode) as file:
                    file.write(mode.encode())
                self.assertFalse((self.server.folder / "fault").exists())
                self.assertEqual(self.names(), ["file"])
                self.assertEqual((self.remote / "file").read_text(), mode)
            (self.remote / "file").unlink()

    def test_a_handle_that_comes_too_late_is_closed(self):
        path = self.put("file", b"")
        gate = self.server.folder / "signal"
        os.mkfifo(gate)
        sshd.give_away(gate)
        files = self.faulty("open waits for a signal")
        files.stat(self.uri)

        # Opening the FIFO returns once the server has the request.
        opened = []

        def interrupt():
            opened.append(gate.open("wb"))
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt).start()
        self.assertRaises(KeyboardInterrupt, files.open, f"{self.uri}/file", "rb")
        opened[0].close()
        log = self.server.folder / "requests"
        wait_until(
            lambda: f'close "./{self.remote.name}/{path.name}"' in log.read_text()
        )
