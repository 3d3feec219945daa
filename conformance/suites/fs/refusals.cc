// Calls that should do nothing: those that are not claimed or not known, and
// those that have been told to stop.

#include <atomic>

#include "base/capabilities.h"
#include "suites/fs/attributes.h"
#include "suites/fs/model.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

constexpr uint64_t kUnknownFlag = uint64_t{1} << 40;

Tree Furnish(Store& store) {
  if (!store.trial().subject().writable()) return {};
  Tree tree = {{"file", "the file"}, {"full/inner", "inner"}};
  if (store.claims(MORTISE_FS_DIRECTORIES)) tree["hollow"] = kDirectory;
  store.Create(tree);
  return store.claims(MORTISE_FS_REAL_DIRECTORIES) ? WithAncestors(tree) : tree;
}

// A step that would succeed on what Furnish gives. Outside a folder of its own,
// it names nothing that is there, in case the plugin does carry it out.
Step Plausible(Store& store, const Verb& verb) {
  const std::string fresh = Cat(kFolderPrefix, "new");
  if (!store.trial().subject().writable()) {
    return {&verb, verb.action == Action::kList ? "" : fresh, fresh + "er"};
  }
  const bool creates =
      verb.action == Action::kMakeDirectory ||
      verb.action == Action::kMakeDirectoryWith ||
      verb.action == Action::kMakeLink ||
      (verb.action == Action::kWrite && verb.mode == MORTISE_WRITE_CREATE_ONLY);
  const char* path = creates                                   ? "new"
                     : verb.action == Action::kList            ? "full"
                     : verb.action == Action::kRemoveDirectory ? "hollow"
                                                               : "file";
  return {&verb, path, "new", "new content"};
}

void ExpectRefused(Store& store, const Verb& verb) {
  const Tree tree = Furnish(store);
  const Step step = Plausible(store, verb);
  ExpectRefusal(Perform(store, step, tree), kUnimplemented, step.Text());
  if (!tree.empty()) store.ExpectTree(tree, step.Text(), {step.path, "new"});
}

// A call that changes nothing, and so is not among the model's verbs.
struct Inquiry {
  const char* name;
  uint64_t capability;
  absl::Status (*call)(Store&, std::string_view name, const Context&);
};

constexpr Inquiry kInquiries[] = {
    {"issue-ticket", MORTISE_FS_COPY_BETWEEN,
     [](Store& store, std::string_view name, const Context& context) {
       return store.fs().IssueTicket(context, store.Path(name)).status();
     }},
    {"open-version", MORTISE_FS_OLD_VERSIONS,
     [](Store& store, std::string_view name, const Context& context) {
       return store.fs()
           .OpenVersion(context, store.Path(name), "1", {})
           .status();
     }},
    {"sign", MORTISE_FS_SIGN,
     [](Store& store, std::string_view name, const Context& context) {
       return store.fs().SignUrl(context, store.Path(name), {}).status();
     }},
};

// Gives `attributes` to each operation that takes some.
void ExpectAttributesRefused(Store& store, const FileAttributes& attributes) {
  const Tree tree = Furnish(store);
  FileSystem& fs = store.fs();
  const auto expect_if = [&](uint64_t fitting, const absl::Status& status,
                             std::string_view step) {
    // An attribute that the operation never takes is wrong in two ways.
    if ((attributes.present() & ~fitting) && kInvalid.Matches(status)) return;
    ExpectRefusal(status, kUnimplemented, step);
  };
  constexpr uint64_t kAny = ~uint64_t{0};
  expect_if(
      kAny,
      store.TryWrite("new", "123456789", {.attributes = attributes}).status(),
      "writing with the attribute");
  expect_if(kAny & ~MORTISE_FILE_CHECKSUMS & ~MORTISE_FILE_INITIAL_MODE,
            fs.SetAttributes({}, store.Path("file"), attributes, 0),
            "set_attributes");
  expect_if(kAny & ~MORTISE_FILE_CHECKSUMS,
            fs.MakeDirectoryWith({}, store.Path("new"), attributes),
            "make_directory_with");
  expect_if(MORTISE_FILE_TIME | MORTISE_FILE_OWNER,
            fs.MakeLink({}, store.Path("new"), "file", attributes, 0),
            "make_link");
  store.ExpectTree(tree, "the refusals", {"new", "file"});
}

