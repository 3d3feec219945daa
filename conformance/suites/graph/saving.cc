// Saving a compiled kernel, and loading it again.

#include "absl/strings/str_join.h"
#include "suites/graph/suite.h"

namespace mortise::conformance {
namespace {

constexpr std::string_view kSavesNothing = "the compiler saves nothing";

struct Saved {
  std::string bytes;
  std::string overwritten;  // What `compile` gave, as text.
};

std::string IdentityOf(GraphBench& bench) {
  bench.trial().BlameCrashOn(Rule::kGraphSaving, "identify");
  std::string identity = Must(bench.compiler().Identify({}), "identify");
  if (identity.empty()) Skip(kSavesNothing);
  return identity;
}

// Gives nothing for a kernel that is not worth keeping. The kernel and its
// constants are gone afterwards.
std::optional<Saved> CompileAndSave(GraphBench& bench, const Problem& problem) {
  Constants constants(bench.bench(), problem.unaligned);
  const Compiled compiled = bench.Compile(problem, constants);
  bench.trial().BlameCrashOn(Rule::kGraphSaving,
                             Cat("save, on ", Describe(problem)));
  auto bytes = bench.compiler().Save({}, *compiled.kernel);
  if (absl::IsUnimplemented(bytes.status())) return std::nullopt;
  return Saved{Must(std::move(bytes), "save"),
               absl::StrJoin(compiled.overwritten, ", ")};
}

// The constants are at other offsets than they were.
void LoadAndLaunch(GraphBench& bench, const Problem& problem,
                   const Saved& saved) {
  Constants constants(bench.bench(), !problem.unaligned);
  const Graph graph = constants.Bind(problem.graph, problem.rounds[0]);
  bench.trial().BlameCrashOn(Rule::kGraphSaving,
                             Cat("load, on ", Describe(problem)));
  const Compiled loaded =
      Must(bench.compiler().Load({}, graph, saved.bytes), "load");
  const std::string overwritten = absl::StrJoin(loaded.overwritten, ", ");
  Expect(overwritten == saved.overwritten, "`overwritten` from load",
         saved.overwritten, overwritten, Rule::kGraphSaving);
  bench.ExpectLaunch(loaded, problem, constants, 0,
                     "a launch of a loaded kernel");
}

void LoadsInAnotherInstance(GraphBench& bench) {
  const std::string identity = IdentityOf(bench);
  GraphBench other(bench.trial());
  ExpectBytes(IdentityOf(other), identity, "the identity of another instance");
  bool any = false;
  CheckMarkedParts(bench, {8}, [&](const Problem& part) {
    const std::optional<Saved> saved = CompileAndSave(bench, part);
    if (saved) LoadAndLaunch(other, part, *saved);
    any |= saved.has_value();
  });
  if (!any) Skip(kSavesNothing);
}

// A child process saves, before this one has loaded any plugin. Both draw the
// same graphs, since the child has a copy of the trial's random state.
void LoadsInAnotherProcess(Trial& trial) {
  const Demand demand{8};
  const Journal passed;
  trial.InChild([&] {
    GraphBench bench(trial);
    passed.Add(Note::kSaved, {IdentityOf(bench)});
    bench.ForEachDraft(demand, [&](const Draft& draft) {
      const auto saved = CompileAndSave(bench, Cut(draft.whole, draft.marks));
      passed.Add(Note::kSaved,
                 saved ? std::vector{saved->bytes, saved->overwritten}
                       : std::vector<std::string>());
    });
  });
  const std::vector<Note> notes = passed.Read();
  if (notes.size() < 2)
    return;  // The child has skipped the case, or failed it.
  GraphBench bench(trial);
  ExpectBytes(IdentityOf(bench), notes[0].fields[0],
              "the identity in another process");
  bool any = false;
  size_t next = 1;
  bench.ForEachDraft(demand, [&](const Draft& draft) {
    if (next == notes.size()) return;
    const std::vector<std::string>& fields = notes[next++].fields;
    if (fields.empty()) return;
    any = true;
    const Problem part = Cut(draft.whole, draft.marks);
    try {
      LoadAndLaunch(bench, part, {fields[0], fields[1]});
    } catch (Breach& breach) {
      breach.step += Cat(", on ", Describe(part));
      throw;
    }
  });
  if (!any) Skip(kSavesNothing);
}

}  // namespace

void AddSavingCases(std::vector<Case>& cases) {
  AddGraphCase(cases, "saving/instance", Rule::kGraphSaving,
               "A saved kernel loads in another instance, whose constants are "
               "in other memory.",
               LoadsInAnotherInstance);
  cases.push_back({"graph/saving/process", Rule::kGraphSaving,
                   "A kernel that one process saved loads in another.",
                   LoadsInAnotherProcess});
}

}  // namespace mortise::conformance
