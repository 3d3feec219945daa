// Steps that list a directory. A listing that meets a fault may fail, but one
// that ends has had every entry once.

#ifndef MORTISE_CONFORMANCE_SUITES_OUTAGE_LISTING_H_
#define MORTISE_CONFORMANCE_SUITES_OUTAGE_LISTING_H_

#include <map>
#include <set>

#include "suites/outage/rounds.h"

namespace mortise::conformance {

OutageStep ListStep(Scene& scene);
OutageStep LongListStep(Scene& scene);  // More than most stores give at once.
OutageStep RecursiveListStep(Scene& scene);

struct SampleDirectory {
  std::string name;
  Tree entries{};  // Their names are relative to the directory.
  uint64_t flags = 0;
};

// A new directory with that many files, or else the fullest one of --expect.
SampleDirectory DirectoryWith(Scene& scene, int count);

// One cursor, and what it has given. A wrong entry that breaks no narrower rule
// breaks `rule`.
class CheckedListing {
 public:
  CheckedListing(Scene& scene, SampleDirectory directory)
      : scene_(scene), directory_(std::move(directory)) {}

  absl::Status Open();
  // These two do nothing unless the cursor is open and has not ended.
  absl::Status Next(Rule rule);
  absl::Status Finish(Rule rule);

 private:
  void Take(const Entry& entry, Rule rule);

  Scene& scene_;
  SampleDirectory directory_;
  std::unique_ptr<Cursor> cursor_;
  std::set<std::string> seen_;
  bool ended_ = false;
};

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_OUTAGE_LISTING_H_
