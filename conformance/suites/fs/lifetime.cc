// How long arguments, handles and buffers last, and what they leave behind.

#include <algorithm>
#include <array>

#include "suites/fs/attributes.h"
#include "suites/fs/suite.h"
#include "suites/resources.h"

namespace mortise::conformance {
namespace {

// An argument with no NUL after it, which is overwritten once the call is over.
class Loan {
 public:
  explicit Loan(const std::string& text) : bytes_(text + "X") {}
  std::string_view view() const { return {bytes_.data(), bytes_.size() - 1}; }
  // Only the last bytes, so that a plugin that kept the pointer to a path still
  // works within the case's folder.
  void Reclaim(size_t last) {
    std::fill(bytes_.end() - static_cast<ptrdiff_t>(last) - 1, bytes_.end(),
              'X');
  }

 private:
  std::string bytes_;
};

void WriterBorrows(Store& store) {
  const std::string content = Pattern(100'000);
  Loan path(store.Path("file"));
  const auto writer =
      Must(store.fs().OpenWriter({}, path.view(), {}), "open_writer");
  path.Reclaim(4);
  std::array<Loan, 2> pieces = {Loan(content.substr(0, 10)),
                                Loan(content.substr(10))};
  for (Loan& piece : pieces) {
    Must(writer->Write({}, piece.view()), "write");
    piece.Reclaim(piece.view().size());
  }
  Must(writer->Commit({}), "commit");
  store.ExpectTree({{"file", content}}, "overwriting the arguments");
}

void ReaderBorrows(Store& store) {
  const Tree tree = store.Sample();
  const auto [name, content] = LargestFile(tree);
  Loan path(store.Path(name));
  Must(store.fs().Stat({}, path.view(), 0), "stat of a path with no NUL");
  const auto reader =
      Must(store.fs().OpenReader({}, path.view(), {}), "open_reader");
  path.Reclaim(name.size());
  ExpectBytes(Must(ReadAll(*reader), "read_at"), content,
              "reading after the path was overwritten");
}

void WriterBorrowsAttributes(Store& store) {
  SkipIfNothingIsKept(store);
  WriteOptions options{.attributes = SampleAttributes(store, 0)};
  const auto writer = store.Begin("file", "content", options);
  for (auto* pairs :
       {&options.attributes.properties, &options.attributes.metadata}) {
    if (!*pairs) continue;
    for (auto& pair : **pairs) std::ranges::fill(pair.second, 'X');
  }
  // The C struct of this call is likely to lie where that of the first did.
  store.Write("other", "content", {.attributes = SampleAttributes(store, 1)});
  Must(writer->Commit({}), "commit");
  ExpectAttributes(store.Attributes("file"), SampleAttributes(store, 0),
                   "after the options were overwritten");
}

// A store that answers from memory which its next call reuses gives one thread
// the attributes that another has asked for.
void AttributesOutliveNextCall(Store& store) {
  SkipIfNothingIsKept(store);
  for (const int i : {0, 1}) {
    store.Write(Cat(i), "content", {.attributes = SampleAttributes(store, i)});
  }
  Concurrently(2, [&](int i) {
    for (int round = 0; round < 20; ++round) {
      ExpectAttributes(store.Attributes(Cat(i)), SampleAttributes(store, i),
                       "while another thread asks about another file");
    }
  });
}

void MappingOutlivesHandles(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  store.trial().BlameCrashOn(Rule::kBufferLifetime);
  Buffer mapped = Must(store.OpenReader(name)->Map({}), "map");
  ExpectBytes(mapped.view(), content, "the mapping, after its reader has gone");
  if (store.trial().options().expect.empty()) {
    store.Write(name, Pattern(content.size(), 99));
    ExpectBytes(mapped.view(), content, "the mapping of a replaced file");
  }
  store.ReleaseInstance();
  ExpectBytes(mapped.view(), content, "the mapping, after its store has gone");
  Concurrently(1, [&](int) { mapped = {}; });
}

void ReleaseInAnyOrder(Store& store) {
  const auto file = LargestFile(store.Sample());
  store.trial().BlameCrashOn(Rule::kReleaseOrder);
  std::array<int, 3> order = {0, 1, 2};
  do {
    std::array<std::unique_ptr<Reader>, 3> readers;
    std::array<std::unique_ptr<Cursor>, 3> cursors;
    for (const int i : {0, 1, 2}) {
      readers[i] = store.OpenReader(file.first);
      if (!store.claims(MORTISE_FS_LIST)) continue;
      cursors[i] =
          Must(store.fs().OpenCursor({}, store.Path(""), 0), "open_cursor");
    }
    for (const int i : order) {
      ExpectBytes(ReadRange(*readers[i], 0, 100), file.second.substr(0, 100),
                  "reading after another reader was released");
      if (cursors[i]) Must(cursors[i]->Next({}), "next_entries");
      Concurrently(1, [&](int) {
        readers[i].reset();
        cursors[i].reset();
      });
    }
  } while (std::next_permutation(order.begin(), order.end()));
}

void WritersAreIndependent(Store& store) {
  auto first = store.Begin("file", "first");
  const auto second = store.Begin("file", "second");
  first.reset();
  store.NewInstance();
  Must(second->Commit({}), "commit, after another writer was released");
  ExpectBytes(store.Read("file"), "second", "the file");
}

void ReadingLeaks(Store& store) {
  PrepareForLeakCheck(store.trial());
  const std::string name = LargestFile(store.Sample()).first;
  ExpectNoLeak([&] {
    store.Stat(name);
    const auto reader = store.OpenReader(name);
    ReadRange(*reader, 0, 100);
    if (store.claims(MORTISE_FS_MAP)) Must(reader->Map({}), "map");
    store.TryRead(name + ".absent").IgnoreError();
    store.TryRead("").IgnoreError();
    if (!store.claims(MORTISE_FS_LIST)) return;
    Must(store.TryList(""), "listing");
    store.TryList(name).IgnoreError();
    const uint64_t flags =
        store.claims(MORTISE_FS_LIST_RECURSIVE) ? MORTISE_LIST_RECURSIVE : 0;
    Must(Must(store.fs().OpenCursor({}, store.Path(""), flags), "open_cursor")
             ->Next({}),
         "next_entries");
  });
}

void WritingLeaks(Store& store) {
  PrepareForLeakCheck(store.trial());
  ExpectNoLeak([&] {
    store.Begin("file", "abandoned");
    store.Write("file", "committed");
    if (store.claims(MORTISE_FS_CREATE_ONLY)) {
      store.TryWrite("file", "", {MORTISE_WRITE_CREATE_ONLY}).IgnoreError();
    }
    if (store.claims(MORTISE_FS_COPY)) {
      Must(store.fs().Copy({}, store.Path("file"), store.Path("copy"), 0),
           "copy", Rule::kCopy);
    }
  });
}

void BufferLeaks(Store& store) {
  PrepareForLeakCheck(store.trial());
  const std::string name = LargestFile(store.Sample()).first;
  const std::string path = store.Path(name);
  ExpectNoLeak([&] {
    const std::optional<std::string> id = store.Attributes(name).version_id;
    store.OpenReader(name, kWithAttributes);
    // Other cases check what these give. A failure must not leak either.
    if (id)
      store.fs().OpenVersion({}, path, *id, kWithAttributes).IgnoreError();
    store.fs().IssueTicket({}, path).IgnoreError();
    store.fs().SignUrl({}, path, {}).IgnoreError();
  });
}

void GivenAttributeLeaks(Store& store) {
  PrepareForLeakCheck(store.trial());
  ExpectNoLeak([&] {
    store.Begin("file", "abandoned",
                {.attributes = SampleAttributes(store, 0)});
    store.Write("file", "committed",
                {.attributes = SampleAttributes(store, 0)});
    store.SetAttributes("file", SampleAttributes(store, 1));
    if (store.claims(MORTISE_FS_LINKS)) store.MakeLink("link", "file");
  });
}

void InstanceLeaks(Store& store) {
  PrepareForLeakCheck(store.trial());
  ExpectNoLeak([&] { store.NewInstance()->Stat({}, "/", 0).IgnoreError(); });
}

}  // namespace

void AddLifetimeCases(StoreSuite& suite) {
  suite.Add("borrowed/writer", Rule::kBorrowed, MORTISE_FS_WRITE,
            "A writer keeps no pointer to its path or its data.",
            WriterBorrows);
  suite.Add("borrowed/reader", Rule::kBorrowed, kNeedsSample,
            "A path needs no NUL, and a reader keeps no pointer to it.",
            ReaderBorrows);
  suite.Add("borrowed/attributes", Rule::kBorrowed,
            MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
            "A writer keeps no pointer to its attributes.",
            WriterBorrowsAttributes);
  suite.Add(
      "release/attributes", Rule::kBufferLifetime,
      MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
      "The attributes that one call gives are not changed by another call.",
      AttributesOutliveNextCall);
  suite.Add("release/mapping", Rule::kBufferLifetime,
            kNeedsSample | MORTISE_FS_MAP,
            "A mapping outlives its reader, its file and its instance.",
            MappingOutlivesHandles);
  suite.Add("release/any-order", Rule::kReleaseOrder, kNeedsSample,
            "Readers and cursors may be released in any order, on any thread.",
            ReleaseInAnyOrder);
  suite.Add("release/other-writer", Rule::kReleaseOrder,
            MORTISE_FS_WRITE | MORTISE_FS_ATOMIC_COMMIT,
            "Releasing a writer, or an instance, does not disturb another.",
            WritersAreIndependent);
  suite.Add("leaks/reading", Rule::kNoLeak, kNeedsSample,
            "Readers, cursors, mappings and failed opens leave nothing behind.",
            ReadingLeaks);
  suite.Add("leaks/writing", Rule::kNoLeak, MORTISE_FS_WRITE,
            "Committed, abandoned and refused writers leave nothing behind.",
            WritingLeaks);
  suite.Add("leaks/buffers", Rule::kNoLeak,
            kNeedsSample | MORTISE_FS_ATTRIBUTES,
            "Attributes, tickets and signed URLs that are released leave "
            "nothing behind.",
            BufferLeaks);
  suite.Add(
      "leaks/given-attributes", Rule::kNoLeak,
      MORTISE_FS_WRITE | MORTISE_FS_SET_ATTRIBUTES,
      "Giving a file attributes, and making a symlink, leave nothing behind.",
      GivenAttributeLeaks);
  suite.Add("leaks/instances", Rule::kNoLeak, 0,
            "Instances leave no descriptor, thread or memory behind.",
            InstanceLeaks);
}

}  // namespace mortise::conformance
