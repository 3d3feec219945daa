// Changes that are tried while the store is disturbed, and judged once it has
// been restored.

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_CHANGES_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_CHANGES_H_

#include <functional>
#include <string>
#include <vector>

#include "suites/hooks/stage.h"

namespace mortise::conformance::hooks {

// Each change has paths of its own. Adding one prepares what it needs in the
// store, and leaves out what the store does not claim.
class Changes {
 public:
  explicit Changes(Store& store) : store_(store) {}

  // One new file, for which a full store has no room.
  void AddNewFile();
  // Writers of every mode and of several sizes, which Make opens.
  void AddWriters();
  // Writers that are opened now, and given `early` bytes and some more later.
  void AddOpenWriters(size_t early, std::string_view prefix);
  // Copying, renaming, removing, and making and removing directories.
  void AddOthers();

  // Makes all the changes at once, so that their retries overlap, and then
  // releases their writers. Gives whether any has failed.
  bool Make();

  // Expects each change that gave OK to be stored, and each that failed to have
  // said nothing false and to have kept the old content where it must. `when`
  // is such as "while the store is full".
  void Judge(std::string_view when) const;
  void ExpectAllMade(std::string_view when) const;
  // Expects the folder to list no name that is not one of theirs.
  void ExpectNoDraft(std::string_view when) const;

 private:
  enum Type { kWrite, kAppend, kRename, kOther };

  struct Change {
    std::string step;
    Type type;
    // The paths that it concerns. A missing one is not in the tree.
    Tree before;
    Tree after;
    std::function<absl::Status()> make;
    absl::Status status{};
  };

  void Add(uint64_t needs, Change change);
  // What the store now has at the paths of a change.
  Tree Look(const Change& change) const;
  bool MayLeave(const Change& failed, const Tree& found) const;

  Store& store_;
  std::vector<Change> changes_;
};

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_CHANGES_H_
