"""OpenSSH's server on 127.0.0.1, with keys, a user and a home of its own.

It never runs as root, so that it can be denied access, and it reads nothing of the
machine's ssh. nss_wrapper gives it its one user. As a program, this file is the hooks of
`mortise check`:

    sshd.py FOLDER fill|unfill|restart|handles
"""

import contextlib
import os
import re
import resource
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mortise"
PROGRAMS = [CACHE / "sshd/usr/sbin/sshd", CACHE / "sshd/usr/lib/openssh/sftp-server"]
NSS_WRAPPER = Path(
    "/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libnss_wrapper.so"
)
INSTALLED = all(path.exists() for path in [*PROGRAMS, NSS_WRAPPER])
REMEDY = "./dev test unpacks sshd and installs libnss-wrapper"

USER = "tester"
PASSWORD = "open sesame"
# From `openssl passwd -5 -salt test`.
HASHED_PASSWORD = "$5$test$Boz.quMKIKzS.UJFIgQ3KHTiNNKuZMECQKH61uLGij4"
UID, GID = (65534, 65534) if os.getuid() == 0 else (os.getuid(), os.getgid())
AS_USER = {"user": UID, "group": GID, "extra_groups": []} if os.getuid() == 0 else {}

# For `handles`, each session logs its requests to a file that is named for its process.
LOGGING = "exec {folder}/sftp-server -e -l DEBUG1 2>{folder}/sessions/$$"


def make_key(path, *flags, kind="ecdsa", passphrase=""):
    """Gives the public key, as a file of keys has it."""
    command = ["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-a", "1", *flags]
    subprocess.run([*command, "-f", path], check=True)
    return public_key(path)


def public_key(path):
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


def give_away(*paths):
    """Makes the server's user their owner."""
    for path in paths:
        os.chown(path, UID, GID, follow_symlinks=False)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def family(pid):
    """A process and all that descend from it."""
    children = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parent = int(stat.read_text().rpartition(") ")[2].split()[1])
            children.setdefault(parent, []).append(int(stat.parent.name))
    members = [pid]
    for member in members:
        members += children.get(member, [])
    return members


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    while any(map(is_running, pids)):
        time.sleep(0.005)