void ExpectReaderRefuses(Store& store, uint64_t capability) {
  const auto reader = store.OpenReader(LargestFile(store.Sample()).first);
  char byte = 0;
  Range range{0, {&byte, 1}};
  ExpectRefusal(capability == MORTISE_FS_MAP
                    ? reader->Map({}).status()
                    : reader->ReadRanges({}, {&range, 1}),
                kUnimplemented, CapabilityNames(capability)[0]);
}

void UnknownInterface(Store& store) {
  for (const char* id : {"com.example.unknown/1", "mortise.fs/999", ""}) {
    Expect(!store.fs().FindInterface(id).table,
           Cat("find_interface ", Quote(id)), "NULL", "a table");
  }
}

// A call that need not stop may instead do all that it usually does.
void ExpectStops(Store& store, const Context& stopped) {
  const Refusal expected{stopped.CheckCode()};
  const bool must = store.claims(MORTISE_FS_INTERRUPTIBLE);
  const auto expect = [&](const absl::Status& status, std::string_view step) {
    if (must || !status.ok()) ExpectRefusal(status, expected, step);
  };
  for (const Verb& verb : Verbs()) {
    if (!store.claims(verb.needs)) continue;
    store.StartAfresh();
    Tree tree = Furnish(store);
    const Step step = Plausible(store, verb);
    const absl::Status status = Perform(store, step, tree, stopped);
    // A call that need not stop may also find that it cannot use its ticket.
    if (!must && kCrossDevice.Matches(status)) continue;
    expect(status, step.Text());
    if (status.ok()) {
      tree = Predict(tree, step, store.capabilities()).after;
    }
    if (status.ok() || must) store.ExpectTree(tree, step.Text());
  }

  store.StartAfresh();
  const Tree tree = Furnish(store);
  for (const Inquiry& inquiry : kInquiries) {
    if (must && store.claims(inquiry.capability)) {
      expect(inquiry.call(store, "file", stopped), inquiry.name);
    }
  }
  if (must && store.claims(MORTISE_FS_SET_ATTRIBUTES)) {
    const FileAttributes before = store.Attributes("file");
    expect(store.fs().SetAttributes(stopped, store.Path("file"),
                                    SampleAttributes(store, 0), 0),
           "set_attributes");
    ExpectSameAttributes(store.Attributes("file"), before,
                         "after set_attributes was stopped");
  }
  const auto reader = store.OpenReader("file");
  expect(ReadAll(*reader, stopped).status(), "read_at");
  if (store.claims(MORTISE_FS_MAP))
    expect(reader->Map(stopped).status(), "map");
  ExpectBytes(Must(ReadAll(*reader), "read_at"), "the file",
              "reading after a read that was stopped");
  if (store.claims(MORTISE_FS_LIST)) {
    expect(Must(store.fs().OpenCursor({}, store.Path(""), 0), "open_cursor")
               ->Next(stopped)
               .status(),
           "next_entries");
  }
  expect(store.Begin("file", "")->Write(stopped, "new"), "write");
  if (store.claims(MORTISE_FS_SYNC)) {
    expect(store.Begin("file", "new")->Sync(stopped), "sync");
  }
  expect(store.Begin("file", "new")->Commit(stopped).status(), "commit");
  if (must && store.claims(MORTISE_FS_ATOMIC_COMMIT)) {
    store.ExpectTree(tree, "writers that were stopped");
  }
}

