"""Plants bugs in a copy of the sftp plugin, one at a time, for `mortise check` to catch.

    ./dev test planted [BUG...]

The copy is built against the package, as a vendor's plugin is. The bug `size-in-32-bits`
needs --large, and so 4 GiB of disk.
"""

import json
import shutil
import sys
from typing import NamedTuple

import sshd
from programs import BUILD, ROOT, TOOL, run

WORK = BUILD / "planted"

# Only the file with the bug is compiled again, and that without optimising.
PROJECT = """cmake_minimum_required(VERSION 3.22)
project(planted CXX)
find_package(Mortise REQUIRED COMPONENTS sdk)
find_package(libssh REQUIRED)
find_package(OpenSSL REQUIRED)
file(GLOB ours *.cc)
file(GLOB of_ssh ssh/*.cc)
mortise_add_plugin(sftp SOURCES ${ours} ${of_ssh} LIBRARIES Mortise::sdk ssh OpenSSL::Crypto)
target_include_directories(sftp PRIVATE .)
target_compile_definitions(sftp PRIVATE MORTISE_VERSION="planted")
target_precompile_headers(sftp PRIVATE <mortise/sdk/plugin.h> <thread> <deque> <set>)
set_target_properties(sftp PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${of_ssh} PROPERTIES UNITY_GROUP ssh)
"""


class Bug(NamedTuple):
    name: str
    case: str  # It must fail,
    rule: str  # under this rule.
    file: str
    edits: dict[str, str]


ASKS_CONTEXT = "const absl::Status ended = context.Check();"


def ignoring(kind):
    return f"absl::Status ended = context.Check(); if (absl::Is{kind}(ended)) ended = {{}};"


BUGS = [
    Bug(
        "another-files-bytes",
        "outage/open/readers",
        "recovers",
        "open_file.cc",
        {
            # The handle is used on whichever connection the pool has now.
            "// 4 MiB,": "std::map<const OpenFile*, Pool*> pools; std::mutex guard; //",
            "auto file = std::make_unique<OpenFile>();": """
                auto file = std::make_unique<OpenFile>();
                { std::lock_guard lock(guard); pools[file.get()] = &pool; }""",
            "return pin_.Run(context,": """
                Pool* pool = (std::lock_guard(guard), pools[this]);
                return pool->Run(context,""",
        },
    ),
    Bug(
        "stall-outlasts-deadline",
        "outage/read/stall",
        "stops-waiting",
        "session.cc",
        {ASKS_CONTEXT: ignoring("DeadlineExceeded")},
    ),
    Bug(
        "cancellation-ignored",
        "outage/read/stall",
        "stops-waiting",
        "session.cc",
        {ASKS_CONTEXT: ignoring("Cancelled")},
    ),
    Bug(
        "error-ends-file",
        "outage/read/cut",
        "no-false-end",
        "reader.cc",
        {
            "if (absl::IsOutOfRange(reply.status())) {": "if (!reply.ok()) {",
            "if (!size_) return absl::OkStatus();": "return absl::OkStatus();",
        },
    ),
    Bug(
        "error-ends-listing",
        "outage/list/cut",
        "no-false-end",
        "cursor.cc",
        {"if (ended_) break;": "if ((ended_ = !reply.ok())) return absl::OkStatus();"},
    ),
    Bug(
        "write-not-stored",
        "outage/write/cut",
        "no-false-success",
        "writer.cc",
        {
            # The lost replies to the last writes are taken for good ones.
            "MORTISE_RETURN_IF_ERROR(upload_->Flush(context));": """
                if (absl::IsUnavailable(upload_->Flush(context))) return absl::OkStatus();"""
        },
    ),
    Bug(
        "dead-after-drop",
        "outage/stat/cut",
        "recovers",
        "server.cc",
        {
            # The instance connects only once.
            "[this](const Context& context) {": """
                [this, made = false](const Context& context) mutable
                    -> absl::StatusOr<std::unique_ptr<Session>> {
                if (std::exchange(made, true)) return absl::UnavailableError("lost");"""
        },
    ),
    Bug(
        "connections-pile-up",
        "outage/stat/cut",
        "no-leak",
        "session.cc",
        {
            "if (mover_.joinable()) mover_.join();": """
                if (mover_.joinable()) mover_.join();
                const_cast<std::unique_ptr<Channel>&>(channel_).release();"""
        },
    ),
    Bug(
        "server-handles-leak",
        "outage/handles/readers",
        "no-leak",
        "open_file.cc",
        {"if (!handle_) return;": "return;"},
    ),
    Bug(
        "time-in-seconds",
        "write/modified-time",
        "modified-time",
        "protocol.cc",
        {"int64_t{modified_s.value_or(0)} * 1'000'000'000;": "modified_s.value_or(0);"},
    ),
    Bug(
        "offset-in-32-bits",
        "content/huge-offsets",
        "read-bytes",
        "reader.cc",
        {"Range range{offset, data};": "Range range{uint32_t(offset), data};"},
    ),
    Bug(
        "size-in-32-bits",
        "size/above-4-gib",
        "stat",
        "protocol.cc",
        {"info.size = static_cast<int64_t>(*size);": "info.size = uint32_t(*size);"},
    ),
    Bug(
        "folder-stays",
        "kill/writing",
        "directories",
        "plugin.cc",
        # The hidden drafts of a killed process are never cleared.
        {
            "RemoveLoneDrafts(context, server_, directory)": "absl::StatusOr<bool>(false)"
        },
    ),
]


