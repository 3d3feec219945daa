#include "suites/hooks/stage.h"

#include <thread>

#include "absl/strings/str_format.h"
#include "mortise/host/uri.h"
#include "suites/fs/suite.h"

namespace mortise::conformance::hooks {

std::string Stage::Run(Hook hook) {
  const std::string path = store_.Path("");
  const std::string& root = store_.trial().subject().address;
  return keeper_.Run(hook, Cat(ParseUri(root).origin, path), path);
}

Tree Stage::Provide(absl::FunctionRef<Tree()> make) {
  if (writable()) return make();
  Tree tree = store_.Sample();
  file_to_probe_ = LargestFile(tree).first;
  return tree;
}

absl::Status Stage::Probe(FileSystem& fs, const Context& context) {
  const std::string path = store_.Path(file_to_probe_);
  if (writable()) {
    MORTISE_ASSIGN_OR_RETURN(const auto writer,
                             fs.OpenWriter(context, path, {}));
    MORTISE_RETURN_IF_ERROR(writer->Write(context, Pattern(kTooMuch)));
    MORTISE_RETURN_IF_ERROR(writer->Commit(context).status());
  }
  MORTISE_ASSIGN_OR_RETURN(const auto reader, fs.OpenReader(context, path, {}));
  char first = 0;
  return reader->ReadAt(context, 0, {&first, 1}).status();
}

void Stage::AwaitRecovery(Hook hook) {
  using Clock = Context::Clock;
  const double seconds = store_.trial().options().timeout_seconds / 10;
  const auto patience = std::chrono::duration_cast<Clock::duration>(
      std::chrono::duration<double>(seconds));
  const auto probe = [&](FileSystem& fs) {
    return Probe(fs, Context().WithTimeout(2 * patience));
  };
  Clock::time_point until = Clock::now() + patience;
  // What a new instance has given. Once it works, the store is known to answer.
  absl::Status fresh =
      outlives_instance() ? absl::UnknownError("") : absl::OkStatus();
  absl::Status own;
  while (!(own = probe(store_.fs())).ok()) {
    if (!fresh.ok()) {
      fresh = probe(*store_.NewInstance());
      if (fresh.ok()) until = Clock::now() + patience;
    }
    if (Clock::now() >= until) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  if (own.ok()) return;
  const std::string within = absl::StrFormat(" within %.1f s", seconds);
  if (!fresh.ok()) {
    FailSetup(hook, "the store works again, with its content," + within,
              Cat("even a new instance gives ", Describe(fresh)));
  }
  Fail(Cat("using the instance after the hook ", NameOf(hook)), "OK" + within,
       own, Rule::kRecovers);
}

void ExpectTrueError(const absl::Status& error, std::string_view step) {
  for (const Refusal claim : {kNotFound, kExists, kNotDirectory, kIsDirectory,
                              kNotEmpty, Refusal{MORTISE_OUT_OF_RANGE}}) {
    if (!claim.Matches(error)) continue;
    Fail(step, "OK, or an error that says what is wrong with the store", error,
         claim.code == MORTISE_OUT_OF_RANGE ? Rule::kNoFalseEnd
                                            : Rule::kNoFalseAbsence);
  }
}

}  // namespace mortise::conformance::hooks
