"""Host keys, logins and configuration work as they do in ssh."""

import os
import shutil
import socket
import subprocess
import threading

import sshd
from fixture import WithServer, wait_until
from programs import TOOL, run


class WithConfig(WithServer):
    def config(self, *lines):
        """A file for the alias `box`. Its own lines keep ssh from the user's files."""
        path = self.local / "config"
        own_key = any(line.startswith("IdentityFile") for line in lines)
        rest = [
            "HostName 127.0.0.1",
            f"Port {self.server.port}",
            f"User {sshd.USER}",
            f"UserKnownHostsFile {self.server.known_hosts}",
            "GlobalKnownHostsFile none",
            *([] if own_key else [f"IdentityFile {self.server.key}"]),
        ]
        path.write_text("\n".join(["Host box", *lines, "Host *", *rest, ""]))
        return path

    def log_in(self, *lines, status=0, uri="sftp://box/~/", flags=(), **variables):
        config = f"-osftp:config={self.config(*lines)}"
        return run(TOOL, "stat", config, *flags, uri, status=status, **variables)

    def refused(self, *lines, **arguments):
        return self.log_in(*lines, status=1, **arguments)


class HostKeys(WithConfig):
    host_keys = ("ecdsa", "ed25519", "rsa")

    def setUp(self):
        super().setUp()
        self.name = f"[127.0.0.1]:{self.server.port}"
        self.key = sshd.public_key(self.server.folder / "ed25519")
        self.other = sshd.make_key(self.local / "other", kind="ed25519")

    def knowing(self, text, keyword="UserKnownHostsFile"):
        path = self.local / keyword
        path.write_text(text)
        return f"{keyword} {path}"

    def test_an_unknown_key_is_refused_with_its_fingerprint_and_a_line_that_works(self):
        listed = run("ssh-keygen", "-lf", self.server.folder / "ed25519.pub")
        logins = self.server.log().count("Accepted")
        message = self.refused(self.knowing(""), "StrictHostKeyChecking no")
        self.assertIn(f"{listed.split()[1]}) is not known", message)
        self.assertEqual(self.server.log().count("Accepted"), logins)
        self.assertEqual((self.local / "UserKnownHostsFile").read_text(), "")
        self.log_in(self.knowing(message.rpartition("': ")[2]))

    def test_a_changed_key_is_refused_with_the_line_that_differs(self):
        message = self.refused(self.knowing(f"# mine\n{self.name} {self.other}\n"))
        self.assertRegex(message, "SHA256:.* has changed: .*File:2 .*ssh-keygen -R")

    def test_a_file_means_what_it_means_to_ssh(self):
        name, key = self.name, self.key
        rsa = sshd.public_key(self.server.folder / "rsa")
        (self.local / "hashed").write_text(f"{name} {key}\n")
        run("ssh-keygen", "-Hf", self.local / "hashed")
        for text, trusted in [
            ((self.local / "hashed").read_text(), True),
            (f"{name} {rsa}\n", True),
            (f"a,[127.0.?.*]:*\t{key} a comment\r\n", True),
            (f"{name} {self.other}\n{name} new-kind AAAA\n{name} {key}", True),
            (f"[127.0.0.1]:1 {key}\n", False),
            (f"127.0.0.1 {key}\n", True),
            (f"127.0.0.1 {key}\n{name} {self.other}\n", False),
            (f"[*,!{name} {key}\n", False),
            (f"{name} {key}\n@revoked * {key}\n", False),
            (f"@cert-authority * {key}\n", False),
        ]:
            with self.subTest(text):
                self.log_in(self.knowing(text), status=0 if trusted else 1)
                ssh = ["ssh", "-F", self.local / "config", "-oBatchMode=yes"]
                run(*ssh, "box", "true", status=0 if trusted else 255)

    def test_the_global_file_and_an_alias_are_used(self):
        known = self.knowing(f"vault {self.key}\n", "GlobalKnownHostsFile")
        self.log_in(self.knowing(""), known, "HostKeyAlias vault")

    def test_a_list_of_revoked_keys_is_honoured_or_refused(self):
        key = sshd.public_key(self.server.folder / "ecdsa")
        self.log_in(self.knowing(self.other, "RevokedHostKeys"))
        self.assertIn("is revoked", self.refused(self.knowing(key, "RevokedHostKeys")))
        krl = self.local / "krl"
        self.assertIn("cannot read", self.refused(f"RevokedHostKeys {krl}"))
        run("ssh-keygen", "-kf", krl, self.server.folder / "ecdsa.pub")
        self.assertIn("KRL", self.refused(f"RevokedHostKeys {krl}"))

    def test_the_address_is_checked_if_that_is_asked_for(self):
        known = self.knowing(f"vault {self.key}\n{self.name} {self.other}\n")
        self.log_in(known, "HostKeyAlias vault")
        message = self.refused(known, "HostKeyAlias vault", "CheckHostIP yes")
        self.assertIn("has changed", message)

    def test_limits_on_algorithms_are_honoured(self):
        rsa = self.knowing(f"* {sshd.public_key(self.server.folder / 'rsa')}\n")
        self.refused(rsa, "RequiredRSASize 4096")
        self.assertIn("has changed", self.refused(rsa, "HostKeyAlgorithms -rsa*"))
        self.assertIn("no match", self.refused("Ciphers aes128-cbc"))
        message = self.refused("KexAlgorithms sntrup761x25519-sha512@openssh.com")
        self.assertIn("KexAlgorithms", message)


