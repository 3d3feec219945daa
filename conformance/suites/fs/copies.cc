// [copy-attributes] and [copy-between]: what a copy carries, and where a ticket
// leads. The matrix checks the paths and the content of both kinds of copy.

#include <sys/stat.h>

#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

// Copies the file "source" to another name.
using Copier = void (*)(Store&, std::string_view to, uint64_t flags);

void CopyDirectly(Store& store, std::string_view to, uint64_t flags) {
  Must(store.fs().Copy({}, store.Path("source"), store.Path(to), flags), "copy",
       Rule::kCopy);
}

void CopyWithTicket(Store& store, std::string_view to, uint64_t flags) {
  const absl::Status copied = store.TryCopyByTicket(store, "source", to, flags);
  SkipIfUnreachable(copied);
  Must(copied, "copy_by_ticket", Rule::kCopyBetween);
}

// Gives what a copy of the new file must have. That includes an owner where the
// caller may give one, and the native attributes that the store chose itself.
FileAttributes WriteSource(Store& store) {
  FileAttributes given = SampleAttributes(store, 0);
  store.Write("source", "the source", {.attributes = given});
  const FileAttributes owner = EveryAttribute(0).Only(MORTISE_FILE_OWNER);
  if (store.claims(MORTISE_FS_KEEPS_OWNER) &&
      store.fs().SetAttributes({}, store.Path("source"), owner, 0).ok()) {
    given.owner = owner.owner;
  }
  if (store.claims(MORTISE_FS_SET_ATTRIBUTES)) {
    given.native = store.Attributes("source").native;
  }
  return given;
}

template <Copier Copy>
void CopyKeepsAttributes(Store& store) {
  SkipIfNothingIsKept(store);
  const FileAttributes expected = WriteSource(store);
  store.Write("old", "old", {.attributes = SampleAttributes(store, 1)});
  for (const char* name : {"new", "old"}) {
    Copy(store, name, MORTISE_KEEP_ATTRIBUTES);
    ExpectAttributes(store.Attributes(name), expected,
                     Cat("of the copy ", Quote(name)));
  }
  ExpectAttributes(store.Attributes("source"), expected, "of the source",
                   Rule::kNoSideEffects);
}

template <Copier Copy>
void PlainCopyStaysPrivate(Store& store) {
  umask(022);  // A strict one would make a careless local store look private.
  const FileAttributes given = SampleAttributes(store, 0);
  if (!given.mode && !given.properties) Skip("keeps no mode or properties");
  store.Write("source", "the source", {.attributes = given});
  Copy(store, "new", 0);
  const FileAttributes copied = store.Attributes("new");
  ExpectAttributes(copied, given.Only(MORTISE_FILE_PROPERTIES),
                   "of a plain copy");
  if (given.mode) ExpectModeWithin(copied, *given.mode, "of a plain copy");
}

void ForeignTicketIsRefused(Store& store) {
  const Tree tree = {{"file", "the file"}};
  store.Create(tree);
  for (const std::string& ticket :
       {Cat(""), Pattern(100), store.Path("file")}) {
    ExpectRefusal(
        store.fs().CopyByTicket({}, store.Path("new"), ticket, 0), kCrossDevice,
        Cat("copy_by_ticket with the ticket ", DescribeBytes(ticket)));
  }
  store.ExpectTree(tree, "the refusals", {"new"});
}

void TicketIsForOneContent(Store& store) {
  store.Write("file", "old");
  const std::string ticket =
      Must(store.fs().IssueTicket({}, store.Path("file")), "issue_ticket");
  store.Write("file", "new");
  const absl::Status copied =
      store.fs().CopyByTicket({}, store.Path("copy"), ticket, 0);
  SkipIfUnreachable(copied);
  constexpr std::string_view kStep =
      "copy_by_ticket of a file that has been replaced";
  Tree tree = {{"file", "new"}};
  if (copied.ok()) {
    tree["copy"] = "old";
  } else {
    ExpectRefusal(copied, kChanged, kStep);
  }
  store.ExpectTree(tree, kStep, {"copy"});
}