def planted_in(text, bug):
    for old, new in bug.edits.items():
        if text.count(old) != 1:
            sys.exit(f"{bug.name} no longer applies: {bug.file} must have {old!r} once")
        text = text.replace(old, new)
    return text


def build(bug=None):
    """Brings the copy up to date, and touches only the files that differ."""
    source = ROOT / "plugins/sftp"
    files = {path.relative_to(source): path.read_text() for path in source.rglob("*.*")}
    for name, text in files.items():
        if str(name) == "CMakeLists.txt":
            text = PROJECT
        elif bug and str(name) == bug.file:
            text = planted_in(text, bug)
        copy = WORK / "source" / name
        if not copy.exists() or copy.read_text() != text:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(text)
    for copy in (WORK / "source").rglob("*.*"):
        if copy.relative_to(WORK / "source") not in files:
            copy.unlink()
    if not bug:
        package = f"-DMortise_DIR={BUILD}/lib/cmake/Mortise"
        run("cmake", "-GNinja", package, "-S", WORK / "source", "-B", WORK / "build")
    run("cmake", "--build", WORK / "build")
    return shutil.copy(
        WORK / "build/sftp.so", WORK / f"{bug.name if bug else 'sound'}.so"
    )


def check(plugin, cases):
    """Gives the result of each case, by its name."""
    quick = "Ciphers aes128-gcm@openssh.com"
    with sshd.Sshd.running(quick, subsystem=sshd.LOGGING) as server:
        flags = [
            *server.flags(durable="false"),
            *server.relay_flags(),
            *server.hook_flags(),
            *(f"--filter={case}" for case in cases),
            *(["--large", "--timeout=600"] if "size/above-4-gib" in cases else []),
        ]
        text = run(
            TOOL, "check", f"--dso={plugin}", "--format=json", *flags, status=None
        )
    return {case["name"].partition("/")[2]: case for case in json.loads(text)["cases"]}


def main(names):
    if unknown := set(names) - {bug.name for bug in BUGS}:
        sys.exit(f"no such bug: {', '.join(unknown)}")
    bugs = [bug for bug in BUGS if bug.name in names or not names]
    # A case that failed without its bug would prove nothing.
    for name, result in check(build(), {bug.case for bug in bugs}).items():
        if result["outcome"] != "pass":
            sys.exit(f"{name} does not pass with no bug: {result}")
    missed = 0
    for bug in bugs:
        result = check(build(bug), [bug.case])[bug.case]
        found = f"{result['outcome']} [{result.get('rule', {}).get('id')}]"
        caught = found == f"fail [{bug.rule}]"
        missed += not caught
        verdict = "caught" if caught else "MISSED"
        print(
            f"{verdict} {bug.name}: {bug.case}: {found} {result.get('actual', '')}",
            flush=True,
        )
    print(f"{len(bugs) - missed} passed, {missed} failed")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
