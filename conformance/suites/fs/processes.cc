// Other processes: forked, killed, exiting, or sharing the store. A child that
// is to load the plugin for itself is forked before the case has loaded it.

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <mutex>
#include <thread>

#include "suites/fs/suite.h"
#include "suites/resources.h"

namespace mortise::conformance {
namespace {

void ForkWithReader(Store& store) {
  const auto file = LargestFile(store.Sample());
  const std::string start = file.second.substr(0, 5000);
  const auto reader = store.OpenReader(file.first);
  const auto use = [&] {
    store.Stat(file.first);
    ExpectBytes(ReadRange(*reader, 0, 5000), start, "an inherited reader");
    ExpectBytes(ReadRange(*store.OpenReader(file.first), 0, 5000), start,
                "a new reader");
  };
  store.trial().BlameCrashOn(Rule::kFork);
  // A sanitizer's allocator does not itself survive a fork during a call.
  std::mutex turn;
  const bool take_turns = Sanitized();
  const auto wait_for_turn = [&] {
    return take_turns ? std::unique_lock(turn) : std::unique_lock<std::mutex>();
  };
  WhileRepeating(
      take_turns ? 1 : 2,
      [&] {
        const auto lock = wait_for_turn();
        use();
      },
      [&] {
        for (int i = 0; i < 16; ++i) {
          std::this_thread::sleep_for(std::chrono::microseconds(200));
          const auto lock = wait_for_turn();
          store.trial().InChild(use);
        }
      });
}

void ForkWithWriter(Store& store) {
  const std::string content = Pattern(300'000);
  Tree tree = {{"a", "a"}, {"b", "b"}};
  store.Create(tree);
  auto writer = store.Begin("file", content);
  std::unique_ptr<Cursor> cursor;
  if (store.claims(MORTISE_FS_LIST)) {
    store.Create({{"dir/a", "a"}, {"dir/b", "b"}});
    tree.insert({{"dir/a", "a"}, {"dir/b", "b"}});
    cursor =
        Must(store.fs().OpenCursor({}, store.Path("dir"), 0), "open_cursor");
  }
  store.trial().BlameCrashOn(Rule::kFork);
  store.trial().InChild([&] {
    writer.reset();
    cursor.reset();
    store.Write("child", "written in the child");
    ExpectBytes(store.Read("child"), "written in the child",
                "the child's file");
    store.ReleaseInstance();
  });
  // Whether the parent sees the child's file is for [shared] to say.
  if (store.TryRead("child").ok()) tree["child"] = "written in the child";
  Must(writer->Write({}, "end"), "write, after the child released the writer");
  Must(writer->Commit({}), "commit, after the child released the writer");
  tree["file"] = content + "end";
  store.ExpectTree(tree, "the parent's commit");
  if (!cursor) return;
  int64_t listed = 0;
  while (const auto count =
             std::ssize(Must(cursor->Next({}), "next_entries"))) {
    listed += count;
  }
  ExpectNumber(listed, 2, "entries from a cursor that the child released");
}

void KilledWhileWriting(Store& store) {
  store.trial().InChild(
      [&] {
        store.Write("old", "old content");
        const auto replacing = store.Begin("old", Pattern(9 << 20));
        const auto creating = store.Begin("new", Pattern(70'000));
        std::raise(SIGKILL);
      },
      SIGKILL);
  store.ExpectTree({{"old", "old content"}}, "the writing process was killed");
}

void KilledWhileCommitting(Store& store) {
  constexpr int kKills = 6;
  const std::string contents[] = {Pattern(300'000, 1), Pattern(200'000, 2)};
  for (int kill = 0; kill < kKills; ++kill) {
    const std::chrono::microseconds delay(store.trial().random()() % 4000);
    store.trial().InChild(
        [&] {
          store.Write(Cat(kill), contents[0]);
          std::thread([delay] {
            std::this_thread::sleep_for(delay);
            std::raise(SIGKILL);
          }).detach();
          for (uint64_t i = 1;; ++i) store.Write(Cat(kill), contents[i % 2]);
        },
        SIGKILL);
  }
  for (int kill = 0; kill < kKills; ++kill) {
    const std::string content = store.Read(Cat(kill));
    Expect(content == contents[0] || content == contents[1],
           "a file whose writer was killed", "the old content or the new",
           DescribeBytes(content));
  }
}

void SeenFromAnotherProcess(Store& store) {
  store.trial().InChild([&] { store.Write("file", "from the child"); });
  store.ExpectTree({{"file", "from the child"}},
                   "another process committed it");
}

void SeenFromAnotherInstance(Store& store) {
  Store other(store.trial());
  const auto expect = [&](const Tree& tree) {
    other.ExpectTree(tree, "a change through another instance", {"file"});
  };
  try {
    expect({});
    for (const char* content : {"one", "two", "longer"}) {
      store.Write("file", content);
      expect({{"file", content}});
    }
    if (!store.claims(MORTISE_FS_REMOVE)) return;
    Must(store.fs().RemoveFile({}, store.Path("file")), "remove_file");
    expect({});
  } catch (Breach& breach) {
    // A stale cache shows as listing, stat and reading that disagree.
    breach.rule = Rule::kShared;
    throw;
  }
}

void ExitWithHandlesOpen(Store& store) {
  const std::string name = LargestFile(store.Sample()).first;
  const auto reader = store.OpenReader(name);
  ReadRange(*reader, 0, 100);
  const auto cursor = store.fs().OpenCursor({}, store.Path(""), 0);
  const auto mapped = reader->Map({});
  const auto writer = store.trial().options().expect.empty()
                          ? store.Begin("unfinished", Pattern(70'000))
                          : nullptr;
  store.trial().Exit();
}

}  // namespace

void AddProcessCases(StoreSuite& suite) {
  constexpr uint64_t kShared = MORTISE_FS_WRITE | MORTISE_FS_SHARED;
  suite.Add("fork/reader", Rule::kFork, kNeedsSample | MORTISE_FS_FORK_SAFE,
            "A child forked with calls in flight can use the instance and a "
            "reader, and so can the parent.",
            ForkWithReader);
  suite.Add("fork/writer", Rule::kFork, MORTISE_FS_WRITE | MORTISE_FS_FORK_SAFE,
            "A child that releases what it inherits does not harm the parent's "
            "writer or cursor.",
            ForkWithWriter);
  suite.Add("kill/writing", Rule::kAtomicCommit,
            kShared | MORTISE_FS_ATOMIC_COMMIT,
            "A process that is killed with writers open leaves no trace.",
            KilledWhileWriting);
  suite.Add("kill/committing", Rule::kAtomicCommit,
            kShared | MORTISE_FS_ATOMIC_COMMIT,
            "A process that is killed at a random moment leaves a whole file.",
            KilledWhileCommitting);
  suite.Add("shared/process", Rule::kShared, kShared,
            "What one process commits, another sees.", SeenFromAnotherProcess);
  suite.Add("shared/instance", Rule::kShared, kShared,
            "An instance sees at once what another has changed.",
            SeenFromAnotherInstance);
  suite.Add("exit/handles-open", Rule::kExit, kNeedsSample,
            "The process can exit with readers, cursors and writers open.",
            ExitWithHandlesOpen);
}

}  // namespace mortise::conformance
