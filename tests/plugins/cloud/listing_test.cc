// Names, directories, listings and removal on every store.

#include <set>

#include "absl/strings/str_replace.h"
#include "stores.h"

namespace mortise {
namespace {

class Listing : public EveryStore {
 protected:
  void StoreAll(const Words& names) {
    OnThreads(4, [&](int thread) {
      for (size_t i = thread; i < names.size(); i += 4)
        Store(names[i], names[i]);
    });
  }
  Words Children(std::string_view name) {
    return NamesOf(Must(host_->Children(kForever, Uri(name))));
  }
  std::multiset<std::string> FilesUnder(std::string_view name) {
    std::multiset<std::string> names;
    EXPECT_OK(host_->Walk(kForever, Uri(name), [&](const Entry& entry) {
      if (entry.info.kind == Kind::kFile) names.insert(entry.name);
      return absl::OkStatus();
    }));
    return names;
  }
  Kind KindOf(std::string_view name) {
    return Must(host_->files().Stat(kForever, Uri(name), 0)).kind;
  }
};
FOR_EVERY_STORE(Listing);

TEST_P(Listing, TheVendorsClientAndOursAgreeOnNamesAndBytes) {
  const TempDir disk;
  for (const char* name : {"a b", "a+b", "a%20b", "100%", "a?b=c#d",
                           "é/日本語 📁", "<&>'\"", "deep/er/x", " "}) {
    Put(disk / Cat("tree/", name), name);
  }
  Put(disk / "tree/empty", "");
  Put(disk / "tree/large", Noise(11 * kMib));
  const CopyOptions recursive{MORTISE_COPY_RECURSIVE};

  Peer({"upload", disk / "tree", Uri("theirs")});
  EXPECT_OK(host_->Copy(kForever, Uri("theirs"), disk / "read", recursive));
  EXPECT_TRUE(SameTree(disk / "read", disk / "tree"));

  EXPECT_OK(host_->Copy(kForever, disk / "tree", Uri("ours"), recursive));
  EXPECT_OK(host_->Move(kForever, Uri("ours"), Uri("moved")));
  Peer({"download", Uri("moved"), disk / "written"});
  EXPECT_TRUE(SameTree(disk / "written", disk / "tree"));

  EXPECT_OK(host_->RemoveTree(kForever, Uri("theirs")));
  EXPECT_THAT(Children(""), ElementsAre("moved"));
}

TEST_P(Listing, LookingAndRemovingTakeTheRequestsThatTheManualSays) {
  StoreAll({"d/a", "d/b"});
  Store("empty", "");
  const auto requests = [&](const absl::Status&) {
    return TakeMethods().size();
  };
  EXPECT_EQ(requests(host_->Exists(kForever, Uri("d"))), 2U);
  EXPECT_EQ(requests(host_->Exists(kForever, Uri("absent"))),
            scheme_ == "az" ? 4U : 3U);
  EXPECT_EQ(requests(host_->Children(kForever, Uri("d")).status()), 1U);
  EXPECT_LE(requests(host_->ReadFile(kForever, Uri("empty")).status()), 2U);
  EXPECT_EQ(requests(host_->files().RemoveFile(kForever, Uri("d/a"))), 2U);
}

TEST_P(Listing, OtherToolsMarkersAreDirectories) {
  Peer({"mark", Uri("slash/")});
  Peer({"mark", Uri("hadoop_$folder$")});
  Words names = {"hadoop", "slash"};
  if (scheme_ == "az") {
    Peer({"mark", Uri("tagged"), "hdi_isfolder=true"});
    names.emplace_back("tagged");
  }
  for (const std::string& name : names) {
    EXPECT_EQ(KindOf(name), Kind::kDirectory) << name;
    EXPECT_THAT(Children(name), IsEmpty());
    EXPECT_ERROR(host_->ReadFile(kForever, Uri(name)), FAILED_PRECONDITION,
                 "directory");
    Store(name + "/inner", "");
  }
  EXPECT_EQ(Children(""), names);
  EXPECT_THAT(FilesUnder(""), SizeIs(names.size()));
  for (const std::string& name : names)
    EXPECT_OK(host_->RemoveTree(kForever, Uri(name)));
  EXPECT_ERROR(host_->Exists(kForever, Uri("")), NOT_FOUND);
  EXPECT_ERROR(host_->WriteFile(kForever, Uri("x_$folder$"), ""),
               INVALID_ARGUMENT, "directory");
}

TEST_P(Listing, ADirectoryThatHasFilesCanBeMarked) {
  Store("d/f", "x");
  EXPECT_ERROR(host_->WriteFile(kForever, Uri("d/"), ""), FAILED_PRECONDITION,
               "directory");
  EXPECT_OK(host_->files().SetAttributes(kForever, Uri("d"), {}, 0));
  EXPECT_THAT(Children("d"), ElementsAre("f"));
  EXPECT_OK(host_->files().RemoveFile(kForever, Uri("d/f")));
  EXPECT_EQ(KindOf("d"), Kind::kDirectory);
}

TEST_P(Listing, AnEmptyPageWithATokenDoesNotEndIt) {
  StoreAll({"d/a", "d/b"});
  const std::string empty =
      scheme_ == "gs"   ? R"({"kind":"storage#objects","nextPageToken":"@"})"
      : scheme_ == "az" ? "<EnumerationResults><Blobs/><NextMarker>@</"
                          "NextMarker></EnumerationResults>"
                        : "<ListBucketResult><IsTruncated>true</"
                          "IsTruncated><NextContinuationToken>@"
                          "</NextContinuationToken></ListBucketResult>";
  Message real;
  proxy_->Interfere(
      IsListing,
      [&](Exchange& exchange) {
        if (exchange.request.Has("=second")) return exchange.Send(real);
        const bool first = !exchange.request.Has("=first");
        if (first) real = exchange.Forward();
        exchange.Send({200, absl::StrReplaceAll(
                                empty, {{"@", first ? "first" : "second"}})});
      },
      kAlways);
  EXPECT_THAT(Children("d"), ElementsAre("a", "b"));
  EXPECT_EQ(KindOf("d"), Kind::kDirectory);
  EXPECT_ERROR(host_->files().RemoveDirectory(kForever, Uri("d")),
               FAILED_PRECONDITION, "not empty");

  proxy_->Handle([&](Exchange& exchange) { exchange.Send({200, empty}); });
  EXPECT_ERROR(host_->Children(kForever, Uri("d")), INTERNAL,
               "without getting further");
}

TEST_P(Listing, ASmallTreeIsOneRequestAndALargeOneFansOut) {
  Words names = {"d-", "d0", "z"};
  for (int i = 0; i < 1400; ++i)
    names.push_back(Cat("d/", i % 14 + 10, "/", i));
  StoreAll(names);
  EXPECT_THAT(FilesUnder("d/10"), SizeIs(100));
  EXPECT_THAT(TakeMethods(), SizeIs(1));

  Rendezvous four(4);
  proxy_->Interfere(
      [&](const Message& request) {
        return request.Parameter("prefix").starts_with(Key("d/2"));
      },
      [&](Exchange&) { four.Arrive(); }, 4);
  EXPECT_EQ(FilesUnder(""), std::multiset(names.begin(), names.end()));
  EXPECT_TRUE(four.met());
  // Two levels twice each, and the five directories that the first page did not
  // finish.
  EXPECT_THAT(TakeMethods(), SizeIs(9));

  proxy_->Handle({});
  EXPECT_OK(host_->RemoveTree(kForever, Uri("d")));
  const size_t batches = scheme_ == "s3" ? 2 : scheme_ == "gs" ? 14 : 6;
  EXPECT_THAT(TakeMethods(), Contains("POST").Times(batches));
  EXPECT_THAT(Children(""), ElementsAre("d-", "d0", "z"));
}

TEST_P(Listing, AGlobAsksOnlyForItsFixedPrefix) {
  StoreAll({"logs/2025-12/a.csv", "logs/2026-01/a.csv", "logs/2026-01/b.txt",
            "logs/.x", "other/a.csv"});
  EXPECT_THAT(NamesOf(Must(host_->Glob(kForever, Uri("logs/2026-*/*.csv")))),
              ElementsAre(Uri("logs/2026-01/a.csv")));
  Words prefixes;
  for (const Message& request : proxy_->TakeLog())
    prefixes.push_back(request.Parameter("prefix"));
  EXPECT_THAT(prefixes, ElementsAre(Key("logs/2026-"), Key("logs/2026-01/")));
  EXPECT_THAT(NamesOf(Must(host_->Glob(kForever, Uri("logs/.*")))),
              ElementsAre(Uri("logs/.x")));
}

TEST_P(Listing, KeysThatABatchFailsToRemoveAreNamedOrTriedAgain) {
  StoreAll({"a", "b", "c", "d"});
  proxy_->Interfere(
      [](const Message& request) { return request.method == "POST"; },
      [&](Exchange& exchange) {
        std::string xml;
        std::string parts;
        for (const auto& [name, status] :
             {std::pair{'d', 403}, {'c', 503}, {'b', 403}, {'a', 204}}) {
          parts += Cat("--b\r\nContent-ID: ", name - 'a', "\r\n\r\nHTTP/1.1 ",
                       status, " X\r\n\r\n\r\n");
          if (status == 204) continue;
          xml += Cat("<Error><Key>", Key({&name, 1}), "</Key><Code>",
                     status == 403 ? "AccessDenied" : "SlowDown",
                     "</Code></Error>");
        }
        exchange.Send({200,
                       scheme_ == "s3"
                           ? Cat("<DeleteResult>", xml, "</DeleteResult>")
                           : parts + "--b--",
                       {{"content-type", "multipart/mixed; boundary=b"}}});
      });
  const Words uris = {Uri("a"), Uri("b"), Uri("c"), Uri("d")};
  const std::vector<std::string_view> views(uris.begin(), uris.end());
  std::vector<mortise_code> codes(4);
  EXPECT_ERROR(host_->files().RemoveFiles(kForever, views, codes),
               PERMISSION_DENIED, Key("b"), Key("d"));
  EXPECT_THAT(codes, ElementsAre(MORTISE_OK, MORTISE_PERMISSION_DENIED,
                                 MORTISE_OK, MORTISE_PERMISSION_DENIED));
  EXPECT_ERROR(Stored("c"), NOT_FOUND);
}

TEST_P(Listing, TheSchemeAloneListsTheBuckets) {
  EXPECT_THAT(NamesOf(Must(host_->Children(kForever, scheme_ + "://"))),
              Contains("bucket"));
  EXPECT_ERROR(host_->Exists(kForever, scheme_ + ":///bucket"),
               INVALID_ARGUMENT, "names no");
  EXPECT_ERROR(host_->Exists(kForever, scheme_ + "://absent"), NOT_FOUND,
               "404");
  EXPECT_ERROR(host_->Exists(kForever, scheme_ + "://a b/c"), INVALID_ARGUMENT,
               "cannot be the name");
}

// An S3 that takes any key, as AWS does and MinIO does not.
class LiteralS3 {
 public:
  void operator()(Exchange& exchange) {
    const std::lock_guard lock(mutex_);
    const Message& request = exchange.request;
    if (IsListing(request)) return exchange.Send({200, List(request)});
    const std::string key = request.path().substr(std::strlen("/bucket/"));
    if (request.method == "PUT") objects_[key] = request.body;
    if (!objects_.contains(key)) return exchange.Send({404});
    exchange.Send({200,
                   request.method == "PUT" ? "" : objects_[key],
                   {{"etag", "\"1\""}}});
    if (request.method == "DELETE") objects_.erase(key);
  }

