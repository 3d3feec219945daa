// Readers and cursors that stay open while the store is disturbed. Each must
// give the right results or an error. `when` is such as "after a restart".

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_ONLOOKERS_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_ONLOOKERS_H_

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "suites/hooks/stage.h"

namespace mortise::conformance::hooks {

// A reader, and what its file holds.
class OpenFile {
 public:
  // `content` must outlive this.
  OpenFile(std::unique_ptr<Reader> reader, std::string name,
           std::string_view content)
      : reader_(std::move(reader)), name_(std::move(name)), content_(content) {}

  // These give the first error, which has been checked to be a true one.
  absl::Status ReadPart(uint64_t offset, size_t size, std::string_view when);
  absl::Status ReadWhole(std::string_view when);

 private:
  void ExpectPart(uint64_t offset, size_t size, std::string_view bytes,
                  const std::string& step) const;
  absl::Status ReadByRanges(std::string_view when);

  std::unique_ptr<Reader> reader_;
  std::string name_;
  std::string_view content_;
};

// A listing of the case's folder, and the names that it must come to.
class OpenListing {
 public:
  OpenListing(Store& store, const Tree& tree);

  // These open the cursor if need be, and give the first error, which has been
  // checked to be a true one.
  absl::Status ReadBatch(std::string_view when);
  absl::Status ReadRest(std::string_view when);

 private:
  Store& store_;
  std::unique_ptr<Cursor> cursor_;
  std::set<std::string> unseen_;
  bool ended_ = false;
};

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_ONLOOKERS_H_
