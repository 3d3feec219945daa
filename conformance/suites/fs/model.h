// The contract as a program: what one operation does to a tree. The matrix of
// paths and the random sequences both compare a plugin with it.

#ifndef MORTISE_CONFORMANCE_SUITES_FS_MODEL_H_
#define MORTISE_CONFORMANCE_SUITES_FS_MODEL_H_

#include <span>
#include <string>
#include <vector>

#include "suites/fs/store.h"

namespace mortise::conformance {

enum class Action {
  kStat,
  kRead,
  kList,
  kWrite,
  kMakeDirectory,
  kMakeDirectoryWith,
  kMakeLink,
  kSetAttributes,
  kRemoveDirectory,
  kRemove,
  kRemoveMany,
  kRename,
  kCopy,
  kCopyByTicket,
};

// An operation in one of its modes.
struct Verb {
  const char* name;
  Action action;
  uint64_t needs;  // Capabilities.
  Rule rule;
  int64_t mode = 0;  // The write mode, or the flags.

  bool takes_target() const {
    return action == Action::kRename || action == Action::kCopy ||
           action == Action::kCopyByTicket;
  }
  bool takes_mode() const {
    return takes_target() || action == Action::kStat ||
           action == Action::kList || action == Action::kWrite ||
           action == Action::kMakeLink || action == Action::kSetAttributes;
  }
  bool changes() const {
    return action != Action::kStat && action != Action::kRead &&
           action != Action::kList;
  }
};

std::span<const Verb> Verbs();

// A verb with its arguments. Paths are relative to the case's folder.
struct Step {
  const Verb* verb;
  std::string path;  // It may end in '/'.
  std::string target{};
  std::string content{};  // Of a file, or the target of a symlink.

  std::string Text() const;
};

// What the contract allows a step to answer, and what the step leaves.
struct Prediction {
  // Where several things are wrong, a plugin may report any.
  std::vector<Refusal> refusals{};
  Rule refusal_rule = Rule::kPathCodes;
  bool may_succeed = true;
  Tree after{};  // If it succeeds.
  // Success leaves a file and a directory under one name, as only a store
  // without real directories can. The contract does not say which then shows.
  bool clash = false;

  bool Allows(const absl::Status& status) const;
  std::string Text() const;
};

// With real directories `tree` names each one. Without, it names those that
// were made, and the rest follow from what lies under them.
Prediction Predict(const Tree& tree, const Step& step, uint64_t capabilities);

// Makes the calls of a step. What a successful one gives is checked against
// `tree`, if that has the path.
absl::Status Perform(Store& store, const Step& step, const Tree& tree,
                     const Context& context = {});

// Performs a step and expects one of the answers that are predicted.
absl::Status PerformAsPredicted(Store& store, const Step& step,
                                const Tree& tree, const Prediction& prediction);

// Performs a step, expects the outcome and the whole folder to be as predicted,
// and brings `tree` up to date.
void CheckStep(Store& store, const Step& step, Tree& tree);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_FS_MODEL_H_
