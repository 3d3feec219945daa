#include "suites/fs/suite.h"

#include "base/capabilities.h"
#include "suites/hooks/suite.h"

namespace mortise::conformance {

void StoreSuite::Add(std::string name, Rule rule, uint64_t needs,
                     std::string sentence, std::function<void(Store&)> run) {
  cases_.push_back({std::move(name), rule, std::move(sentence),
                    [run = std::move(run)](Trial& trial) {
                      Store store(trial);
                      run(store);
                    },
                    ReasonToSkip(needs), (needs & kNeedsSpareBucket) != 0});
}

std::string StoreSuite::ReasonToSkip(uint64_t needs) const {
  if (needs & MORTISE_FS_WRITE) {
    // A read-only store gets one reason for all such cases, whatever else it
    // lacks, so that the summary counts them together.
    if (!claims(MORTISE_FS_WRITE)) return "does not claim write";
    if (!subject_.writable()) needs |= MORTISE_FS_DIRECTORIES;
  }
  const std::vector<std::string> lacking =
      CapabilityNames(needs & ~subject_.capabilities);
  // One is reason enough, and keeps the summary short.
  if (!lacking.empty()) return Cat("does not claim ", lacking.front());
  if ((needs & kNeedsSample) && !subject_.writable() &&
      options_.expect.empty()) {
    return "does not claim write, and there is no --expect";
  }
  if ((needs & kNeedsSpareBucket) && subject_.spare_bucket.empty()) {
    return "needs --spare-bucket";
  }
  return (needs & kNeedsLarge) && !options_.large ? "needs --large" : "";
}

std::pair<std::string, std::string> LargestFile(const Tree& tree) {
  std::optional<std::pair<std::string, std::string>> largest;
  for (const auto& [name, content] : tree) {
    if (content && (!largest || content->size() > largest->second.size())) {
      largest.emplace(name, *content);
    }
  }
  if (!largest) Skip("the folder of --expect holds no file");
  return *largest;
}

std::vector<Case> StoreCases(const Subject& subject,
                             const CheckOptions& options) {
  StoreSuite suite(subject, options);
  // The slowest go first, so that they overlap with the rest. A case that uses
  // the spare bucket waits for all before it, so those go at the two ends. That
  // also suits a service which is slow to free the name of a removed bucket.
  for (const auto add : {AddBucketCases,
                         AddHugeFileCases,
                         AddSequenceCases,
                         AddSigningCases,
                         AddNameCases,
                         AddRaceCases,
                         AddLifetimeCases,
                         AddProcessCases,
                         AddChecksumCases,
                         AddReadingCases,
                         AddWritingCases,
                         AddTimeCases,
                         AddAttributesReadCases,
                         AddAttributesKeptCases,
                         AddAttributesAtCreationCases,
                         AddAttributesSetCases,
                         AddLinkCases,
                         AddOldVersionCases,
                         AddRefusalCases,
                         AddMatrixCases,
                         AddCopyCases}) {
    add(suite);
  }
  std::vector<Case> cases = suite.Take();
  // These go last, since a hook that fails may leave the store unusable.
  for (Case& hooked : hooks::Cases(subject, options)) {
    cases.push_back(std::move(hooked));
  }
  return cases;
}

}  // namespace mortise::conformance
