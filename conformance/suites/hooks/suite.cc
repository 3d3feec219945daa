#include "suites/hooks/suite.h"

#include <algorithm>

#include "runner/probe.h"

namespace mortise::conformance::hooks {

void CheckUsage(const CheckOptions& options,
                const std::vector<Subject>& subjects) {
  const absl::Status parsed = ParseCommands(options.hooks).status();
  if (!parsed.ok()) throw RunError{2, Cat(parsed.message())};
  const auto stores =
      std::ranges::count(subjects, Subject::kStore, &Subject::type);
  if (!options.hooks.empty() && stores != 1) {
    throw RunError{2, Cat("--hook is about one filesystem, and ", stores,
                          " are checked; choose one with --root or --scheme")};
  }
}

HookSuite::HookSuite(const Subject& subject, const CheckOptions& options)
    : subject_(subject),
      options_(options),
      commands_(ParseCommands(options.hooks).value_or(Commands())),
      keeper_(std::make_shared<Keeper>(commands_, options.timeout_seconds)) {}

void HookSuite::Add(Hook hook, std::string_view name, Rule rule, uint64_t needs,
                    std::string sentence, std::function<void(Stage&)> run) {
  StoreSuite suite(subject_, options_);
  suite.Add(Cat("outage/", name), rule, needs, std::move(sentence),
            [keeper = keeper_, run = std::move(run)](Store& store) {
              if (keeper->spoiled()) {
                Skip("a setup error may have left the store unusable");
              }
              Stage stage(store, *keeper);
              run(stage);
            });
  Case& added = cases_.emplace_back(std::move(suite.Take().front()));
  if (!commands_.contains(hook))
    added.skip = Cat("needs --hook=", NameOf(hook));
  if (added.skip.empty()) added.keeper = keeper_;
}

Tree ProvideFiles(Stage& stage) {
  Tree files = stage.Provide([&] {
    const Tree tree = {{"big", Pattern(kBeyondBuffers, 1)},
                       {"modest", Pattern(200'003, 2)}};
    stage.store().Create(tree);
    return tree;
  });
  // Of the content of --expect, the two largest files are enough.
  Tree largest = {LargestFile(files)};
  files.erase(largest.begin()->first);
  std::erase_if(files, [](const auto& entry) { return !entry.second; });
  if (!files.empty()) largest.insert(LargestFile(files));
  return largest;
}

Tree ProvideEntries(Stage& stage) {
  return stage.Provide([&] { return CreateMany(stage.store(), 1100); });
}

std::vector<Case> Cases(const Subject& subject, const CheckOptions& options) {
  HookSuite suite(subject, options);
  // The hook that is likeliest to spoil the store for the rest goes last.
  AddHandleCases(suite);
  AddFullAndDeniedCases(suite);
  AddRestartCases(suite);
  return suite.Take();
}

}  // namespace mortise::conformance::hooks