class Sshd:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.key = self.folder / "user_key"
        self.known_hosts = self.folder / "known_hosts"
        self.process = None

    @classmethod
    @contextlib.contextmanager
    def running(cls, *settings, subsystem="internal-sftp", host_keys=("ecdsa",)):
        """`settings` are lines of sshd_config, which override those below."""
        server = cls(Path(tempfile.mkdtemp(prefix="mortise-sshd-")).resolve())
        try:
            server.furnish(settings, subsystem, host_keys)
            server.start()
            yield server
        finally:
            server.stop()
            subprocess.run(["chmod", "-R", "u+rwX", server.folder], check=False)
            shutil.rmtree(server.folder)

    def furnish(self, settings, subsystem, host_keys):
        folder = self.folder
        # Root's cache is closed to the server's user.
        for program in PROGRAMS:
            shutil.copy(program, folder)
        for name in ["home", "sessions"]:
            (folder / name).mkdir()
        keys = [make_key(folder / kind, kind=kind) for kind in host_keys]
        # A relay has a port of its own.
        self.known_hosts.write_text(f"[127.0.0.1]:* {keys[0]}\n")
        (folder / "authorized_keys").write_text(make_key(self.key) + "\n")
        entry = f"{USER}:{HASHED_PASSWORD}:{UID}:{GID}::{self.home}:/bin/sh\n"
        (folder / "passwd").write_text(entry)
        (folder / "group").write_text(f"{USER}:x:{GID}:\n")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            (folder / "port").write_text(str(probe.getsockname()[1]))
        lines = [
            *settings,
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {folder / kind}" for kind in host_keys),
            f"AuthorizedKeysFile {folder}/authorized_keys",
            f"Subsystem sftp {subsystem}",
            "PidFile none",
            "StrictModes no",
            "PermitUserRC no",
            "MaxStartups 100",
            "DisableForwarding yes",
            "KbdInteractiveAuthentication no",
        ]
        text = "\n".join(lines).replace("{folder}", str(folder))
        (folder / "sshd_config").write_text(text + "\n")
        give_away(folder, *folder.iterdir())
        os.chown(self.key, os.getuid(), os.getgid())

    @property
    def port(self):
        return int((self.folder / "port").read_text())

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def log(self):
        return (self.folder / "log").read_text()

    def spawn(self, flag, stream):
        folder = self.folder
        return subprocess.Popen(
            [folder / "sshd", flag, "-f", folder / "sshd_config", "-E", folder / "log"],
            env={
                "LD_PRELOAD": str(NSS_WRAPPER),
                "NSS_WRAPPER_PASSWD": str(folder / "passwd"),
                "NSS_WRAPPER_GROUP": str(folder / "group"),
            },
            stdin=stream,
            stdout=stream,
            stderr=subprocess.DEVNULL,
            umask=0o022,
            # Python ignores SIGXFSZ, and so must a server that `fill` limits.
            restore_signals=False,
            **AS_USER,
        )

    def serve(self, client):
        """Serves one socket that was accepted elsewhere, to its end."""
        self.spawn("-i", client).wait()

    def start(self):
        # With -r it does not start itself anew for each connection.
        self.process = self.spawn("-Dr", subprocess.DEVNULL)
        (self.folder / "pid").write_text(str(self.process.pid))
        while self.process.poll() is None:
            with (
                contextlib.suppress(OSError),
                socket.create_connection(("127.0.0.1", self.port)) as probe,
            ):
                if probe.recv(4) == b"SSH-":
                    return
            time.sleep(0.005)
        raise RuntimeError(f"sshd has exited: {self.log()}")

    def stop(self):
        if (self.folder / "pid").exists():
            kill(family(self.pid))
        if self.process:
            self.process.wait()

    def drop_connections(self):
        kill(family(self.pid)[1:])

    def authorize(self, key):
        with (self.folder / "authorized_keys").open("a") as keys:
            keys.write(key + "\n")

    def uri(self, path="/~/", address=None):
        return f"sftp://{USER}@{address or f'127.0.0.1:{self.port}'}{path}"

    def options(self):
        """What the plugin needs in order to log in, without ssh's own files."""
        return {"config": "none", "known_hosts": self.known_hosts, "identity": self.key}

    def flags(self, **more):
        pairs = (self.options() | more).items()
        return [
            word for name, value in pairs for word in ["-o", f"sftp:{name}={value}"]
        ]

    def relay_flags(self):
        root = self.uri(self.home, "{relay}")
        return [f"--relay=127.0.0.1:{self.port}", f"--root={root}"]

    def hook_flags(self):
        """`handles` needs the subsystem LOGGING."""
        this = f"'{sys.executable}' -BS '{Path(__file__).resolve()}' '{self.folder}'"
        names = ["fill", "unfill", "restart", "handles"]
        return [
            *(f"--hook={name}={this} {name}" for name in names),
            '--hook=deny=chmod 0 "$MORTISE_HOOK_PATH"',
            '--hook=allow=chmod 755 "$MORTISE_HOOK_PATH"',
        ]

    # The hooks.

    def fill(self, size=256 << 10):
        """A limit on the size of files needs no privilege, as a small volume would."""
        if AS_USER:
            os.setresgid(GID, GID, GID)
            os.setresuid(UID, UID, UID)
        for pid in family(self.pid):
            with contextlib.suppress(ProcessLookupError):
                hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)[1]
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (size or hard, hard))

    def unfill(self):
        self.fill(None)

    def restart(self):
        self.stop()
        self.start()

    def handles(self):
        """From the logs, since sftp-server hides its descriptors from /proc."""
        count = 0
        for log in (self.folder / "sessions").iterdir():
            if is_running(log.name):
                text = log.read_bytes()
                count += text.count(b": sent handle ")
                count -= len(re.findall(rb'(?m)^(forced )?close(dir)? "', text))
        return count


if __name__ == "__main__":
    answer = getattr(Sshd(sys.argv[1]), sys.argv[2])()
    if answer is not None:
        print(answer)
