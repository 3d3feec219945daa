// The cases that need the vendor's hooks, gathered from the files of this
// folder.

#ifndef MORTISE_CONFORMANCE_SUITES_HOOKS_SUITE_H_
#define MORTISE_CONFORMANCE_SUITES_HOOKS_SUITE_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "suites/fs/suite.h"
#include "suites/hooks/stage.h"

namespace mortise::conformance::hooks {

// Throws RunError unless the values of --hook are well formed, and there is one
// store for them to be about.
void CheckUsage(const CheckOptions& options,
                const std::vector<Subject>& subjects);

// CheckUsage has accepted the options.
std::vector<Case> Cases(const Subject& subject, const CheckOptions& options);

// Collects the cases, and marks as skipped those whose hook was not given.
class HookSuite {
 public:
  HookSuite(const Subject& subject, const CheckOptions& options);

  const Subject& subject() const { return subject_; }

  // The name gets "outage/" before it. `needs` is as for StoreSuite::Add.
  void Add(Hook hook, std::string_view name, Rule rule, uint64_t needs,
           std::string sentence, std::function<void(Stage&)> run);

  std::vector<Case> Take() { return std::move(cases_); }

 private:
  const Subject& subject_;
  const CheckOptions& options_;
  const Commands commands_;
  const std::shared_ptr<Keeper> keeper_;
  std::vector<Case> cases_;
};

void AddHandleCases(HookSuite& suite);
void AddFullAndDeniedCases(HookSuite& suite);
void AddRestartCases(HookSuite& suite);

// Files to read, one of which is too large for a reader to have fetched whole.
Tree ProvideFiles(Stage& stage);
// A folder whose listing takes more than one page of most stores.
Tree ProvideEntries(Stage& stage);

}  // namespace mortise::conformance::hooks

#endif  // MORTISE_CONFORMANCE_SUITES_HOOKS_SUITE_H_
