// The cases for one filesystem, gathered from the files of this folder.

#ifndef MORTISE_CONFORMANCE_SUITES_FS_SUITE_H_
#define MORTISE_CONFORMANCE_SUITES_FS_SUITE_H_

#include <functional>
#include <string>
#include <vector>

#include "suites/fs/store.h"

namespace mortise::conformance {

// The needs of a case that are not capabilities.
// A case that needs a spare bucket (--spare-bucket) has that to itself.
inline constexpr uint64_t kNeedsSpareBucket = uint64_t{1} << 61;
inline constexpr uint64_t kNeedsSample = uint64_t{1} << 62;  // Store::Sample.
inline constexpr uint64_t kNeedsLarge = uint64_t{1} << 63;   // --large.

// More than a writer or a reader is likely to hold in a buffer.
inline constexpr size_t kBeyondBuffers = (9 << 20) + 1;

// Collects the cases, and marks as skipped those that this store cannot run.
class StoreSuite {
 public:
  StoreSuite(const Subject& subject, const CheckOptions& options)
      : subject_(subject), options_(options) {}

  uint64_t capabilities() const { return subject_.capabilities; }
  bool claims(uint64_t bits) const {
    return (subject_.capabilities & bits) == bits;
  }

  // The case is skipped unless all that it needs is there. One that writes
  // needs MORTISE_FS_WRITE, whatever else it needs.
  void Add(std::string name, Rule rule, uint64_t needs, std::string sentence,
           std::function<void(Store&)> run);

  std::vector<Case> Take() { return std::move(cases_); }

 private:
  std::string ReasonToSkip(uint64_t needs) const;

  const Subject& subject_;
  const CheckOptions& options_;
  std::vector<Case> cases_;
};

void AddMatrixCases(StoreSuite& suite);
void AddReadingCases(StoreSuite& suite);
void AddWritingCases(StoreSuite& suite);
void AddHugeFileCases(StoreSuite& suite);
void AddTimeCases(StoreSuite& suite);
void AddNameCases(StoreSuite& suite);
void AddRefusalCases(StoreSuite& suite);
void AddRaceCases(StoreSuite& suite);
void AddLifetimeCases(StoreSuite& suite);
void AddProcessCases(StoreSuite& suite);
void AddSequenceCases(StoreSuite& suite);
void AddAttributesReadCases(StoreSuite& suite);
void AddAttributesKeptCases(StoreSuite& suite);
void AddAttributesAtCreationCases(StoreSuite& suite);
void AddAttributesSetCases(StoreSuite& suite);
void AddChecksumCases(StoreSuite& suite);
void AddLinkCases(StoreSuite& suite);
void AddCopyCases(StoreSuite& suite);
void AddOldVersionCases(StoreSuite& suite);
void AddBucketCases(StoreSuite& suite);
void AddSigningCases(StoreSuite& suite);

// Makes about that many entries in the case's folder, and gives them.
Tree CreateMany(Store& store, int count);

// The name and content of the largest file. Skips the case if there is none.
std::pair<std::string, std::string> LargestFile(const Tree& tree);

}  // namespace mortise::conformance

#endif  // MORTISE_CONFORMANCE_SUITES_FS_SUITE_H_
