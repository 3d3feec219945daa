#include "suites/outage/suite.h"

#include "relay/route.h"
#include "suites/fs/suite.h"
#include "suites/outage/handles.h"
#include "suites/outage/listing.h"
#include "suites/outage/reading.h"
#include "suites/outage/writing.h"

namespace mortise::conformance {
namespace {

constexpr uint64_t kWrites = MORTISE_FS_WRITE;
constexpr uint64_t kLists = kNeedsSample | MORTISE_FS_LIST;

struct StepKind {
  const char* name;
  OutageStep (*prepare)(Scene&);
  Rule rule;
  uint64_t needs;
  const char* promise;  // The start of a sentence.
};

// Each of these has a case for each family of faults.
constexpr StepKind kMainSteps[] = {
    {"sync", SyncStep, Rule::kNoFalseSuccess, kWrites | MORTISE_FS_SYNC,
     "What a sync has published stays, with no byte twice"},
    {"write", ReplaceStep, Rule::kNoFalseSuccess, kWrites,
     "A commit succeeds only if the whole file is stored"},
    {"append", AppendStep, Rule::kNoFalseSuccess, kWrites | MORTISE_FS_APPEND,
     "An append keeps the old bytes, and adds no byte twice"},
    {"rename", RenameStep, Rule::kNoFalseSuccess, kWrites | MORTISE_FS_RENAME,
     "A rename loses no file, and its answer is true"},
    {"read", ReadStep, Rule::kNoFalseEnd, kNeedsSample,
     "A reader gives the right bytes or an error"},
    {"list", ListStep, Rule::kNoFalseEnd, kLists,
     "A listing has each entry once, or fails"},
    {"stat", StatStep, Rule::kNoFalseAbsence, kNeedsSample,
     "stat finds what is there, or says that it cannot tell"},
    {"remove", RemoveStep, Rule::kNoFalseSuccess, kWrites | MORTISE_FS_REMOVE,
     "The answer of a removal is true"},
    {"connect", ConnectStep, Rule::kRecovers, kNeedsSample,
     "A new instance's first call gives the right answer or an error"},
};

// Each of these has one case, with a few faults of every family.
constexpr StepKind kOtherSteps[] = {
    {"long-list", LongListStep, Rule::kNoFalseEnd, kWrites | MORTISE_FS_LIST,
     "A listing of many pages has each entry once, or fails"},
    {"large-write", LargeWriteStep, Rule::kNoFalseSuccess, kWrites,
     "A write of 9 MiB succeeds only if it is stored"},
    {"large-read", LargeReadStep, Rule::kNoFalseEnd, kNeedsSample,
     "A reader that may fetch ahead gives the right bytes or an error"},
    {"create-only", CreateOnlyStep, Rule::kNoFalseSuccess,
     kWrites | MORTISE_FS_CREATE_ONLY,
     "A create-only writer does not lose to its own first try"},
    {"if-version", IfVersionStep, Rule::kNoFalseSuccess,
     kWrites | MORTISE_FS_IF_VERSION,
     "A conditional writer does not lose to its own first try"},
    {"copy", CopyStep, Rule::kNoFalseSuccess, kWrites | MORTISE_FS_COPY,
     "A copy succeeds only if it is whole"},
    {"remove-many", RemoveManyStep, Rule::kNoFalseSuccess,
     kWrites | MORTISE_FS_REMOVE_MANY, "The code of each path is true"},
    {"directories", DirectoryStep, Rule::kNoFalseSuccess,
     kWrites | MORTISE_FS_DIRECTORIES,
     "The answers of making and removing a directory are true"},
    {"recursive-list", RecursiveListStep, Rule::kNoFalseEnd,
     kLists | MORTISE_FS_LIST_RECURSIVE,
     "A recursive listing has each file once, or fails"},
    {"read-ranges", ReadRangesStep, Rule::kNoFalseEnd,
     kNeedsSample | MORTISE_FS_READ_RANGES,
     "A vectored read gives the right bytes or an error"},
    {"map", MapStep, Rule::kNoFalseEnd, kNeedsSample | MORTISE_FS_MAP,
     "Mapping gives the whole file or an error"},
};

struct FamilyName {
  FaultFamily family;
  const char* name;
  const char* circumstance;  // The end of a sentence.
};

constexpr FamilyName kFamilyNames[] = {
    {FaultFamily::kRefuse, "refuse", "when the server refuses connections"},
    {FaultFamily::kStall, "stall",
     "when the server stalls; calls stop at their deadline or cancellation"},
    {FaultFamily::kCut, "cut", "when connections are reset or closed"},
    {FaultFamily::kLostReply, "lost-reply",
     "when requests arrive and their replies do not"},
};
constexpr FamilyName kMixture = {
    FaultFamily::kMixed, "mixed",
    "when connections are cut, refused or stalled"};

void AddScene(StoreSuite& suite, std::string_view name, Rule rule,
              uint64_t needs, std::string sentence,
              std::function<void(Scene&)> run) {
  suite.Add(Cat("outage/", name), rule, needs, std::move(sentence),
            [run = std::move(run)](Store& witness) {
              Scene scene(witness);
              scene.Run([&] { run(scene); });
            });
}

void AddRounds(StoreSuite& suite, const StepKind& step,
               const FamilyName& faults) {
  AddScene(suite, Cat(step.name, "/", faults.name), step.rule, step.needs,
           Cat(step.promise, ", ", faults.circumstance, "."),
           [step, faults](Scene& scene) {
             PlayRounds(scene, step.prepare(scene), faults.family);
           });
}

}  // namespace

std::vector<Case> OutageCases(const Subject& subject,
                              const CheckOptions& options) {
  StoreSuite suite(subject, options);
  // The slowest go first, so that they overlap with the rest.
  AddScene(
      suite, "release/writer", Rule::kReturns, kWrites,
      "Releasing a writer and its instance ends, though the server stalls.",
      ReleaseWriterInStall);
  AddScene(
      suite, "release/reader", Rule::kReturns, kNeedsSample,
      "Releasing a reader and its instance ends, though the server stalls.",
      ReleaseReaderInStall);
  AddScene(
      suite, "release/cursor", Rule::kReturns, kLists,
      "Releasing a cursor and its instance ends, though the server stalls.",
      ReleaseCursorInStall);
  for (const StepKind& step : kOtherSteps) AddRounds(suite, step, kMixture);
  for (const StepKind& step : kMainSteps) {
    for (const FamilyName& faults : kFamilyNames)
      AddRounds(suite, step, faults);
  }
  AddScene(suite, "threads/stall", Rule::kStopsWaiting, kNeedsSample,
           "A call stops at its deadline or cancellation while the calls of "
           "other threads are stalled.",
           CallsQueueBehindStall);
  AddScene(suite, "open/readers", Rule::kRecovers, kNeedsSample,
           "A reader that was open across a drop gives its own file's bytes or "
           "an error, whatever has been opened since.",
           ReadersOutliveDrop);
  AddScene(suite, "open/writers", Rule::kNoFalseSuccess, kWrites,
           "A writer that was open across a drop writes its own file or fails, "
           "whatever has been opened since.",
           WritersOutliveDrop);
  AddScene(suite, "open/cursors", Rule::kRecovers, kLists,
           "A cursor that was open across a drop lists its own directory or "
           "fails, whatever has been opened since.",
           CursorsOutliveDrop);

  std::vector<Case> cases = suite.Take();
  for (Case& each : cases) {
    if (!subject.route) {
      each.skip = "needs --relay";
    } else if (!subject.route->Carries(subject.address)) {
      each.skip = "neither its root nor its options have {relay}";
    }
  }
  return cases;
}

}  // namespace mortise::conformance
