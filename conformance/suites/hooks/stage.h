// The store and its hooks, as a case sees them.

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_STAGE_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_STAGE_H_

#include <chrono>
#include <string>
#include <string_view>

#include "suites/fs/store.h"
#include "suites/hooks/keeper.h"

namespace mortise::conformance::hooks {

// More than the hook `fill` may leave free.
inline constexpr size_t kTooMuch = (2 << 20) + 1;

// The files that only find out whether the store works have names that start
// with this. They come and go while listings are open.
inline constexpr char kProbeName[] = "probe";

class Stage {
 public:
  Stage(Store& store, const Keeper& keeper) : store_(store), keeper_(keeper) {}

  Store& store() const { return store_; }
  bool writable() const { return store_.trial().subject().writable(); }
  // Whether a new instance would find what this one has.
  bool outlives_instance() const {
    return !writable() || store_.claims(MORTISE_FS_SHARED);
  }

  // Gives the hook's standard output.
  std::string Run(Hook hook);

  // Makes these files and gives them. For a read-only store, it gives the
  // content of --expect instead.
  Tree Provide(absl::FunctionRef<Tree()> make);

  // Returns once the instance works again, which may take it a tenth of
  // --timeout. If a new instance does not work either, `hook` has not restored
  // the store, and that is a setup error.
  void AwaitRecovery(Hook hook);

 private:
  absl::Status Probe(FileSystem& fs, const Context& context);

  Store& store_;
  const Keeper& keeper_;
  std::string file_to_probe_ = kProbeName;
};

// Expects the error of a call that would have worked on a sound store to say
// nothing false about the path, such as that it is missing.
void ExpectTrueError(const absl::Status& error, std::string_view step);

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_STAGE_H_