void TicketKeepsOddName(Store& store) {
  const std::string name = "a b+%41?v=1#caf\xc3\xa9";
  if (!Accepted(store.TryWrite(name, "odd").status(),
                Cat("writing ", Quote(name)))) {
    Skip("refuses an awkward name");
  }
  const absl::Status copied = store.TryCopyByTicket(store, name, name + "2", 0);
  SkipIfUnreachable(copied);
  Must(copied, Cat("copy_by_ticket of ", Quote(name)));
  store.ExpectTree({{name, "odd"}, {name + "2", "odd"}}, "copy_by_ticket");
}

// The target's bucket has a file of the source's name, with other content.
void TicketCrossesBuckets(Store& store) {
  Store spare = Store::InSpareBucket(store.trial());
  if (!store.trial().subject().spare_existed) {
    // The cases of [buckets] say whether that is a fault.
    const absl::Status made = spare.fs().MakeBucket({}, "/");
    if (!made.ok())
      Skip(Cat("the spare bucket cannot be made: ", Describe(made)));
  }
  const FileAttributes expected = WriteSource(store);
  Tree tree = {{"source", "a namesake"}};
  spare.Create(tree);
  const bool keeps = store.claims(MORTISE_FS_SET_ATTRIBUTES);
  const absl::Status copied = spare.TryCopyByTicket(
      store, "source", "copy", keeps ? MORTISE_KEEP_ATTRIBUTES : 0);
  if (!kCrossDevice.Matches(copied)) {
    Must(copied, "copy_by_ticket into the spare bucket");
    tree["copy"] = "the source";
  }
  spare.ExpectTree(tree, "copy_by_ticket into the spare bucket", {"copy"});
  store.ExpectTree({{"source", "the source"}}, "copying from it", {},
                   Rule::kNoSideEffects);
  SkipIfUnreachable(copied);
  if (keeps)
    ExpectAttributes(spare.Attributes("copy"), expected, "of the copy");

  // This is no copy of a file onto itself, though the path is the same.
  const absl::Status back = store.TryCopyByTicket(spare, "source", "source", 0);
  constexpr std::string_view kStep =
      "copy_by_ticket to the same path in another bucket";
  if (!kCrossDevice.Matches(back)) Must(back, kStep);
  store.ExpectTree({{"source", back.ok() ? "a namesake" : "the source"}},
                   kStep);
}

}  // namespace

void AddCopyCases(StoreSuite& suite) {
  const auto add = [&](const char* name, Rule rule, uint64_t needs,
                       const char* sentence, void (*run)(Store&)) {
    suite.Add(name, rule, needs | MORTISE_FS_WRITE, sentence, run);
  };
  constexpr uint64_t kCopies = MORTISE_FS_COPY | MORTISE_FS_SET_ATTRIBUTES;
  constexpr uint64_t kTickets = MORTISE_FS_COPY_BETWEEN;
  add("copy-attributes/kept", Rule::kCopyAttributes, kCopies,
      "With KEEP_ATTRIBUTES a copy has the source's attributes, also where it "
      "replaces a file.",
      CopyKeepsAttributes<CopyDirectly>);
  add("copy-attributes/plain", Rule::kCopyAttributes, kCopies,
      "A plain copy has the source's properties, and no wider mode.",
      PlainCopyStaysPrivate<CopyDirectly>);
  add("copy-between/kept", Rule::kCopyBetween, kCopies | kTickets,
      "With KEEP_ATTRIBUTES a copy by ticket loses no attribute.",
      CopyKeepsAttributes<CopyWithTicket>);
  add("copy-between/plain", Rule::kCopyAttributes, kCopies | kTickets,
      "A plain copy by ticket has the source's properties, and no wider mode.",
      PlainCopyStaysPrivate<CopyWithTicket>);
  add("copy-between/foreign-ticket", Rule::kCopyBetween, kTickets,
      "A ticket that the store did not issue gives CROSS_DEVICE, and changes "
      "nothing.",
      ForeignTicketIsRefused);
  add("copy-between/replaced", Rule::kCopyBetween, kTickets,
      "A ticket never copies content that came after it was issued.",
      TicketIsForOneContent);
  add("copy-between/odd-name", Rule::kLiteralNames, kTickets,
      "A ticket leads to a file whose name has the delimiters of a URL.",
      TicketKeepsOddName);
  add("copy-between/other-bucket", Rule::kCopyBetween,
      kTickets | kNeedsSpareBucket,
      "A copy between two buckets brings the source's file and attributes, and "
      "not those of a namesake.",
      TicketCrossesBuckets);
}

}  // namespace mortise::conformance
