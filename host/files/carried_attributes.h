#ifndef MORTISE_HOST_FILES_CARRIED_ATTRIBUTES_H_
#define MORTISE_HOST_FILES_CARRIED_ATTRIBUTES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mortise/sdk/filesystem.h"

namespace mortise::host {

// Chooses which attributes go from one store to another, and which of them may
// be passed over if the target refuses them. It calls no store itself, and
// never changes.
class CarriedAttributes {
 public:
  struct Terms {
    uint64_t source_can = 0;  // The capabilities of the two stores.
    uint64_t target_can = 0;
    bool same_scheme = false;
    bool preserve = false;      // As MORTISE_COPY_PRESERVE.
    bool trust_source = false;  // As MORTISE_COPY_TRUST_SOURCE.
    bool moving = false;        // The source will be removed. Needs `preserve`.
  };
  explicit CarriedAttributes(const Terms& terms);

  bool preserves() const { return terms_.preserve; }
  // Whether the source's owners and its setuid and setgid bits may be kept.
  bool trusts_source() const;

  // The MORTISE_FILE_ bits to ask the source for.
  uint64_t WantedOfFile() const;
  uint64_t WantedOfDirectory() const;

  // What to make the copy with, given what the source has said.
  FileAttributes ForFile(const FileInfo& source) const;
  FileAttributes ForDirectory(const FileInfo& source) const;
  FileAttributes ForLink(const FileInfo& source) const;

  // A target that takes no attributes, such as a plugin of revision 1, may
  // still keep the properties as WriteOptions::metadata. The pairs point into
  // `source`.
  std::vector<mortise_pair> PlainPairsFor(const FileInfo& source) const;

  // Gives what to try after the target has refused `given` with `refusal`, or
  // nothing if the refusal stands. `accepts` says whether the target would take
  // some attributes, and is false where that cannot be learnt.
  std::optional<FileAttributes> AfterRefusal(
      FileAttributes given, const absl::Status& refusal,
      absl::FunctionRef<bool(const FileAttributes&)> accepts) const;

 private:
  // A move between stores of one scheme gives the target everything, so that it
  // fails if anything would be lost.
  bool loses_nothing() const { return terms_.moving && terms_.same_scheme; }
  bool takes_plain_pairs() const {
    return !(terms_.target_can & MORTISE_FS_SET_ATTRIBUTES);
  }
  uint64_t CarriedBits() const;

  Terms terms_;
};

// Names for a warning what `kept` lacks of `all`. It does not name the owner,
// which an ordinary user never keeps.
std::vector<std::string> NamesLeftOut(const FileAttributes& all,
                                      const FileAttributes& kept);

}  // namespace mortise::host

#endif  // MORTISE_HOST_FILES_CARRIED_ATTRIBUTES_H_
