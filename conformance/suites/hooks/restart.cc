// A server that restarts, and so forgets every handle that it has given out. It
// then gives the same numbers to new handles, which is why each case opens
// others before it goes on with the old ones.

#include <algorithm>
#include <thread>

#include "suites/hooks/changes.h"
#include "suites/hooks/connections.h"
#include "suites/hooks/onlookers.h"
#include "suites/hooks/suite.h"

namespace mortise::conformance::hooks {
namespace {

constexpr char kBeforeRestart[] = "before a restart";
constexpr char kAcrossRestart[] = "across a restart";
constexpr char kAfterRestart[] = "after a restart";

// Runs the hook, and gathers signs that the server did restart. A plugin may
// hide that completely, so the main sign is a connection that has been closed.
class Restart {
 public:
  explicit Restart(Stage& stage) : connections_(EstablishedConnections()) {
    if (connections_.empty()) {
      RunWhileCalling(stage);
      return;
    }
    stage.Run(Hook::kRestart);
    // The news may still be on its way over the network.
    for (int i = 0; i < 20 && !noticed_; ++i) {
      noticed_ = !std::ranges::includes(EstablishedConnections(), connections_);
      if (!noticed_) std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

  // Takes the outcome of a call on a handle from before the restart.
  void Note(const absl::Status& status) { noticed_ |= !status.ok(); }

  // The case must not pass if nothing has happened to the plugin.
  void ExpectNoticed() const {
    if (noticed_) return;
    if (connections_.empty()) {
      Skip(
          "the restart left no sign: the plugin held no TCP connection, and "
          "no call failed");
    }
    FailSetup(Hook::kRestart, "it ends the server's sessions",
              "it had no effect: no connection of the plugin's was closed, and "
              "no call failed");
  }

 private:
  // For a plugin that connects anew for each call. The short deadline leaves it
  // no time to hide a refusal by trying again.
  void RunWhileCalling(Stage& stage) {
    const std::string path = stage.store().Path("");
    const auto fs = stage.store().NewInstance();
    const auto call = [&] {
      for (const int limit : {20, 500}) {
        const Context context =
            Context().WithTimeout(std::chrono::milliseconds(limit));
        noticed_ |= absl::IsUnavailable(fs->Stat(context, path, 0).status());
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    };
    WhileRepeating(1, call, [&] { stage.Run(Hook::kRestart); });
  }

  const std::set<std::string> connections_;
  bool noticed_ = false;
};

void ReadAcrossRestart(Stage& stage) {
  Store& store = stage.store();
  const Tree files = ProvideFiles(stage);
  // For each file, a reader that has read and one that has not.
  std::vector<OpenFile> old;
  for (const auto& [name, content] : files) {
    if (!content) continue;
    old.emplace_back(store.OpenReader(name), name, *content);
    Must(old.back().ReadPart(0, 100, kBeforeRestart), "read_at");
    old.emplace_back(store.OpenReader(name), name, *content);
  }
  // In a store that is read-only, the last file stands in for it.
  std::pair<std::string, std::string> decoy = {"decoy",
                                               Pattern(kBeyondBuffers, 3)};
  if (stage.writable()) {
    store.Write(decoy.first, decoy.second);
  } else {
    decoy = {files.rbegin()->first, files.rbegin()->second.value_or("")};
  }

  Restart restart(stage);
  restart.Note(old.front().ReadWhole(kAcrossRestart));
  stage.AwaitRecovery(Hook::kRestart);
  std::vector<OpenFile> decoys;
  const auto read_decoys = [&](uint64_t offset, std::string_view when) {
    for (OpenFile& file : decoys) {
      Must(file.ReadPart(offset, 100, when), Cat("a new reader ", when),
           Rule::kRecovers);
    }
  };
  while (decoys.size() < 2 * old.size()) {
    decoys.emplace_back(
        Must(store.fs().OpenReader({}, store.Path(decoy.first), {}),
             Cat("open_reader ", kAfterRestart), Rule::kRecovers),
        decoy.first, decoy.second);
  }
  read_decoys(0, kAfterRestart);
  for (OpenFile& file : old) restart.Note(file.ReadWhole(kAcrossRestart));
  old.clear();
  read_decoys(decoy.second.size() - decoy.second.size() / 100,
              "after the readers from before a restart were released");
  restart.ExpectNoticed();
}

void ListAcrossRestart(Stage& stage) {
  Store& store = stage.store();
  const Tree tree = ProvideEntries(stage);
  const auto begin = [&](size_t count, const char* when) {
    std::vector<OpenListing> listings;
    while (listings.size() < count) {
      Must(listings.emplace_back(store, tree).ReadBatch(when),
           Cat("listing ", when));
    }
    return listings;
  };
  std::vector<OpenListing> old = begin(2, kBeforeRestart);

  Restart restart(stage);
  restart.Note(old.front().ReadRest(kAcrossRestart));
  stage.AwaitRecovery(Hook::kRestart);
  std::vector<OpenListing> decoys = begin(4, kAfterRestart);
  for (OpenListing& each : old) restart.Note(each.ReadRest(kAcrossRestart));
  old.clear();
  for (OpenListing& each : decoys) {
    Must(each.ReadRest(kAfterRestart), Cat("listing ", kAfterRestart));
  }
  restart.ExpectNoticed();
}

void WriteAcrossRestart(Stage& stage) {
  Changes first(stage.store());
  first.AddOpenWriters(5000, "first");
  Changes old(stage.store());
  old.AddOpenWriters(kBeyondBuffers, "old");

  Restart restart(stage);
  bool failed = first.Make();
  stage.AwaitRecovery(Hook::kRestart);
  Changes decoys(stage.store());
  for (const char* prefix : {"decoy", "other-decoy"}) {
    decoys.AddOpenWriters(70'000, prefix);
  }
  failed |= old.Make();
  decoys.Make();
  first.Judge(kAcrossRestart);
  old.Judge(kAcrossRestart);
  decoys.ExpectAllMade(kAfterRestart);
  if (!failed) restart.ExpectNoticed();
}

}  // namespace

void AddRestartCases(HookSuite& suite) {
  suite.Add(
      Hook::kRestart, "restart/read", Rule::kRecovers, kNeedsSample,
      "A reader that was open across a restart gives its own file's bytes "
      "or an error, and does not disturb a new one.",
      ReadAcrossRestart);
  suite.Add(Hook::kRestart, "restart/list", Rule::kRecovers,
            kNeedsSample | MORTISE_FS_LIST,
            "A cursor that was open across a restart gives each entry once or "
            "an error, and does not disturb a new one.",
            ListAcrossRestart);
  suite.Add(Hook::kRestart, "restart/write", Rule::kRecovers, MORTISE_FS_WRITE,
            "A writer that was open across a restart stores all of its file or "
            "gives an error, and does not disturb a new one.",
            WriteAcrossRestart);
}

}  // namespace mortise::conformance::hooks