void ExpectReadsStop(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  const std::atomic<bool> cancelled = true;
  const absl::StatusOr<std::string> read =
      store.TryRead(name, Context(&cancelled));
  if (read.ok() && !store.claims(MORTISE_FS_INTERRUPTIBLE)) {
    return ExpectBytes(*read, content, "a cancelled read that went on");
  }
  ExpectRefusal(read.status(), {MORTISE_CANCELLED}, "a cancelled read");
}

void AddUnclaimed(StoreSuite& suite) {
  const auto add = [&](std::string_view name, uint64_t bits, uint64_t needs,
                       std::function<void(Store&)> run) {
    if (suite.claims(bits)) return;
    suite.Add(Cat("unclaimed/", name), Rule::kUnclaimedRefused, needs,
              Cat(name,
                  " is not claimed, so it gives UNIMPLEMENTED and "
                  "changes nothing."),
              std::move(run));
  };
  for (const Verb& verb : Verbs()) {
    add(verb.name, verb.needs, 0,
        [&verb](Store& store) { ExpectRefused(store, verb); });
  }
  for (const uint64_t bit : {MORTISE_FS_MAP, MORTISE_FS_READ_RANGES}) {
    add(CapabilityNames(bit)[0], bit, kNeedsSample,
        [bit](Store& store) { ExpectReaderRefuses(store, bit); });
  }
  for (const Inquiry& inquiry : kInquiries) {
    add(inquiry.name, inquiry.capability, 0, [&inquiry](Store& store) {
      const std::string name =
          Furnish(store).empty() ? Cat(kFolderPrefix, "new") : "file";
      ExpectRefusal(inquiry.call(store, name, {}), kUnimplemented,
                    inquiry.name);
    });
  }
  for (const Attribute& attribute : GivenAttributes()) {
    add(attribute.name, attribute.capability,
        MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
        [&attribute](Store& store) {
          ExpectAttributesRefused(store, EveryAttribute(0).Only(attribute.bit));
        });
  }
  add("list-prefix", MORTISE_FS_LIST_PREFIX, 0, [](Store& store) {
    Furnish(store);
    ExpectRefusal(store.TryList("full", MORTISE_LIST_PREFIX).status(),
                  kUnimplemented, "listing by the prefix 'full'");
  });
  add("sync", MORTISE_FS_SYNC, MORTISE_FS_WRITE, [](Store& store) {
    ExpectRefusal(store.Begin("new", "new")->Sync({}), kUnimplemented, "sync");
  });
}

}  // namespace

void AddRefusalCases(StoreSuite& suite) {
  AddUnclaimed(suite);
  for (const Verb& known : Verbs()) {
    if (!known.takes_mode() || known.mode != 0) continue;
    Verb verb = known;
    verb.mode = kUnknownFlag;
    suite.Add(Cat("unknown/", verb.name, "-flag"), Rule::kUnclaimedRefused,
              verb.needs,
              Cat(verb.name,
                  " with a flag or mode from the future gives "
                  "UNIMPLEMENTED and changes nothing."),
              [verb](Store& store) { ExpectRefused(store, verb); });
  }
  suite.Add("unknown/interface", Rule::kFindInterface, 0,
            "An interface that the plugin does not know is not found.",
            UnknownInterface);

  suite.Add("interrupt/cancelled", Rule::kInterruptible, MORTISE_FS_WRITE,
            "Each call, if cancelled beforehand, says so and does nothing; or "
            "without the capability runs to its end.",
            [](Store& store) {
              const std::atomic<bool> cancelled = true;
              ExpectStops(store, Context(&cancelled));
            });
  suite.Add("interrupt/deadline", Rule::kInterruptible, MORTISE_FS_WRITE,
            "Each call, if past its deadline, says so and does nothing; or "
            "without the capability runs to its end.",
            [](Store& store) {
              ExpectStops(store, Context().WithDeadline(Context::Clock::now()));
            });
  suite.Add("interrupt/read", Rule::kInterruptible, kNeedsSample,
            "A cancelled read says so; or without the capability is whole.",
            ExpectReadsStop);
}

}  // namespace mortise::conformance