class Logins(WithConfig):
    settings = ("TrustedUserCAKeys {folder}/ecdsa.pub", "MaxAuthTries 3")

    def key(self, name="key", *flags, authorized=True, **arguments):
        public = sshd.make_key(self.local / name, *flags, **arguments)
        if authorized:
            self.server.authorize(public)
        return f"IdentityFile {self.local / name}"

    def agent(self, *names):
        path = self.local / "agent"
        agent = subprocess.Popen(
            ["ssh-agent", "-Da", path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        self.enterContext(agent)
        self.addCleanup(agent.kill)
        wait_until(path.exists)
        run("ssh-add", *(self.local / name for name in names), SSH_AUTH_SOCK=path)
        return path

    def test_each_kind_of_key_file_works(self):
        self.log_in(self.key("ed25519", kind="ed25519"))
        self.log_in(self.key("rsa", "-b2048", kind="rsa"))

    def test_a_locked_key_needs_its_passphrase_and_nothing_prompts(self):
        for form in ["RFC4716", "PEM"]:
            key = self.key(form, "-m", form, passphrase="swordfish")
            message = self.refused(key, input="swordfish\n")
            self.assertIn("option passphrase", message)
            self.assertNotIn("Enter", message)
            self.log_in(key, flags=["-osftp:passphrase=swordfish"])

    def test_a_key_that_others_may_read_is_not_used(self):
        key = self.key()
        (self.local / "key").chmod(0o644)
        self.assertIn("chmod 600", self.refused(key))

    def test_a_certificate_beside_a_key_is_used(self):
        key = self.key(authorized=False)
        self.assertIn("was tried", self.refused(key))
        shutil.copy(self.server.folder / "ecdsa", self.local / "authority")
        sign = ["ssh-keygen", "-s", self.local / "authority", "-Ix", "-n", sshd.USER]
        run(*sign, self.local / "key.pub")
        self.log_in(key)

    def test_the_agent_is_used_unless_the_configuration_says_otherwise(self):
        self.key(kind="ed25519")
        agent = self.agent("key")
        absent = f"IdentityFile {self.local}/absent"
        self.log_in(absent, SSH_AUTH_SOCK=agent)
        self.log_in(absent, f"IdentityAgent {agent}")
        self.refused(absent, "IdentityAgent none", SSH_AUTH_SOCK=agent)
        self.refused(absent, "IdentitiesOnly yes", SSH_AUTH_SOCK=agent)
        self.log_in(SSH_AUTH_SOCK=self.local / "no agent")

    def test_the_agents_key_that_is_named_goes_before_too_many_others(self):
        for name in "abc":
            self.key(name, authorized=False)
        named = self.key()
        agent = self.agent(*"abc", "key")
        (self.local / "key").unlink()
        self.log_in(named, SSH_AUTH_SOCK=agent)
        self.log_in(named, "IdentitiesOnly yes", SSH_AUTH_SOCK=agent)
        self.assertIn("Too many", self.refused(SSH_AUTH_SOCK=agent))

    def test_an_agent_that_never_answers_does_not_outlast_the_time_limit(self):
        with socket.socket(socket.AF_UNIX) as agent:
            agent.bind(str(self.local / "agent"))
            agent.listen()
            message = self.refused(
                "ConnectTimeout 1", SSH_AUTH_SOCK=self.local / "agent"
            )
        self.assertIn("no login within 1000 ms", message)

    def test_a_password_is_sent_once_and_only_where_it_is_allowed(self):
        no_key = "PubkeyAuthentication no"
        right = [f"-osftp:password={sshd.PASSWORD}"]
        self.log_in(no_key, flags=right)
        self.assertIn("option identity or password", self.refused(no_key))
        self.refused(no_key, "PasswordAuthentication no", flags=right)
        self.refused(no_key, "PreferredAuthentications publickey", flags=right)
        message = self.refused(no_key, flags=["-osftp:password=hunter2"])
        self.assertIn("the password was tried", message)
        self.assertEqual(self.server.log().count("Failed password"), 1)

    def test_a_password_goes_to_one_server(self):
        both = [f"-osftp:password={sshd.PASSWORD}", "sftp://another/"]
        self.assertRegex(self.log_in(flags=both, status=2), "password.*sftp://another")

    def test_the_users_own_files_are_the_default(self):
        """nss_wrapper gives the user another home, and a script hides /etc/ssh."""
        own = self.local / ".ssh"
        own.mkdir()
        self.server.authorize(sshd.make_key(own / "id_ed25519", kind="ed25519"))
        shutil.copy(self.server.known_hosts, own / "known_hosts")
        lines = (
            f"HostName 127.0.0.1\nPort {self.server.port}\nGlobalKnownHostsFile none"
        )
        (own / "config").write_text(lines)
        entry = f"{sshd.USER}:x:{os.getuid()}:{os.getgid()}::{self.local}:/bin/sh\n"
        (self.local / "passwd").write_text(entry)
        script = f'#!/bin/sh\nexec {shutil.which("ssh")} -F {own}/config "$@"\n'
        (self.local / "ssh").write_text(script)
        (self.local / "ssh").chmod(0o755)
        run(
            TOOL,
            "stat",
            "sftp://box/~/",
            PATH=self.local,
            LD_PRELOAD=sshd.NSS_WRAPPER,
            NSS_WRAPPER_PASSWD=self.local / "passwd",
            NSS_WRAPPER_GROUP=self.server.folder / "group",
        )


class TwoFactors(WithConfig):
    settings = ("AuthenticationMethods password,publickey",)

    def test_a_server_may_want_a_password_and_then_a_key(self):
        self.refused()
        self.log_in(flags=[f"-osftp:password={sshd.PASSWORD}"])


class Configuration(WithConfig):
    settings = ("DisableForwarding no", "PermitOpen 127.0.0.1:*")

    def test_the_uri_overrides_the_file(self):
        self.log_in(
            "User nobody-here",
            "Port 1",
            uri=self.server.uri(address=f"box:{self.server.port}"),
        )

    def test_tokens_includes_and_matches_are_followed(self):
        shutil.copy(self.server.key, self.local / f"{sshd.USER}@box")
        (self.local / "more").write_text(
            "Match originalhost box\nIdentityFile ${KEYS}/%r@%n"
        )
        absent = f"IdentityFile {self.local}/absent"
        self.log_in(absent, f"Include {self.local}/more", KEYS=self.local)

    def test_a_jump_host_is_used(self):
        logins = self.server.log().count("Accepted")
        self.log_in(f"ProxyJump {sshd.USER}@gate:{self.server.port}")
        self.assertEqual(self.server.log().count("Accepted"), logins + 2)

    def test_a_proxy_command_is_used_and_never_gone_round(self):
        self.log_in(f"ProxyCommand ssh -F {self.local}/config -W %h:%p gate")
        message = self.refused("ProxyCommand echo no way to %h >&2")
        self.assertIn("no way to 127.0.0.1", message)

    def test_what_cannot_be_honoured_is_refused(self):
        for line in [
            "KnownHostsCommand /bin/true",
            "BindAddress 127.0.0.1",
            "Typo yes",
        ]:
            self.assertIn(line.split()[0].lower(), self.refused(line).lower())

    def test_keys_are_renewed_as_often_as_it_says(self):
        content = os.urandom(1 << 20)
        (self.local / "file").write_bytes(content)
        config = self.config("Host *", "RekeyLimit 64K")
        self.tool("cp", self.local / "file", self.uri, config=config)
        self.tool("cp", f"{self.uri}/file", self.local / "back", config=config)
        self.assertEqual((self.local / "back").read_bytes(), content)

    def test_an_authority_is_never_taken_for_a_flag_or_a_command(self):
        for authority in [
            "",
            "-v",
            "-v@box",
            "a b",
            "$(id)@box",
            "box:0",
            "box:x",
            "::1",
        ]:
            message = self.refused(uri=f"sftp://{authority}/")
            self.assertIn("sftp://[user@]host[:port]/path", message)
        message = self.refused(uri="sftp://me:hunter2@box/")
        self.assertIn("option password", message)
        self.assertNotIn("hunter2", message)


class Crowded(WithServer):
    def test_a_client_that_is_turned_away_tries_again(self):
        """A door that hangs up twice, as sshd does past MaxStartups, and then is sshd."""
        door = self.enterContext(socket.create_server(("127.0.0.1", 0)))

        def serve():
            for _ in range(2):
                with door.accept()[0] as client:
                    client.sendall(b"Exceeded MaxStartups\r\n")
            with door.accept()[0] as client:
                self.server.serve(client)

        threading.Thread(target=serve, daemon=True).start()
        address = f"127.0.0.1:{door.getsockname()[1]}"
        self.tool("stat", self.server.uri(address=address))