 private:
  std::string List(const Message& request) const {
    const std::string prefix = request.Parameter("prefix");
    std::set<std::string> entries;
    for (const auto& [key, content] : objects_) {
      if (!key.starts_with(prefix)) continue;
      const size_t slash =
          request.Has("delimiter") ? key.find('/', prefix.size()) : key.npos;
      entries.insert(slash == key.npos
                         ? Cat("<Contents><Key>", key, "</Key><Size>",
                               content.size(), "</Size></Contents>")
                         : Cat("<CommonPrefixes><Prefix>",
                               key.substr(0, slash + 1),
                               "</Prefix></CommonPrefixes>"));
    }
    std::string text = "<ListBucketResult>";
    for (const std::string& entry : entries) text += entry;
    return text + "</ListBucketResult>";
  }

  std::mutex mutex_;
  std::map<std::string, std::string> objects_;
};

class OddKeys : public Listing {
 protected:
  void SetUp() override {
    Listing::SetUp();
    if (scheme_ != "s3") return;
    proxy_->Handle(std::ref(literal_));
    direct_ = Connect();
  }
  void TearDown() override { proxy_.reset(); }
  LiteralS3 literal_;
};
FOR_EVERY_STORE(OddKeys);

TEST_P(OddKeys, AreAddressedAsTheyAreAndWalkedOnce) {
  Words names = {"a/b", "a//b", "a///c", "/top"};
  for (const char* dotted : {"a/./b", "a/x/../b", "../up"}) {
    if (scheme_ != "az") {
      names.emplace_back(dotted);
    } else {
      EXPECT_ERROR(host_->WriteFile(kForever, Uri(dotted), ""),
                   INVALID_ARGUMENT, "'.'");
    }
  }
  StoreAll(names);
  for (const std::string& name : names)
    EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri(name)), name));
  EXPECT_EQ(FilesUnder(""), std::multiset(names.begin(), names.end()));
  EXPECT_THAT(Children("a//"), ElementsAre("", "b"));

  const TempDir disk;
  EXPECT_FALSE(
      host_->Copy(kForever, Uri(""), disk / "in", {MORTISE_COPY_RECURSIVE})
          .ok());
  EXPECT_THAT(Names(disk.path()), ::testing::Each(::testing::StartsWith("in")));
}

TEST_P(OddKeys, AnObjectAndADirectoryOfOneNameBothStayReachable) {
  StoreAll({"a", "a/b"});
  EXPECT_EQ(KindOf("a"), Kind::kFile);
  EXPECT_EQ(KindOf("a/"), Kind::kDirectory);
  EXPECT_THAT(Children(""), ElementsAre("a", "a"));
  EXPECT_TRUE(SameBytes(host_->ReadFile(kForever, Uri("a/b")), "a/b"));
  EXPECT_OK(host_->files().RemoveFile(kForever, Uri("a")));
  EXPECT_THAT(FilesUnder(""), ElementsAre("a/b"));
}

}  // namespace
}  // namespace mortise
