// Seeded random sequences of operations, compared with the model. They find
// what one call on a fresh folder cannot: state that outlives an operation.

#include <algorithm>
#include <chrono>

#include "absl/strings/str_join.h"
#include "suites/fs/model.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

constexpr int kSequences = 4;
constexpr size_t kSteps = 120;

using Sequence = std::vector<Step>;

// Few names, so that steps meet. The standard's distributions are avoided:
// they differ between libraries, and a seed should not.
std::string RandomPath(std::mt19937_64& random) {
  static constexpr const char* kNames[] = {"a", "ab", "b"};
  std::string path = kNames[random() % 3];
  for (int depth = 1; depth < 3 && random() % 2 == 0; ++depth) {
    path += Cat("/", kNames[random() % 3]);
  }
  return path;
}

Sequence Generate(const Store& store, std::mt19937_64& random) {
  Sequence sequence;
  Tree tree;
  while (sequence.size() < kSteps) {
    const Verb& verb = Verbs()[random() % Verbs().size()];
    Step step{&verb, RandomPath(random), RandomPath(random),
              Cat(random() % (uint64_t{1} << (random() % 32)))};
    // The model does not follow symlinks, so a sequence makes none.
    if (!store.claims(verb.needs) || verb.action == Action::kMakeLink) continue;
    // Stale state is most often about the name that was used last.
    if (!sequence.empty() && random() % 2 == 0) {
      const Step& last = sequence.back();
      step.path = last.verb->takes_target() ? last.target : last.path;
    }
    Prediction prediction = Predict(tree, step, store.capabilities());
    // Most random steps are refused; keep few of those.
    if (prediction.clash || (!prediction.may_succeed && random() % 8 != 0)) {
      continue;
    }
    if (prediction.may_succeed) tree = std::move(prediction.after);
    sequence.push_back(std::move(step));
  }
  return sequence;
}

// Cuts the sequence after the step that fails, if one does.
std::optional<Breach> Replay(Store& store, Sequence& sequence) {
  store.StartAfresh();
  Tree tree;
  for (size_t i = 0; i < sequence.size(); ++i) {
    if (Predict(tree, sequence[i], store.capabilities()).clash) continue;
    try {
      CheckStep(store, sequence[i], tree);
    } catch (const Breach& breach) {
      sequence.resize(i + 1);
      return breach;
    }
  }
  return std::nullopt;
}

// Drops ever smaller runs of steps for as long as the rest still fails.
void Shrink(Store& store, Sequence& sequence, Breach& breach) {
  // A long reproduction is of more use than a time-out.
  const auto give_up = std::chrono::steady_clock::now() +
                       std::chrono::duration<double>(
                           store.trial().options().timeout_seconds / 4);
  for (auto run = std::ssize(sequence) / 2; run > 0;) {
    const size_t before = sequence.size();
    for (ptrdiff_t at = 0; at + run <= std::ssize(sequence);) {
      if (std::chrono::steady_clock::now() > give_up) return;
      Sequence shorter = sequence;
      shorter.erase(shorter.begin() + at, shorter.begin() + at + run);
      if (const std::optional<Breach> again = Replay(store, shorter)) {
        sequence = std::move(shorter);
        breach = *again;
      } else {
        at += run;
      }
    }
    if (run > 1 || sequence.size() == before) run /= 2;
  }
}

void CheckSequence(Store& store, int number) {
  std::mt19937_64& seeds = store.trial().random();
  seeds.discard(number);
  std::mt19937_64 random(seeds());
  Sequence sequence = Generate(store, random);
  std::optional<Breach> breach = Replay(store, sequence);
  if (!breach) return;
  Shrink(store, sequence, *breach);
  std::string steps = Cat("in an empty folder, ", sequence.size(), " steps:\n");
  for (const Step& step : sequence) steps += Cat("  ", step.Text(), "\n");
  Fail(steps + breach->step, breach->expected, breach->actual, breach->rule);
}

}  // namespace

void AddSequenceCases(StoreSuite& suite) {
  for (int number = 1; number <= kSequences; ++number) {
    suite.Add(Cat("random/", number), Rule::kNoSideEffects, MORTISE_FS_WRITE,
              Cat("After each of ", kSteps,
                  " random operations, the folder is as a model predicts."),
              [number](Store& store) { CheckSequence(store, number); });
  }
}

}  // namespace mortise::conformance
